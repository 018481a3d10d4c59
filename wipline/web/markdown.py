"""Renders Markdown from agents and strangers. HTML in it stays text, and it loads nothing."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token
from markupsafe import Markup

LONGEST_PARSED = 100_000
MOST_STEPS = 20_000
"""The most parsing steps that one text may take.

Prose takes a step for about ten characters. A run of brackets takes a hundred for each.
"""
CHARACTERS_OF_A_LINK_IN_A_STEP = 50

_WITHIN_A_NAME = re.compile(r"[A-Za-z0-9/]")


class _OverBudget(Exception):
    """Raised when a text has taken all its parsing steps."""


class _Budget:
    """The parsing steps that a text has left."""

    def __init__(self, text: str) -> None:
        # In proportion, so that a page of short texts is bounded too.
        self._steps_left = min(MOST_STEPS, 300 + len(text))

    def spend(self, steps: int = 1) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise _OverBudget


class _CountedTokens(list[Token]):
    """A list that spends a step for each token, since a table pads its short rows and calls no rule."""

    def __init__(self, budget: _Budget) -> None:
        self._budget = budget

    def append(self, token: Token) -> None:
        self._budget.spend()
        super().append(token)


def _count_tokens(state: StateCore) -> None:
    state.tokens = _CountedTokens(state.env["budget"])


def _count_step(state: StateBlock | StateInline, *_: object) -> bool:
    state.env["budget"].spend()
    return False


def _emphasis_outside_names(state: StateInline, silent: bool) -> bool:
    """Reads emphasis only from stars that begin a word, so that `__init__.py` and `a/*/b/*` stay whole."""
    start, known = state.pos, len(state.delimiters)
    if state.src[start] != "*" or not emphasis.tokenize(state, silent):
        return False
    if start and _WITHIN_A_NAME.match(state.src, start - 1):
        for delimiter in state.delimiters[known:]:
            delimiter.open = False
    return True


def _sanitize(state: StateCore) -> None:
    for token in _all_tokens(state):
        if token.type.startswith("heading"):
            # The page's own headings are its outline.
            token.tag, token.attrs = "p", {"class": "heading"} if token.nesting == 1 else {}
        elif token.type == "link_open":
            # Each use of a reference repeats its address and title.
            state.env["budget"].spend(len(str(token.attrs)) // CHARACTERS_OF_A_LINK_IN_A_STEP)
            token.attrs |= {"rel": "noopener noreferrer nofollow", "target": "_blank"}
        elif "style" in token.attrs:
            token.attrs = {"class": str(token.attrs["style"]).replace("text-align:", "align-")}


def _all_tokens(state: StateCore) -> Iterator[Token]:
    for token in state.tokens:
        yield token
        yield from token.children or ()


# Without the rule for images, one is read as a link.
_MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable("image")
_MARKDOWN.core.ruler.before("block", "count", _count_tokens)
_MARKDOWN.block.ruler.before("table", "count", _count_step, {"alt": ["paragraph", "reference", "blockquote"]})
_MARKDOWN.inline.ruler.before("text", "count", _count_step)
_MARKDOWN.inline.ruler.at("emphasis", _emphasis_outside_names)
_MARKDOWN.core.ruler.push("sanitize", _sanitize)


def as_html(text: str) -> Markup:
    """Renders Markdown as safe HTML. A text that is too long or too intricate is shown as it was written."""
    if len(text) <= LONGEST_PARSED:
        with suppress(_OverBudget, RecursionError):
            return Markup(_MARKDOWN.render(text, {"budget": _Budget(text)}))
    return Markup("<pre>{}</pre>").format(text)


@lru_cache(maxsize=2_048)
def as_text(opening: str) -> str:
    """Returns the start of a Markdown text without its markup."""
    return str(as_html(opening).striptags())
