"""Characters that a reader would not see, or that would reorder the text around them."""

import re

INVISIBLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u115f\u1160\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f"
    "\u3164\ufeff\uffa0\ufff9-\ufffb\U000e0000-\U000e01ef]|(?<![^\x00-\x7f])[\u200c\u200d]"
)
"""The two joiners count only after ASCII, since emoji and several scripts are written with them."""


def spelled_out(text: str) -> str:
    """Returns the text with each invisible character replaced by its number, such as `<U+202E>`."""
    return INVISIBLE.sub(lambda found: f"<U+{ord(found[0]):04X}>", text)
