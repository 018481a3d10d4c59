"""Reads tasks' histories."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from wipline.domain.core.pages import fetch_each
from wipline.domain.core.rows import oldest_first
from wipline.domain.core.storage.batches import Given, Request
from wipline.domain.model.acts import Act, acts


class HistoryPage(NamedTuple):
    task_id: str
    before_id: str
    """Empty for the latest acts."""
    limit: int


def history_pages(connection: sa.Connection, pages: Sequence[HistoryPage]) -> list[list[Act]]:
    """Returns each page's acts, newest first."""
    requests = [Request(_acts_before, (bool(page.before_id),), page._asdict()) for page in pages]
    return [oldest_first(page)[::-1] for page in fetch_each(connection, Act, requests)]


def _acts_before(given: Given, has_a_bound: bool) -> sa.Select[Any]:
    return (
        acts.select()
        .where(acts.c.task_id == given("task_id", sa.Text))
        .where(acts.c.id < given("before_id", sa.Text) if has_a_bound else sa.true())
        .order_by(acts.c.id.desc())
        .limit(given("limit", sa.Integer))
    )
