"""Serves the board as tools over the Model Context Protocol."""
