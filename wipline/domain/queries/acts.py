"""Reads tasks' histories."""

from collections.abc import Sequence
from operator import lt
from typing import Any, NamedTuple

import sqlalchemy as sa

from wipline.domain.core.pages import fetch_each
from wipline.domain.core.rows import oldest_first
from wipline.domain.core.storage.batches import Given, Request
from wipline.domain.core.storage.lookups import beyond
from wipline.domain.model.acts import Act, acts

AFTER_EVERY_ID = "~"


class HistoryPage(NamedTuple):
    task_id: str
    before_id: str
    """Empty for the latest acts."""
    limit: int


def history_pages(connection: sa.Connection, pages: Sequence[HistoryPage]) -> list[list[Act]]:
    """Returns each page's acts, newest first."""
    bounded = [page._replace(before_id=page.before_id or AFTER_EVERY_ID) for page in pages]
    requests = [Request(_acts_before, (), page._asdict()) for page in bounded]
    return [oldest_first(page)[::-1] for page in fetch_each(connection, Act, requests)]


def _acts_before(given: Given) -> sa.Select[Any]:
    return (
        acts.select()
        .where(*beyond(acts.c.task_id, given("task_id", sa.Text), given("before_id", sa.Text), lt))
        .order_by(acts.c.task_id.desc(), acts.c.id.desc())
        .limit(given("limit", sa.Integer))
    )
