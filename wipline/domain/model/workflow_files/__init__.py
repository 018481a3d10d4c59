"""Workflows as YAML: reading, writing, and the templates."""
