"""Makes the terms by which a task is indexed, and those that a search looks for.

A task's terms are all the runs of one to four characters in its words. So a task that contains a word has
that word's terms. One that has the terms need not contain the word, and a search checks each that it finds.
"""

from collections.abc import Iterable, Sequence

LONGEST_RUN = 4
MOST_CHARACTERS, MOST_TERMS = 100_000, 20_000
"""The most in a task's different words. Beyond them it would hold up the writer, so every search reads it."""
MOST_TERMS_SOUGHT = 24

_ANYTHING = "anything"
# Both databases take ASCII's punctuation for syntax, and no other character.
_WITHOUT_PUNCTUATION = {code: code + 0x100 for code in range(128) if not chr(code).isalnum()}
# Databases and locales differ over the small forms of the Turkish I, so all of its forms are one.
_FOLDED_FURTHER = _WITHOUT_PUNCTUATION | {0x131: ord("i"), 0x307: None}


def terms_of(workspace_id: str, *texts: str) -> str:
    """Returns a task's terms, with spaces between them."""
    words = {word for text in texts for word in text.split()}
    if sum(map(len, words)) <= MOST_CHARACTERS:
        lengths = range(1, LONGEST_RUN + 1)
        terms = {run for word in _folded(words) for length in lengths for run in _runs(word, length)}
        if len(terms) <= MOST_TERMS:
            return " ".join((workspace_id, *terms))
    return f"{workspace_id} {_ANYTHING}"


def terms_sought(workspace_id: str, words: Sequence[str]) -> list[list[str]]:
    """Returns some lists of terms. A task that contains all the words has all the terms of one list."""
    terms = list({run: None for word in _folded(words) for run in _runs(word, min(len(word), LONGEST_RUN))})
    spread = terms[:: len(terms) // MOST_TERMS_SOUGHT + 1]
    return [[workspace_id, *spread], [workspace_id, _ANYTHING]]


def _folded(words: Iterable[str]) -> list[str]:
    return list(filter(None, (word.casefold().translate(_FOLDED_FURTHER) for word in words)))


def _runs(word: str, length: int) -> list[str]:
    return [word[start : start + length] for start in range(len(word) - length + 1)]
