"""Reads and masks the secrets that the owner has named. They are read when needed, and never kept."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from wipline.domain.model.watches import Connection
from wipline.plugins import Failed, Service, Watcher


def secret_in(variable: str | None) -> str | None:
    """Returns the secret in an environment variable, or fails with what to do about it."""
    if variable is None:
        return None
    secret = os.environ.get(variable, "").strip()
    if not secret:
        raise Failed(f"{variable} is not set for the server. Set it and restart.")
    if not (secret.isascii() and secret.isprintable()):
        # The HTTP library would quote it in its error, escaped so that it could not be masked.
        fault = "holds a line break or another character that a token cannot have"
        raise Failed(f"{variable} {fault}. Correct it and restart.")
    return secret


def check_webhook_secret(watcher: Watcher[Any], variable: str | None) -> None:
    """Fails with what to do about it, if a watch's variable holds no secret that its watcher can use."""
    if secret := secret_in(variable):
        try:
            watcher.check_secret(secret)
        except Failed as failure:
            raise Failed(masked(f"{variable}: {failure}", variable)) from None


def named_as_secrets(environment: Mapping[str, str]) -> list[str]:
    """Returns the values of the variables whose names suggest a secret."""
    endings = ("KEY", "TOKEN", "SECRET", "PASSWORD", "PASSPHRASE", "HEADERS", "TOKEN_BEDROCK")
    return [value.strip() for name, value in environment.items() if name.upper().endswith(endings)]


def is_held_by_any(secret: str, variables: Iterable[str]) -> bool:
    """Whether one of these variables holds the same webhook secret."""
    # Standard Webhooks takes a key with or without its prefix and its padding.
    own, *others = (
        each.strip().removeprefix("whsec_").rstrip("=")
        for each in (secret, *(os.environ.get(variable, "") for variable in variables))
    )
    return own in others


def service_of(connection: Connection) -> Service:
    """Returns a connection as plugins are told of it."""
    return Service(
        url=connection.url,
        secret_variable=connection.secret_variable,
        sign_in=connection.sign_in.value,
        username=connection.username,
        header=connection.header,
    )


def masked(text: str, *sources: Connection | str | None) -> str:
    """Returns the text without the secrets of these connections and variables, which a service may quote."""
    for source in filter(None, sources):
        variable = source if isinstance(source, str) else source.secret_variable
        if secret := os.environ.get(variable or "", "").strip():
            as_sent = (
                secret if isinstance(source, str) else service_of(source).credential(secret)[1].split()[-1]
            )
            text = text.replace(as_sent, "[secret]").replace(secret, "[secret]")
    return text
