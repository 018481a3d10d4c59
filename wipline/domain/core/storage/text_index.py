"""Keeps tasks' terms in each database's own text index: PostgreSQL's GIN, or SQLite's FTS5.

The index can be made again from the tasks, so its tables are not in `metadata` and not in backups.
"""

from collections.abc import Mapping, Sequence
from functools import cache

import sqlalchemy as sa

from wipline.domain.core.storage.database import as_json
from wipline.domain.core.storage.lookups import among, in_workspace, looked_up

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


def candidates(
    connection: sa.Connection, workspace_id: str, choices: Sequence[Sequence[str]], most: int
) -> Sequence[str]:
    """Returns the ids of the tasks that have all the terms of one choice, or that are not indexed."""
    is_postgres = connection.dialect.name == "postgresql"
    either, both, quoted = (" | ", " & ", "'{}'") if is_postgres else (" OR ", " AND ", '"{}"')
    query = either.join(both.join(map(quoted.format, terms)) for terms in choices)
    parameters = {"workspace": workspace_id, "query": query, "most": most}
    return connection.scalars(_candidates(is_postgres), parameters).all()


@cache
def _candidates(is_postgres: bool) -> sa.Executable:
    task_id = sa.table("tasks", sa.column("id", sa.Text)).c.id
    tail = sa.select(task_id).where(unindexed(sa.bindparam("workspace", type_=sa.Text), task_id))
    query, most = sa.bindparam("query", type_=sa.Text), sa.bindparam("most", type_=sa.Integer)
    if is_postgres:
        # A function of the migration's, which turns bitmap scans on for itself.
        indexed = sa.select(sa.func.search_entries_matching(query, most))
    else:
        of_row = looked_up(entries.c.id, entries.c.number == _fts.c.rowid)
        indexed = sa.select(of_row).select_from(_fts).where(sa.column(_fts.name).match(query))
    return sa.union_all(tail, indexed).limit(most)


def purge(connection: sa.Connection, *, is_first: bool) -> bool:
    """Rewrites a part of SQLite's index without the terms that were removed. Tells whether there is more.

    FTS5 only marks them as removed, so they could be read in the file in spite of `secure_delete`.
    """
    if connection.dialect.name == "postgresql":
        return False
    changes = sa.select(sa.func.total_changes())
    before: int = connection.execute(changes).scalar_one()
    # A negative number begins a merge of the whole index, and a positive one goes on with it.
    pages = -PAGES_PER_PURGE if is_first else PAGES_PER_PURGE
    connection.exec_driver_sql("INSERT INTO search_terms (search_terms, rank) VALUES ('merge', ?)", (pages,))
    # FTS5's documented sign that a merge found work to do.
    return bool(connection.execute(changes).scalar_one() - before >= 2)
