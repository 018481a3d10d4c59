"""Looks for what would stop a server that was started with this environment. It changes nothing."""
