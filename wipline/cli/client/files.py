"""Reads what an option names: a file, or with `-` standard input."""

import base64
import json
import mimetypes
import sys
from collections.abc import Sequence
from pathlib import Path

from wipline.cli.client.api import Json
from wipline.cli.client.failures import Failure


def read_text(path: Path) -> str:
    content = _read(path)
    try:
        # It goes by the byte order mark, so the UTF-16 that PowerShell writes is read too.
        return content.decode(json.detect_encoding(content))
    except UnicodeError:
        raise Failure(f"{path} is not UTF-8 text.") from None


def text_or_file(text: str | None, path: Path | None) -> str | None:
    """Returns the text that was given, or else the file's. Giving both is a failure."""
    if text is not None and path:
        raise Failure("Give the text or a file, not both.")
    return read_text(path) if path else text


def attachments(paths: Sequence[Path] | None) -> list[Json]:
    """Reads files into the API's input for attachments."""
    return [
        {
            "name": path.name,
            "mimeType": _media_type(path),
            "base64": base64.b64encode(_read(path)).decode(),
        }
        for path in paths or ()
    ]


def _media_type(path: Path) -> str:
    media_type, compression = mimetypes.guess_type(path.absolute())
    return media_type if media_type and not compression else "application/octet-stream"


def _read(path: Path) -> bytes:
    try:
        return sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    except OSError as error:
        raise Failure(f"Cannot read {path}: {error.strerror}.") from None
