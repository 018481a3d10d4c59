"""Confines agents, and the commands that run in their folders, with bubblewrap."""
