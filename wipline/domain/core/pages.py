"""Reads many pages of rows with one statement, and bounds the size of a page."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, TypeVar

import msgspec
import sqlalchemy as sa

from wipline.domain.core.rows import R, as_dicts, converted
from wipline.domain.core.storage.batches import Request, select_each

T = TypeVar("T")

CHARACTERS_IN_A_PAGE = 500_000


def union_pages(selects: Iterable[sa.Select[Any]]) -> sa.Executable:
    """Joins selects into one statement, whose `page` column says which select a row came from."""
    pages = (select.subquery() for select in selects)
    return sa.union_all(
        *(sa.select(page, sa.literal_column(str(i)).label("page")) for i, page in enumerate(pages))
    )


def fetch_each(connection: sa.Connection, row_type: type[R], requests: Sequence[Request]) -> list[list[R]]:
    """Answers many requests with one statement, and returns each one's rows in no order."""
    names, pages = select_each(connection, requests)
    return [converted(page, names, row_type) for page in pages]


def fetch_pages(
    connection: sa.Connection,
    row_type: type[R],
    statement: sa.Executable,
    count: int,
    parameters: Mapping[str, object] | None = None,
) -> list[list[R]]:
    """Runs a statement from `union_pages`, and returns each select's rows by their ids."""
    pages: list[list[R]] = [[] for _ in range(count)]
    for row in as_dicts(connection.execute(statement, parameters)):
        pages[row["page"]].append(msgspec.convert(row, row_type))
    return [sorted(page, key=attrgetter("id")) for page in pages]


def one_page_of(rows: Iterable[T], length_of: Callable[[T], int]) -> Iterator[T]:
    """Yields rows until they fill a page. A subscriber that has stopped reading keeps its page in memory."""
    characters = 0
    for row in rows:
        yield row
        if (characters := characters + length_of(row)) >= CHARACTERS_IN_A_PAGE:
            return
