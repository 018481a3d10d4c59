"""Chooses how to find the tasks that contain some words: by reading them in order, or through the index.

Reading in order soon fills a page if the words are common, where the index would list every match first.
So the tasks that would be read next are sampled, and the index is asked only if too few of them match.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from wipline.domain.core.storage import text_index
from wipline.domain.core.storage.lookups import among, containing, in_workspace
from wipline.domain.core.texts import long_texts
from wipline.domain.core.workspaces import workspaces
from wipline.domain.model.search_terms import terms_sought
from wipline.domain.model.tasks import tasks

SAMPLE = 200
COMMON = 20
"""With this many matches in a sample, the tasks are read in order."""
CANDIDATES_FOR_A_PAGE = 2_000
CANDIDATES_FOR_ALL = 10_000
"""With more candidates than these, the tasks are read in order after all."""
LONGEST_TAIL = 200
"""How many of a workspace's newest tasks are left out of the index, so that it is written in batches."""


class Reading(NamedTuple):
    """Some words, and where to look for them: after an id, or with `backwards` up to it."""

    words: tuple[str, ...]
    only_archived: bool = False
    after_id: str = ""
    backwards: bool = False
    is_for_a_page: bool = False
    """False if every match is wanted."""


class _Sample(NamedTuple):
    matches: int
    is_all: bool
    """Whether no task is left after it."""


def with_words(source: sa.FromClause, words: Sequence[str]) -> list[sa.ColumnElement[bool]]:
    """Makes the conditions that each word is in a task's title or description, in any letter case."""
    is_its_own = long_texts.c.id == source.c.long_description_id
    return [
        containing(source.c.title, word)
        | containing(source.c.short_description, word)
        | sa.exists().where(is_its_own, containing(long_texts.c.text, word))
        for word in words
    ]


def narrowings(
    connection: sa.Connection, requests: Sequence[tuple[str, Reading]]
) -> list[sa.ColumnElement[bool] | None]:
    """For each reading of a workspace, returns a condition that every match meets, or None if none matches.

    The same reading of many workspaces is sampled with one statement.
    """
    workspace_ids = defaultdict(set)
    for workspace_id, reading in requests:
        if reading.words:
            workspace_ids[reading].add(workspace_id)
    samples = {reading: _samples(connection, ids, reading) for reading, ids in workspace_ids.items()}
    return [
        _narrowing(connection, one, reading, samples[reading].get(one)) if reading.words else sa.true()
        for one, reading in requests
    ]


def _narrowing(
    connection: sa.Connection, workspace_id: str, reading: Reading, sample: _Sample | None
) -> sa.ColumnElement[bool] | None:
    if sample is None or (sample.is_all and not sample.matches):
        return None
    if sample.is_all or sample.matches >= COMMON:
        return sa.true()
    most = CANDIDATES_FOR_A_PAGE if reading.is_for_a_page else CANDIDATES_FOR_ALL
    choices = terms_sought(workspace_id, reading.words)
    if not (ids := text_index.candidates(connection, workspace_id, choices, most + 1)):
        return None
    return among(tasks.c.id, ids) if len(ids) <= most else sa.true()


def _samples(
    connection: sa.Connection, workspace_ids: Collection[str], reading: Reading
) -> dict[str, _Sample]:
    sampled, next_id = _next_tasks(reading.only_archived, reading.backwards)
    matches = sa.select(sa.func.count()).select_from(sampled).where(*with_words(sampled, reading.words))
    statement = sa.select(workspaces.c.id, matches.scalar_subquery(), next_id)
    rows = connection.execute(
        statement.where(among(workspaces.c.id, workspace_ids)), {"after": reading.after_id, "size": SAMPLE}
    )
    return {workspace_id: _Sample(count, next_id is None) for workspace_id, count, next_id in rows}


@cache
def _next_tasks(only_archived: bool, backwards: bool) -> tuple[sa.Subquery, sa.ColumnElement[Any]]:
    """Selects the texts of a workspace's `size` tasks from the id `after`, and the id that follows them."""
    after, size = sa.bindparam("after", type_=sa.Text), sa.bindparam("size", type_=sa.Integer)
    in_order = (
        sa.select(tasks.c.title, tasks.c.short_description, tasks.c.long_description_id)
        .where(in_workspace(workspaces.c.id, tasks.c.id, after, backwards=backwards))
        .where(tasks.c.archived_at.is_not(None) if only_archived else sa.true())
        .order_by(tasks.c.id.desc() if backwards else tasks.c.id)
        .correlate(workspaces)
    )
    next_id = in_order.with_only_columns(tasks.c.id).offset(size).limit(1)
    return in_order.limit(size).subquery(), next_id.scalar_subquery()


def workspaces_to_index(connection: sa.Connection, workspace_ids: Collection[str] | None) -> list[str]:
    """Returns those of these workspaces, or of all, that have too many tasks which are not indexed."""
    tail = (
        sa.select(tasks.c.id).where(text_index.unindexed(workspaces.c.id, tasks.c.id)).correlate(workspaces)
    )
    one_too_many = tail.order_by(tasks.c.id).offset(LONGEST_TAIL).limit(1).scalar_subquery()
    behind = sa.select(workspaces.c.id).where(one_too_many.is_not(None))
    if workspace_ids is not None:
        behind = behind.where(among(workspaces.c.id, workspace_ids))
    return list(connection.scalars(behind))
