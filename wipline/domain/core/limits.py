"""Limits on what a caller may send, and the checks that apply them."""

import re
from collections.abc import Sized

from wipline.domain.core.refusals import Code, Refusal, invalid

NAME = 200
TITLE = 500
EXTERNAL_ID = 500
URL = 2_000
ERROR = 2_000
COMMAND = 10_000
LONG_TEXT = 1_000_000
BULK = 10_000
STEPS = 200
LIST = 200
POSITION = 1_000_000_000
PAGE = 1_000
ATTACHMENTS = 20
ATTACHMENT_BYTES = 10 * 2**20
QUEUE = 1_000
EDIT_SECONDS = 600
SECONDS = 10 * 366 * 24 * 60 * 60


# PostgreSQL cannot store NUL, and UTF-8 cannot hold half of a surrogate pair.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# Many tokens are also legal names, but no name has a long run of small letters mixed with digits.
_LIKE_A_TOKEN = re.compile(r"(?=[A-Za-z]*[0-9])(?=[A-Z0-9]*[a-z])[A-Za-z0-9]{20,}")


def check_text(text: str, limit: int, field: str) -> str:
    """Returns the text, or refuses it if it is too long or cannot be stored."""
    if len(text) > limit:
        message = f"The {spoken(field)} has {len(text):,} characters. Shorten it to {limit:,}."
        raise Refusal(Code.LIMIT_EXCEEDED, message, field)
    if found := _UNSTORABLE.search(text):
        message = f"The {spoken(field)} holds U+{ord(found[0]):04X}, which cannot be stored. Remove it."
        raise invalid(message, field)
    return text


def check_name(text: str, limit: int = NAME, field: str = "name") -> str:
    """Returns the text without the space around it, or refuses it if it is blank or too long."""
    if not (name := text.strip()):
        raise invalid(f"The {spoken(field)} is blank. Give it some text.", field)
    return check_text(name, limit, field)


def check_count(items: Sized, limit: int, field: str) -> None:
    if len(items) > limit:
        message = f"The list has {len(items):,} entries. Send at most {limit:,}."
        raise Refusal(Code.LIMIT_EXCEEDED, message, field)


def check_range(number: int, lowest: int, highest: int, field: str) -> int:
    if not lowest <= number <= highest:
        raise invalid(f"Use a number from {lowest:,} to {highest:,}, not {number:,}.", field)
    return number


def check_variable(name: str, field: str) -> str:
    """Returns the name of an environment variable, or refuses what looks like its value."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,199}", name):
        # The value is not repeated: it may be the secret itself.
        raise invalid("Give the name of an environment variable, such as MY_TOKEN, not its value.", field)
    if _LIKE_A_TOKEN.search(name):
        raise invalid(
            "That looks like the secret itself. Put it in an environment variable, and name that.", field
        )
    return name


def cut(text: str, limit: int) -> str:
    """Shortens text and makes it storable. It is for text that has no caller who could be refused."""
    text = _UNSTORABLE.sub("\ufffd", text)
    return text if len(text) <= limit else text[: limit - 1] + "…"


def spoken(name: str) -> str:
    """Returns the name of a field or a constant as plain words, for a refusal."""
    return name.lower().replace("_", " ")
