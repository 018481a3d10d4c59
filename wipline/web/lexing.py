"""A program that finds the colours in source code. `colours.py` runs it, and it imports nothing of Wipline's.

Each line of its input is a list of files, each a name and its texts. Each answer has the runs of every text:
a class, and a length.
"""

import json
import signal
import sys
from functools import lru_cache
from itertools import groupby
from time import process_time

from pygments import token
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound

FILE_SECONDS = 0.5
REQUEST_SECONDS = 1.0

Runs = list[tuple[str, int]]

_CLASSES = (
    (token.Comment.Preproc, "k"),
    (token.Comment, "c"),
    (token.String, "s"),
    (token.Number, "n"),
    (token.Keyword.Constant, "n"),
    (token.Name.Constant, "n"),
    (token.Name.Builtin, "n"),
    (token.Name.Attribute, "n"),
    (token.Keyword, "k"),
    (token.Operator.Word, "k"),
    (token.Name.Function, "f"),
    (token.Name.Class, "f"),
    (token.Name.Decorator, "f"),
    (token.Name.Tag, "f"),
    (token.Generic.Heading, "f"),
    (token.Generic.Subheading, "f"),
)


@lru_cache(1_000)
def _class_of(kind: tuple[str, ...]) -> str:
    return next((name for family, name in _CLASSES if kind[: len(family)] == family), "")


@lru_cache(10_000)
def _lexer_for(name: str) -> Lexer | None:
    try:
        return get_lexer_for_filename(name)
    except ClassNotFound:
        return None


def _runs_in(lexer: Lexer, text: str) -> Runs:
    tokens = groupby(lexer.get_tokens_unprocessed(text), lambda each: _class_of(each[1]))
    return [(name, sum(len(value) for _, _, value in run)) for name, run in tokens]


def _colour(name: str, texts: list[str]) -> list[Runs] | None:
    """Returns the runs of each text, or None if the language is unknown, or its lexer is slow or fails."""
    try:
        if (lexer := _lexer_for(name)) is None:
            return None
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, FILE_SECONDS)
            return [_runs_in(lexer, text) for text in texts]
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except Exception:
        return None


def _give_up(*_: object) -> None:
    raise TimeoutError


def main() -> None:
    signal.signal(signal.SIGVTALRM, _give_up)
    for line in sys.stdin:
        # This signal ends the process, in case a lexer does not yield to the other.
        signal.setitimer(signal.ITIMER_PROF, 3 * REQUEST_SECONDS)
        end = process_time() + REQUEST_SECONDS
        answer = [_colour(name, texts) if process_time() < end else None for name, texts in json.loads(line)]
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
