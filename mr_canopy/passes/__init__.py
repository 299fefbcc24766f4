"""Each pass over the input, as plain code: splits in, a summary out, and a merge."""
