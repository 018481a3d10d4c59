"""Reads pages of a column's active or queued cards, in either direction."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from wipline.domain.core.pages import fetch_each
from wipline.domain.core.rows import only, select_rows
from wipline.domain.core.storage.batches import Given, Request
from wipline.domain.model.history import END_OF_TIME
from wipline.domain.model.tasks import Area, Task, tasks
from wipline.domain.model.workflows import Step


class Listing(NamedTuple):
    """An area's cards in one order. Each has a key of hexadecimal digits, and the keys ascend."""

    step_id: str
    area: Area
    newest_first: bool = False
    """True for the latest completed first. Otherwise the order is that of promotion."""

    @property
    def column(self) -> str:
        return "completed_at" if self.newest_first else "order_key"

    def key_of(self, task: Task) -> str:
        return f"{END_OF_TIME - (task.completed_at or 0):014x}" if self.newest_first else task.order_key


def as_on_the_board(step: Step, area: Area, steps: Iterable[Step]) -> Listing:
    """Returns an area as people see it. A completing step has its newest first, unless it is a feeder."""
    is_a_feeder = any(other.pull_from_step_id == step.id for other in steps)
    return Listing(step.id, area, area is Area.ACTIVE and step.completes_task and not is_a_feeder)


class AreaPage(NamedTuple):
    """A request for the cards after a key, or with `backwards` for those up to it."""

    listing: Listing
    key: str
    limit: int
    backwards: bool = False


def area_pages(
    connection: sa.Connection, pages: Sequence[AreaPage], names: frozenset[str] | None = None
) -> list[list[Task]]:
    """Answers many requests with one statement. Each page is in its listing's order.

    With `names`, the cards have those fields, and the others only if their keys need them.
    """
    row_type = only(Task, None if names is None else names | {page.listing.column for page in pages})
    found = fetch_each(connection, row_type, [_request(row_type, page) for page in pages])
    for page, cards in zip(pages, found, strict=True):
        cards.sort(key=attrgetter(page.listing.column), reverse=page.listing.newest_first)
    return found


def keys_in(connection: sa.Connection, page: AreaPage) -> dict[str, str]:
    """Returns only the keys of a page's cards, by their ids, in the order in which they were reached."""
    (cards,) = area_pages(connection, [page], frozenset())
    return {card.id: page.listing.key_of(card) for card in (reversed(cards) if page.backwards else cards)}


def _request(row_type: type[Task], page: AreaPage) -> Request:
    listing = page.listing
    # A key of the other order is longer, and may still be in an address after the step has changed.
    bound = END_OF_TIME - int(page.key[:14] or "0", 16) if listing.newest_first else page.key
    values = {"step_id": listing.step_id, "area": listing.area, "bound": bound, "most": page.limit}
    return Request(_area_page, (row_type, listing.newest_first, page.backwards), values)


def _area_page(given: Given, row_type: type[Task], newest_first: bool, backwards: bool) -> sa.Select[Any]:
    cards = select_rows(row_type).where(tasks.c.step_id == given("step_id", sa.Text))
    if newest_first:
        column, bound = tasks.c.completed_at, given("bound", sa.BigInteger)
        cards = cards.where(tasks.c.archived_at.is_(None), column >= bound if backwards else column < bound)
    else:
        column, bound = tasks.c.order_key, given("bound", sa.Text)
        in_area = tasks.c.area == given("area", sa.Text)
        cards = cards.where(in_area, column <= bound if backwards else column > bound)
    order = column.asc() if newest_first == backwards else column.desc()
    return cards.order_by(order).limit(given("most", sa.Integer))
