"""Reads tasks' histories."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from wipline.domain.core.pages import fetch_pages, union_pages
from wipline.domain.model.acts import Act, acts


class HistoryPage(NamedTuple):
    task_id: str
    before_id: str
    """Empty for the latest acts."""
    limit: int


def history_pages(connection: sa.Connection, pages: Sequence[HistoryPage]) -> list[list[Act]]:
    """Returns each page's acts, newest first."""
    statement = union_pages(
        acts.select()
        .where(acts.c.task_id == task_id, acts.c.id < before_id if before_id else sa.true())
        .order_by(acts.c.id.desc())
        .limit(limit)
        for task_id, before_id, limit in pages
    )
    return [page[::-1] for page in fetch_pages(connection, Act, statement, len(pages))]
