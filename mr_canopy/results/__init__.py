"""Results on disk: what they consist of, and how they are loaded and replaced."""
