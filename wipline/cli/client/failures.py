"""The exceptions that end a command early. Each becomes one line on standard error."""

import typer


class Failure(typer.TyperException):
    """An error that ends the command with its message. Trying again will not help."""


class Unreachable(Failure):
    """A failure to reach the server, which may pass when it comes back."""
