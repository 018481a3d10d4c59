"""Marks each text of a review with a line that GitHub does not show.

The line tells which run posted the text, and whether a person has edited it since.
"""

import hashlib
import re

_MARK = re.compile(r"<!-- wipline run:(\w+) text:(\w+) -->")


def key_of(run_id: str, part: int | None = None) -> str:
    """Returns the key of a run's review, or of one of its parts."""
    return _digest(f"{run_id}:{part}")


def marked(key: str, text: str) -> str:
    # The agent can quote a mark, which must not pass for one.
    text = _MARK.sub(lambda found: found[0].replace("<!-- ", "<!--  "), text)
    return f"<!-- wipline run:{key} text:{_digest(text)} -->\n\n{text}".rstrip()


def keys_in(body: str) -> set[str]:
    return {key for key, _ in _MARK.findall(body)}


def is_as_we_left_it(body: str) -> bool:
    before, *rest = _MARK.split(body)
    is_unedited = all(digest == _digest(text) for digest, text in zip(rest[1::3], rest[2::3], strict=True))
    return bool(rest) and not before.strip() and is_unedited


def _digest(text: str) -> str:
    return hashlib.sha256(text.replace("\r\n", "\n").strip().encode()).hexdigest()[:16]
