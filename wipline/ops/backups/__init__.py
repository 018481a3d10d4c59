"""Writes an installation to one file, and makes an installation from such a file."""
