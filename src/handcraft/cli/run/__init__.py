"""Running a job over many inputs, for the commands that do."""
