"""Reads: pages, search, wait reasons, estimates and flow figures. They change nothing."""
