"""A person's review of a task's diff: their draft comments, and the diff that they last reviewed."""

import re
from collections.abc import Iterable, Sequence
from enum import StrEnum

import sqlalchemy as sa

from wipline.domain.core.actors import Actor
from wipline.domain.core.rows import Row, table_of
from wipline.domain.model.patches import Hunk, LineKind

COMMENTS = 200
"""How many drafts one person can have on one task."""
COMMENT_CHARACTERS = 10_000
QUOTE_CHARACTERS = 300
PATH_CHARACTERS = 20_000


class Side(StrEnum):
    """Which of a diff's two line numbers is meant."""

    OLD = "OLD"
    NEW = "NEW"


class Comment(Row, frozen=True, kw_only=True):
    """A draft comment on a file or on one of its lines. It is deleted when it is sent to the agent."""

    workspace_id: str
    task_id: str
    reviewer_key: str
    path: str
    text: str
    side: Side = Side.NEW
    line: int | None = None
    """The line's number when the comment was written."""
    quote: str | None = None
    """The line's text, by which it is found again after the file has changed."""


class LastReview(Row, frozen=True, kw_only=True):
    """The diff of a task that one person last approved or asked to have changed."""

    workspace_id: str
    task_id: str
    reviewer_key: str
    diff_id: str


comments = table_of(Comment, "comments", "comment", sa.Index("comments_by_task", "task_id"))
last_reviews = table_of(LastReview, "last_reviews", "review", sa.Index("last_reviews_by_task", "task_id"))


def reviewer_key(actor: Actor) -> str:
    return actor.token_id or "owner"


def own_in_order(drafts: Iterable[Comment], actor: Actor) -> list[Comment]:
    """Returns those of the comments that are the actor's, by file and line."""
    own = (comment for comment in drafts if comment.reviewer_key == reviewer_key(actor))
    return sorted(own, key=lambda comment: (comment.path, comment.line or 0, comment.id))


def quote_of(text: str) -> str:
    return text.rstrip("\r\n")[:QUOTE_CHARACTERS]


def quotes_in(hunks: Iterable[Hunk], side: Side) -> dict[int, str]:
    """Returns the quote of each line that a patch shows on one side, by its number."""
    absent = LineKind.ADDED if side is Side.OLD else LineKind.REMOVED
    lines = (line for hunk in hunks for line in hunk.lines if line.kind is not absent)
    return {line.old if side is Side.OLD else line.new: quote_of(line.text) for line in lines}


def line_now(comment: Comment, quotes: dict[int, str]) -> int | None:
    """Returns the nearest line that has the comment's quote, since later turns can move it."""
    numbers = (number for number, quote in quotes.items() if quote == comment.quote)
    return min(numbers, key=lambda number: abs(number - (comment.line or 0)), default=None)


def request_text(summary: str, placed: Sequence[tuple[Comment, int | None]]) -> str:
    """Writes the agent's message from a summary, and from comments with their lines' present numbers."""
    parts = ["Your changes were reviewed. Make the changes that are asked for below.", summary.strip()]
    for comment, line in placed:
        place = _as_code(f"{comment.path}:{line or comment.line}" if comment.line else comment.path)
        if comment.line and comment.side is Side.OLD:
            place += " (as numbered before your change)"
        elif comment.line and line is None:
            place += " (this line may have changed since)"
        quoted = f"\n> {_as_code(comment.quote)}" if comment.quote and comment.quote.strip() else ""
        parts.append(f"{place}{quoted}\n\n{comment.text}")
    return "\n\n".join(filter(None, parts))


def _as_code(text: str) -> str:
    """Marks a name or a line as code, so that nothing in it reads as the reviewer's words."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    space = " " if "`" in text else ""
    one_line = text.replace("\n", "\\n").replace("\r", "\\r")
    return f"{fence}{space}{one_line}{space}{fence}"
