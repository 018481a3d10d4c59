"""The changes that commands and the engine share, such as admitting a task or reserving a turn."""
