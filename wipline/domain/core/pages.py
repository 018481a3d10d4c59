"""Reads many pages of rows with one statement."""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any

import msgspec
import sqlalchemy as sa

from wipline.domain.core.rows import R, as_dicts


def union_pages(selects: Iterable[sa.Select[Any]]) -> sa.Executable:
    """Joins selects into one statement, whose `page` column says which select a row came from."""
    pages = (select.subquery() for select in selects)
    return sa.union_all(
        *(sa.select(page, sa.literal_column(str(i)).label("page")) for i, page in enumerate(pages))
    )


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
