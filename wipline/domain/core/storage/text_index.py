"""Keeps tasks' terms in each database's own text index: PostgreSQL's GIN, or SQLite's FTS5.

The index can be made again from the tasks, so its tables are not in `metadata` and not in backups.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from wipline.domain.core.storage.database import as_json
from wipline.domain.core.storage.lookups import among, in_workspace

PREFIX = "search_"
"""Begins the name of each of its tables, those that FTS5 makes included."""
PAGES_PER_PURGE = 200

entries = sa.table("search_entries", sa.column("id", sa.Text), sa.column("number"))
"""A row for each indexed task. On PostgreSQL it has the terms, and on SQLite the `number` of their row."""
_fts = sa.table("search_terms", sa.column("rowid"), sa.column("terms", sa.Text))

_ADD_ON_POSTGRES = (
    "INSERT INTO search_entries (id, terms) SELECT key, value FROM json_each_text(CAST(:terms AS json))",
)
_ADD_ON_SQLITE = (
    "INSERT INTO search_entries (id) SELECT key FROM json_each(:terms)",
    "INSERT INTO search_terms (rowid, terms) SELECT number, value"
    " FROM json_each(:terms) CROSS JOIN search_entries ON search_entries.id = key",
)


def additions(dialect: sa.Dialect, terms: Mapping[str, str]) -> list[sa.Executable]:
    """Returns the statements that add tasks. `terms` has the terms of each id, with spaces between them."""
    statements = _ADD_ON_POSTGRES if dialect.name == "postgresql" else _ADD_ON_SQLITE
    return [sa.text(statement).bindparams(terms=as_json(terms)) for statement in statements]


def removals(dialect: sa.Dialect, which: sa.ColumnElement[bool]) -> list[sa.Executable]:
    """Returns the statements that remove the tasks whose `entries` meet a condition."""
    of_terms = _fts.delete().where(_fts.c.rowid.in_(sa.select(entries.c.number).where(which)))
    of_entries = entries.delete().where(which)
    return [of_entries] if dialect.name == "postgresql" else [of_terms, of_entries]


def has_any(connection: sa.Connection, task_ids: Sequence[str]) -> bool:
    """Tells whether any of these tasks is indexed."""
    return (
        connection.scalar(sa.select(entries.c.id).where(among(entries.c.id, task_ids)).limit(1)) is not None
    )


def unindexed(workspace_id: sa.ColumnElement[str], key: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    """Makes the condition that a task's id is after the last of its workspace's that is indexed."""
    last = sa.select(entries.c.id).where(in_workspace(workspace_id, entries.c.id)).correlate_except(entries)
    start = sa.func.coalesce(
        last.order_by(entries.c.id.desc()).limit(1).scalar_subquery(), workspace_id + "-"
    )
    return sa.and_(key > start, key < workspace_id + ".")


def having(
    dialect: sa.Dialect, key: sa.ColumnElement[str], choices: Sequence[Sequence[str]], others: sa.Select[Any]
) -> sa.ColumnElement[bool]:
    """Makes the condition that an id has all the terms of one of the choices, or is among `others`."""
    if dialect.name == "postgresql":
        query = " | ".join(" & ".join(f"'{term}'" for term in terms) for terms in choices)
        # The function turns bitmap scans on for itself. With IN, the planner could walk the workspace.
        ids = sa.union_all(sa.select(sa.func.search_entries_matching(query)), others)
        return key == sa.any_(sa.func.array(ids.scalar_subquery()))
    query = " OR ".join(" AND ".join(f'"{term}"' for term in terms) for terms in choices)
    numbers = sa.select(_fts.c.rowid).where(sa.column(_fts.name).match(query))
    return key.in_(sa.union_all(sa.select(entries.c.id).where(entries.c.number.in_(numbers)), others))


def purge(connection: sa.Connection) -> bool:
    """Rewrites a part of SQLite's index without the terms that were removed. Tells whether there is more.

    FTS5 only marks them as removed, so they could be read in the file in spite of `secure_delete`.
    """
    if connection.dialect.name == "postgresql":
        return False
    changes = sa.select(sa.func.total_changes())
    before: int = connection.execute(changes).scalar_one()
    connection.exec_driver_sql(
        "INSERT INTO search_terms (search_terms, rank) VALUES ('merge', ?)", (-PAGES_PER_PURGE,)
    )
    # FTS5's documented sign that a merge found work to do.
    return bool(connection.execute(changes).scalar_one() - before >= 2)
