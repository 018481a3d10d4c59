"""Searches a workspace's tasks. Many requests for pages or counts are answered together."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from wipline.domain.core.ids import workspace_of
from wipline.domain.core.pages import fetch_pages, union_pages
from wipline.domain.core.rows import fetch_by_id
from wipline.domain.core.storage.lookups import containing, in_workspace
from wipline.domain.model.tasks import Attention, Priority, Task, tasks
from wipline.domain.queries.text_search import Reading, narrowings, with_words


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


def search_pages(connection: sa.Connection, pages: Sequence[SearchPage]) -> list[list[Task]]:
    readings = [
        _reading(page.search, after_id=page.after_id, backwards=page.backwards, is_for_a_page=True)
        for page in pages
    ]
    selects = {
        index: _search_page(pages[index]).where(narrowing)
        for index, narrowing in enumerate(narrowings(connection, readings))
        if narrowing is not None
    }
    found = fetch_pages(connection, Task, union_pages(selects.values()), len(selects)) if selects else []
    by_index = dict(zip(selects, found, strict=True))
    return [by_index.get(index, []) for index in range(len(pages))]


def _reading(search: Search, **where: Any) -> tuple[str, Reading]:
    has_its_own_index = search.parent_id is not None or search.external_id is not None
    words = () if has_its_own_index else search.words
    return search.workspace_id, Reading(words, bool(search.archived), **where)


def _search_page(page: SearchPage) -> sa.Select[Any]:
    search, after_id, limit, backwards = page
    parent_id, select = search.parent_id or "", tasks.select().limit(limit)
    if workspace_of(parent_id) != search.workspace_id:
        in_range = in_workspace(search.workspace_id, tasks.c.id, after_id, backwards=backwards)
        select = select.where(in_range, *_conditions(search))
        return select.order_by(tasks.c.id.desc() if backwards else tasks.c.id)
    # A range that only the index of parents can answer. Given one of ids, PostgreSQL may walk the workspace.
    parent, select = tasks.c.parent_id, select.where(*_conditions(search._replace(parent_id=None)))
    key, start = sa.tuple_(parent, tasks.c.id), (parent_id, after_id)
    if backwards:
        return select.where(parent >= parent_id, key <= start).order_by(parent.desc(), tasks.c.id.desc())
    return select.where(parent <= parent_id, key > start).order_by(parent, tasks.c.id)


def search_counts(connection: sa.Connection, searches: Sequence[Search]) -> list[int]:
    narrowed = narrowings(connection, [_reading(search) for search in searches])
    counts = (
        sa.literal_column("0")
        if narrowing is None
        else sa.select(sa.func.count()).where(_matching(search), narrowing).scalar_subquery()
        for search, narrowing in zip(searches, narrowed, strict=True)
    )
    return list(connection.execute(sa.select(*counts)).one())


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


def _matching(search: Search) -> sa.ColumnElement[bool]:
    return sa.and_(in_workspace(search.workspace_id, tasks.c.id), *_conditions(search))


def _conditions(search: Search) -> list[sa.ColumnElement[bool]]:
    conditions = []
    for column in ("workflow_id", "step_id", "parent_id", "held", "attention"):
        if (wanted := getattr(search, column)) is not None:
            conditions.append(tasks.c[column] == wanted)
    if search.external_id is not None:
        # Looked up first, or the page's order would decide which index is read.
        named = tasks.alias()
        its_id = sa.select(named.c.id).filter_by(
            external_id=search.external_id, workspace_id=search.workspace_id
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
    return conditions + with_words(tasks, search.words)


def dependency_candidates(
    connection: sa.Connection, task: Task, words: Sequence[str], most: int
) -> list[Task]:
    """Finds the tasks that this one could be made to depend on, by the words of their titles.

    The shortest title comes first, so that a whole title finds its task however many others contain it.
    """
    (narrowing,) = narrowings(connection, [(task.workspace_id, Reading(tuple(words)))])
    if narrowing is None:
        return []
    ids = (
        sa.select(tasks.c.id)
        .where(
            in_workspace(task.workspace_id, tasks.c.id),
            narrowing,
            tasks.c.completed_at.is_(None),
            tasks.c.archived_at.is_(None),
        )
        .where(*(containing(tasks.c.title, word) for word in words))
        .where(tasks.c.id.not_in([task.id, *(task.depends_on_ids or ())]))
        .order_by(sa.func.length(tasks.c.title), tasks.c.id.desc())
        .limit(most)
    )
    return list(filter(None, fetch_by_id(connection, Task, connection.scalars(ids).all())))
