"""The algorithms: arrays in, arrays out. Nothing here knows of mrjob or of files."""
