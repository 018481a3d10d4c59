"""Chooses how to find the tasks that contain some words: by reading them in order, or through the index.

Reading in order soon fills a page if the words are common, where the index would list every match first.
A sample of the tasks that would be read next tells which it is.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from wipline.domain.core.storage import text_index
from wipline.domain.core.storage.lookups import among, containing, in_workspace
from wipline.domain.core.texts import long_texts
from wipline.domain.core.workspaces import workspaces
from wipline.domain.model.search_terms import terms_sought
from wipline.domain.model.tasks import tasks

SAMPLE = 200
RARE = 4
"""With no more matches than this in a sample, the index is quicker for a page."""
COMMON = SAMPLE // 4
"""With fewer than this, it is also quicker for finding every match."""
LONGEST_TAIL = 200
"""How many of a workspace's newest tasks are left out of the index, so that it is written in batches."""


class Reading(NamedTuple):
    """Some words, and where to look for them: after an id, or with `backwards` up to it."""

    words: tuple[str, ...]
    only_archived: bool = False
    after_id: str = ""
    backwards: bool = False
    limit: int | None = None
    """How many matches are wanted. None for all."""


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
    samples = {each: _samples(connection, ids, each, SAMPLE) for each, ids in workspace_ids.items()}
    return [
        _narrowing(connection, one, reading, samples[reading].get(one)) if reading.words else sa.true()
        for one, reading in requests
    ]


def _narrowing(
    connection: sa.Connection, workspace_id: str, reading: Reading, sample: _Sample | None
) -> sa.ColumnElement[bool] | None:
    if sample is None or (sample.is_all and not sample.matches):
        return None
    if reading.limit and RARE < sample.matches < reading.limit and not sample.is_all:
        # The words may be common only here, so the page must be seen to fill.
        size = 2 * SAMPLE * reading.limit // sample.matches
        sample = _samples(connection, [workspace_id], reading, size).get(workspace_id, sample)
    if sample.is_all or sample.matches >= (reading.limit or COMMON):
        return sa.true()
    newest = tasks.alias()
    tail = sa.select(newest.c.id).where(text_index.unindexed(sa.literal(workspace_id), newest.c.id))
    return text_index.having(connection.dialect, tasks.c.id, terms_sought(workspace_id, reading.words), tail)


def _samples(
    connection: sa.Connection, workspace_ids: Collection[str], reading: Reading, size: int
) -> dict[str, _Sample]:
    in_order = (
        sa.select(tasks.c.title, tasks.c.short_description, tasks.c.long_description_id)
        .where(in_workspace(workspaces.c.id, tasks.c.id, reading.after_id, backwards=reading.backwards))
        .where(tasks.c.archived_at.is_not(None) if reading.only_archived else sa.true())
        .order_by(tasks.c.id.desc() if reading.backwards else tasks.c.id)
        .correlate(workspaces)
    )
    sampled = in_order.limit(size).subquery()
    matches = sa.select(sa.func.count()).select_from(sampled).where(*with_words(sampled, reading.words))
    statement = sa.select(workspaces.c.id, matches.scalar_subquery(), _id_after(in_order, size))
    rows = connection.execute(statement.where(among(workspaces.c.id, workspace_ids)))
    return {workspace_id: _Sample(count, next_id is None) for workspace_id, count, next_id in rows}


def workspaces_to_index(connection: sa.Connection, workspace_ids: Collection[str] | None) -> list[str]:
    """Returns those of these workspaces, or of all, that have too many tasks which are not indexed."""
    tail = sa.select(tasks).where(text_index.unindexed(workspaces.c.id, tasks.c.id)).order_by(tasks.c.id)
    behind = sa.select(workspaces.c.id).where(
        _id_after(tail.correlate(workspaces), LONGEST_TAIL).is_not(None)
    )
    if workspace_ids is not None:
        behind = behind.where(among(workspaces.c.id, workspace_ids))
    return list(connection.scalars(behind))


def _id_after(in_order: sa.Select[Any], count: int) -> sa.ColumnElement[Any]:
    return in_order.with_only_columns(tasks.c.id).offset(count).limit(1).scalar_subquery()
