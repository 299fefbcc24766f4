"""From the paths that a user gives to files, their layout and their blocks of points."""
