"""Reads pages of a column's active or queued cards, in either direction."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from wipline.domain.core.pages import fetch_pages, union_pages
from wipline.domain.model.history import END_OF_TIME
from wipline.domain.model.tasks import Area, Task, tasks
from wipline.domain.model.workflows import Step


class Listing(NamedTuple):
    """An area's cards in one order. Each has a key of hexadecimal digits, and the keys ascend."""

    step_id: str
    area: Area
    newest_first: bool = False
    """True for the latest completed first. Otherwise the order is that of promotion."""

    def key_of(self, task: Task) -> str:
        return _key_at(task.completed_at or 0) if self.newest_first else task.order_key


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


def area_pages(connection: sa.Connection, pages: Sequence[AreaPage]) -> list[list[Task]]:
    """Answers many requests with one statement. Each page is in its listing's order."""
    parameters = {name: value for i, page in enumerate(pages) for name, value in _parameters(i, page).items()}
    statement = _area_pages(tuple((page.listing.newest_first, page.backwards) for page in pages))
    found = fetch_pages(connection, Task, statement, len(pages), parameters)
    return [sorted(cards, key=page.listing.key_of) for page, cards in zip(pages, found, strict=True)]


def keys_in(connection: sa.Connection, page: AreaPage) -> dict[str, str]:
    """Returns only the keys of a page's cards, by their ids, in the order in which they were reached."""
    is_by_time = page.listing.newest_first
    statement = _area_page(0, is_by_time, page.backwards).with_only_columns(
        tasks.c.id, tasks.c.completed_at if is_by_time else tasks.c.order_key
    )
    rows = connection.execute(statement, _parameters(0, page)).all()
    return {task_id: _key_at(value) if is_by_time else value for task_id, value in rows}


def _key_at(completed_at: int) -> str:
    return f"{END_OF_TIME - completed_at:014x}"


def _parameters(index: int, page: AreaPage) -> dict[str, object]:
    listing = page.listing
    # A key of the other order is longer, and may still be in an address after the step has changed.
    bound = END_OF_TIME - int(page.key[:14] or "0", 16) if listing.newest_first else page.key
    values = {"step_id": listing.step_id, "area": listing.area, "bound": bound, "limit": page.limit}
    return {f"{name}{index}": value for name, value in values.items()}


@lru_cache(maxsize=128)
def _area_pages(shapes: tuple[tuple[bool, bool], ...]) -> sa.Executable:
    return union_pages(_area_page(index, *shape) for index, shape in enumerate(shapes))


def _area_page(index: int, newest_first: bool, backwards: bool) -> sa.Select[Any]:
    cards = tasks.select().where(tasks.c.step_id == sa.bindparam(f"step_id{index}"))
    bound: sa.BindParameter[Any] = sa.bindparam(f"bound{index}")
    if newest_first:
        column = tasks.c.completed_at
        cards = cards.where(tasks.c.archived_at.is_(None), column >= bound if backwards else column < bound)
    else:
        column = tasks.c.order_key
        in_area = tasks.c.area == sa.bindparam(f"area{index}")
        cards = cards.where(in_area, column <= bound if backwards else column > bound)
    order = column.asc() if newest_first == backwards else column.desc()
    return cards.order_by(order).limit(sa.bindparam(f"limit{index}"))
