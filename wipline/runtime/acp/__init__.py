"""Speaks the Agent Client Protocol to one agent's process. It decides nothing about tasks."""
