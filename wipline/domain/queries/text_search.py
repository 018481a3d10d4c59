"""Chooses how to find the tasks that contain some words: by reading them in order, or through the index.

Reading in order soon fills a page if the words are common, where the index would list every match first.
So the tasks that would be read next are sampled, and the index is asked only if too few of them match.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import sqlalchemy as sa

from wipline.domain.core.storage import text_index
from wipline.domain.core.storage.batches import Given, Request, select_each
from wipline.domain.core.storage.lookups import among, containing, pattern_of, texts_in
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
OWN_CONDITIONS = 3
"""How many words have a condition each. The rest share a slower one, so that statements are few and small."""
LONGEST_TAIL = 200
"""How many of a workspace's newest tasks are left out of the index, so that it is written in batches."""


class Reading(NamedTuple):
    """Some words, and where to look for them: after an id, or with `backwards` up to it."""

    workspace_id: str
    words: tuple[str, ...]
    only_archived: bool = False
    after_id: str = ""
    backwards: bool = False
    is_for_a_page: bool = False
    """False if every match is wanted."""

    @property
    def bounds(self) -> tuple[str, str]:
        """The ids are above the first and up to the second. SQLite seeks by only one bound on each side."""
        low, high = f"{self.workspace_id}-", f"{self.workspace_id}."
        cursor = min(max(self.after_id, low), high)
        return (low, cursor) if self.backwards else (cursor, high)


class _Sample(NamedTuple):
    matches: int
    is_all: bool
    """Whether no task is left after it."""


def patterns_of(words: Sequence[str]) -> dict[str, object]:
    """Returns the values of the parameters of `with_words`."""
    patterns = list(map(pattern_of, words))
    own: dict[str, object] = {f"word_{index}_": each for index, each in enumerate(patterns[:OWN_CONDITIONS])}
    return own | {"more_words": patterns[OWN_CONDITIONS:]}


def shape_of(words: Sequence[str]) -> tuple[bool, ...]:
    """Returns all that `with_words` needs to know: whether the first words are ASCII, and if more follow."""
    return tuple(word.isascii() for word in words[: OWN_CONDITIONS + 1])


def with_words(
    given: Given, shape: Sequence[bool], source: sa.FromClause = tasks, *, only_titles: bool = False
) -> Iterator[sa.ColumnElement[bool]]:
    """Yields the conditions that each word is in a task's title or description, in any letter case."""

    def with_word(pattern: sa.ColumnElement[str], is_ascii: bool) -> sa.ColumnElement[bool]:
        has_it = partial(containing, pattern=pattern, is_ascii=is_ascii)
        in_long_text = (
            sa.exists()
            .where(long_texts.c.id == source.c.long_description_id, has_it(long_texts.c.text))
            .correlate_except(long_texts)
        )
        in_title = has_it(source.c.title)
        return in_title if only_titles else in_title | has_it(source.c.short_description) | in_long_text

    for index, is_ascii in enumerate(shape[:OWN_CONDITIONS]):
        yield with_word(given(f"word_{index}_", sa.Text), is_ascii)
    if len(shape) > OWN_CONDITIONS:
        more = texts_in(given("more_words", sa.JSON))
        yield ~sa.exists().select_from(more).where(~with_word(more.c.value, False)).correlate_except(more)


def candidates(connection: sa.Connection, readings: Sequence[Reading]) -> list[Sequence[str] | None]:
    """For each reading, returns ids that include every match's, or None if tasks are to be read in order."""
    samples = _samples(connection, [reading for reading in readings if reading.words])
    return [_candidates(connection, each, samples[each]) if each.words else None for each in readings]


def _candidates(connection: sa.Connection, reading: Reading, sample: _Sample) -> Sequence[str] | None:
    if sample.is_all and not sample.matches:
        return []
    if sample.is_all or sample.matches >= COMMON:
        return None
    most = CANDIDATES_FOR_A_PAGE if reading.is_for_a_page else CANDIDATES_FOR_ALL
    choices = terms_sought(reading.workspace_id, reading.words)
    ids = text_index.candidates(connection, reading.workspace_id, choices, most + 1)
    return ids if len(ids) <= most else None


def _samples(connection: sa.Connection, readings: Sequence[Reading]) -> dict[Reading, _Sample]:
    """Samples the tasks that each would read first. The same reading of many workspaces is one request."""
    alike: dict[Reading, list[Reading]] = {}
    for reading in readings:
        # A cursor means something different in each workspace.
        key = reading if reading.after_id else reading._replace(workspace_id="")
        alike.setdefault(key, []).append(reading)
    requests = []
    for first, *others in alike.values():
        low, high = (bound.removeprefix(first.workspace_id) for bound in first.bounds)
        values = {"workspaces": [each.workspace_id for each in (first, *others)], "low": low, "high": high}
        shape = (shape_of(first.words), first.only_archived, first.backwards)
        requests.append(Request(_sample, shape, values | patterns_of(first.words) | {"size": SAMPLE}))
    found = select_each(connection, requests)[1] if requests else []
    return {
        reading._replace(workspace_id=workspace_id): _Sample(matches, next_id is None)
        for reading, rows in zip(alike, found, strict=True)
        for workspace_id, matches, next_id, _ in rows
    }


def _sample(given: Given, words: Sequence[bool], only_archived: bool, backwards: bool) -> sa.Select[Any]:
    named = texts_in(given("workspaces", sa.JSON))
    low, high = (named.c.value + given(name, sa.Text) for name in ("low", "high"))
    in_order = (
        sa.select(tasks.c.title, tasks.c.short_description, tasks.c.long_description_id)
        .where(tasks.c.id > low, tasks.c.id <= high)
        .where(tasks.c.archived_at.is_not(None) if only_archived else sa.true())
        .order_by(tasks.c.id.desc() if backwards else tasks.c.id)
        .correlate(named)
    )
    size = given("size", sa.Integer)
    sampled = in_order.limit(size).subquery()
    matches = sa.select(sa.func.count()).select_from(sampled).where(*with_words(given, words, sampled))
    next_id = in_order.with_only_columns(tasks.c.id).offset(size).limit(1)
    columns = (matches.scalar_subquery().label("matches"), next_id.scalar_subquery().label("next_id"))
    return sa.select(named.c.value, *columns)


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
