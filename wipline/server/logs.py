"""Writes our log and the libraries' to standard error, in one form and without secrets."""

import logging
import os
import re
import sys
from contextlib import suppress

import structlog
from structlog.typing import EventDict, Processor

from wipline.runtime.secrets import named_as_secrets

SHORTEST_SECRET = 8
"""Shorter secrets are not masked: one is often an ordinary word, and its gaps would give it away."""

_LOOKS_SECRET = re.compile(r"\bwl_[\w-]{20,}|(?<=://)[^\s/]+(?=@)|(?<=[?&]ticket=)[^\s&'\"]+")

_secrets: list[str] = []


def log_to_stderr(*, as_json: bool = False) -> None:
    renderer: Processor = (
        structlog.processors.JSONRenderer()
        if as_json
        else structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
        )
    )
    structlog.configure(
        processors=[
            # A plain traceback, because a rich one shows local variables.
            structlog.processors.format_exc_info,
            _without_secrets,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso"),
            renderer,
        ],
        logger_factory=lambda: _Printer(sys.stderr),
    )
    # Below a warning, libraries log whole URLs and messages.
    logging.basicConfig(level=logging.WARNING, handlers=[_FromLibraries(logging.WARNING)], force=True)
    logging.captureWarnings(True)
    hide(*named_as_secrets(os.environ))


def hide(*secrets: str) -> None:
    """Masks these secrets in every later log line, in case an error's text quotes what it was given."""
    known = {*_secrets, *(secret for secret in secrets if len(secret) >= SHORTEST_SECRET)}
    _secrets[:] = sorted(known, key=len, reverse=True)


def _without_secrets(_logger: object, _level: str, fields: EventDict) -> EventDict:
    return {name: _masked(value) for name, value in fields.items()}


def _masked(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    text = str(value)
    for secret in _secrets:
        text = text.replace(secret, "[secret]")
    return _LOOKS_SECRET.sub("[secret]", text)


class _Printer(structlog.PrintLogger):
    def msg(self, message: str) -> None:
        # A log on a full disk, or a pipe that nobody reads any more, must not end the work that it tells of.
        with suppress(OSError):
            super().msg(message)

    debug = info = warning = error = critical = exception = msg


class _FromLibraries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        log = structlog.get_logger().bind(logger=record.name)
        try:
            write = log.error if record.levelno >= logging.ERROR else log.warning
            write(record.getMessage().strip(), exc_info=record.exc_info)
        except Exception:
            self.handleError(record)
