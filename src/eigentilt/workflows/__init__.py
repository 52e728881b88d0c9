"""The public calls that take files: one for each command."""
