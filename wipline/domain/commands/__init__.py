"""Every change that a caller can ask for, in a file for each subject. The writer runs them."""
