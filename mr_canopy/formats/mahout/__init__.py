"""Hadoop's SequenceFiles, and what Mahout keeps in them."""
