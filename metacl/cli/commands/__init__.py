"""The commands, in files by job."""
