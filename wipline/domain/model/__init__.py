"""A file for each subject: its frozen rows, their events and tables, and the rules that need no I/O."""
