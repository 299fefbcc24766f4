"""One function a command. Each chains jobs, and owns the paths and the output folder."""
