"""Searches a workspace's tasks. Many requests for pages or counts are answered together."""

from collections.abc import Callable, Sequence
from operator import gt, le
from typing import Any, NamedTuple

import sqlalchemy as sa

from wipline.domain.core.ids import workspace_of
from wipline.domain.core.pages import fetch_each
from wipline.domain.core.rows import fetch_by_id, oldest_first, only, select_rows
from wipline.domain.core.storage.batches import Given, Request, select_each
from wipline.domain.core.storage.lookups import TEXTS, among, beyond, in_workspace
from wipline.domain.model.tasks import Attention, Priority, Task, tasks
from wipline.domain.queries.text_search import Reading, candidates, patterns_of, shape_of, with_words

_PARAMETERS = ("workspace_id", "workflow_id", "step_id", "parent_id", "external_id")
"""The fields of a search that are parameters."""


class Search(NamedTuple):
    """The conditions of a search for tasks. None leaves a condition out."""

    workspace_id: str
    text: str | None = None
    workflow_id: str | None = None
    step_id: str | None = None
    parent_id: str | None = None
    external_id: str | None = None
    priorities: tuple[Priority, ...] | None = None
    queued: bool | None = None
    held: bool | None = None
    needs_approval: bool | None = None
    attention: Attention | None = None
    archived: bool | None = False

    @property
    def words(self) -> tuple[str, ...]:
        return tuple((self.text or "").split())


class SearchPage(NamedTuple):
    """A request for the matches after an id, or with `backwards` for those up to it."""

    search: Search
    after_id: str
    limit: int
    backwards: bool = False


class _Shape(NamedTuple):
    """All that decides a search's SQL. The rest is parameters."""

    search: Search
    """The search with "" for each text that it has."""
    words: tuple[bool, ...]
    is_of_children: bool
    has_candidates: bool
    backwards: bool


def search_pages(
    connection: sa.Connection, pages: Sequence[SearchPage], names: frozenset[str] | None = None
) -> list[list[Task]]:
    """Answers many requests together. With `names`, the tasks have only those fields."""
    row_type = only(Task, names)
    requests = _requests(connection, _page, pages, row_type)
    found = iter(fetch_each(connection, row_type, sent) if (sent := list(filter(None, requests))) else ())
    return [oldest_first(next(found)) if request else [] for request in requests]


def search_counts(connection: sa.Connection, searches: Sequence[Search]) -> list[int]:
    requests = _requests(connection, _count, [SearchPage(search, "", 0) for search in searches])
    found = iter(select_each(connection, sent)[1] if (sent := list(filter(None, requests))) else ())
    return [next(found)[0][0] if request else 0 for request in requests]


def _requests(
    connection: sa.Connection,
    build: Callable[..., sa.Select[Any]],
    pages: Sequence[SearchPage],
    *more: object,
) -> list[Request | None]:
    """Returns the request for each page, or None if it is known to be empty. `more` is for `build`."""
    readings = []
    for search, after_id, limit, backwards in pages:
        has_its_own_index = search.parent_id is not None or search.external_id is not None
        words = () if has_its_own_index else search.words
        readings.append(
            Reading(search.workspace_id, words, bool(search.archived), after_id, backwards, limit > 0)
        )
    requests = []
    for page, reading, ids in zip(pages, readings, candidates(connection, readings), strict=True):
        search, (low, high) = page.search, reading.bounds
        texts = {name: text for name in _PARAMETERS if (text := getattr(search, name)) is not None}
        blanks: dict[str, Any] = dict.fromkeys(texts, "")
        shape = _Shape(
            search._replace(text=None, **blanks),
            shape_of(search.words),
            is_of_children=workspace_of(search.parent_id or "") == search.workspace_id,
            has_candidates=ids is not None,
            backwards=page.backwards,
        )
        values = (
            texts | patterns_of(search.words) | {"low": low, "high": high, "limit": page.limit, "ids": ids}
        )
        requests.append(Request(build, (shape, *more), values) if ids is None or ids else None)
    return requests


def _page(given: Given, shape: _Shape, row_type: type[Task]) -> sa.Select[Any]:
    select = select_rows(row_type).where(*_conditions(given, shape)).limit(given("limit", sa.Integer))
    order = (tasks.c.parent_id, tasks.c.id) if shape.is_of_children else (tasks.c.id,)
    return select.order_by(*(column.desc() if shape.backwards else column for column in order))


def _count(given: Given, shape: _Shape) -> sa.Select[Any]:
    return sa.select(sa.func.count().label("matches")).where(*_conditions(given, shape))


_NEEDING_ATTENTION = sa.select(sa.func.count()).select_from(
    sa.select(tasks.c.id)
    .where(
        sa.or_(*(tasks.c.attention == each for each in Attention)),
        tasks.c.id > sa.bindparam("low"),
        tasks.c.id < sa.bindparam("high"),
    )
    .limit(sa.bindparam("most"))
    .subquery()
)


def count_needing_attention(connection: sa.Connection, workspace_id: str, most: int) -> int:
    parameters = {"low": f"{workspace_id}-", "high": f"{workspace_id}.", "most": most}
    return connection.execute(_NEEDING_ATTENTION, parameters).scalar_one()


def _conditions(given: Given, shape: _Shape) -> list[sa.ColumnElement[bool]]:
    search, conditions = shape.search, _range(given, shape)
    for column in ("workflow_id", "step_id"):
        if getattr(search, column) is not None:
            conditions.append(tasks.c[column] == given(column, sa.Text))
    for column in ("held", "attention"):
        if (wanted := getattr(search, column)) is not None:
            conditions.append(tasks.c[column] == wanted)
    if search.external_id is not None:
        # Looked up first, or the page's order would decide which index is read.
        named = tasks.alias()
        its_id = sa.select(named.c.id).filter_by(
            external_id=given("external_id", sa.Text), workspace_id=given("workspace_id", sa.Text)
        )
        conditions.append(tasks.c.id == its_id.scalar_subquery())
    for wanted, moment in ((search.queued, tasks.c.queued_at), (search.archived, tasks.c.archived_at)):
        if wanted is not None:
            conditions.append(moment.is_not(None) if wanted else moment.is_(None))
    if search.needs_approval is not None:
        at_a_gate = sa.func.coalesce(tasks.c.pending_move["needs_approval"].as_boolean(), False)
        conditions.append(sa.or_(tasks.c.needs_approval, at_a_gate) == search.needs_approval)
    if search.priorities is not None:
        conditions.append(tasks.c.priority.in_(search.priorities))
    if shape.has_candidates:
        conditions.append(among(tasks.c.id, given("ids", TEXTS)))
    return [*conditions, *with_words(given, shape.words)]


def _range(given: Given, shape: _Shape) -> list[sa.ColumnElement[bool]]:
    low, high = given("low", sa.Text), given("high", sa.Text)
    if shape.search.parent_id is None:
        return [tasks.c.id > low, tasks.c.id <= high]
    if not shape.is_of_children:
        return [sa.false()]
    bound, compare = (high, le) if shape.backwards else (low, gt)
    return beyond(tasks.c.parent_id, given("parent_id", sa.Text), bound, compare)


def dependency_candidates(
    connection: sa.Connection, task: Task, words: Sequence[str], most: int
) -> list[Task]:
    """Finds the tasks that this one could be made to depend on, by the words of their titles.

    The shortest title comes first, so that a whole title finds its task however many others contain it.
    """
    (among_ids,), patterns = (
        candidates(connection, [Reading(task.workspace_id, tuple(words))]),
        patterns_of(words),
    )
    in_title = with_words(
        lambda name, type_: sa.literal(patterns[name], type_), shape_of(words), only_titles=True
    )
    ids = (
        sa.select(tasks.c.id)
        .where(
            in_workspace(task.workspace_id, tasks.c.id)
            if among_ids is None
            else among(tasks.c.id, among_ids),
            tasks.c.completed_at.is_(None),
            tasks.c.archived_at.is_(None),
        )
        .where(*in_title)
        .where(tasks.c.id.not_in([task.id, *(task.depends_on_ids or ())]))
        .order_by(sa.func.length(tasks.c.title), tasks.c.id.desc())
        .limit(most)
    )
    return list(filter(None, fetch_by_id(connection, Task, connection.scalars(ids).all())))
