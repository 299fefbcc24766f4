"""Near-duplicates: divide the rows into overlapping canopies, and compare only inside those."""
