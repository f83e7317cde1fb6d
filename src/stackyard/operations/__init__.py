"""The work of each command, in one file for each."""
