"""Reads many pages of rows with one statement, and bounds the size of a page."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import sqlalchemy as sa

from wipline.domain.core.rows import R, converted
from wipline.domain.core.storage.batches import Request, select_each

T = TypeVar("T")

CHARACTERS_IN_A_PAGE = 500_000


def fetch_each(connection: sa.Connection, row_type: type[R], requests: Sequence[Request]) -> list[list[R]]:
    """Answers many requests with one statement, and returns each one's rows in no order."""
    names, pages = select_each(connection, requests)
    return [converted(page, names, row_type) for page in pages]


def one_page_of(rows: Iterable[T], length_of: Callable[[T], int]) -> Iterator[T]:
    """Yields rows until they fill a page. A subscriber that has stopped reading keeps its page in memory."""
    characters = 0
    for row in rows:
        yield row
        if (characters := characters + length_of(row)) >= CHARACTERS_IN_A_PAGE:
            return
