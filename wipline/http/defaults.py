"""Defaults that the command line's help shows. This module imports nothing, so that help starts quickly."""

RATE_LIMIT = 1_000
