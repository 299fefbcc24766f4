"""Input in rows and columns: delimited text and ARFF."""
