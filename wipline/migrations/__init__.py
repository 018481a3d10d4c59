"""Brings a database up to this release's tables."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from wipline.domain.core.storage import text_index
from wipline.domain.core.storage.database import Database, Unavailable
from wipline.domain.core.storage.snapshots import allow_bulk_work, in_a_sqlite_snapshot
from wipline.domain.core.storage.sqlite import SQLite

SCRIPTS = Path(__file__).parent
VERSION_TABLE = "wipline_version"


async def migrate(database: Database) -> None:
    """Upgrades a database to the latest revision, under a lock that other starting servers wait for."""
    with explained("open the database"):
        if isinstance(database, SQLite):
            # A server's own connection can change the file just by opening and closing it.
            await in_a_sqlite_snapshot(Path(str(database.engine.url.database)), revision_of)
        await database.write(_upgrade_alone, database)


def _upgrade_alone(connection: sa.Connection, database: Database) -> None:
    with database.transaction(connection):
        allow_bulk_work(connection)
        database.lock_schema(connection)
        revision_of(connection)
        upgrade(connection)


def upgrade(connection: sa.Connection, revision: str = "head") -> None:
    """Runs the migrations up to a revision, inside the caller's transaction."""
    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
    command.upgrade(config, revision)


def revisions() -> list[str]:
    """Returns the revisions that this release knows, the latest first."""
    return [script.revision for script in ScriptDirectory(SCRIPTS).walk_revisions()]


def revision_of(connection: sa.Connection) -> str | None:
    """Returns a database's revision, or None if no server has used it.

    One from a newer release is refused.
    """
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    revision = context.get_current_revision()
    if revision is not None and revision not in revisions():
        raise Unavailable(f"The database is from a newer release (revision {revision}). Upgrade Wipline.")
    return revision


def tables_at(revision: str) -> list[sa.Table]:
    """Returns the tables as they were at a revision.

    The domain declares only the latest tables, so these are read from a database made for the purpose.
    """
    metadata = sa.MetaData()
    with sa.create_engine("sqlite://", poolclass=sa.NullPool).begin() as connection:
        upgrade(connection, revision)
        metadata.reflect(connection, only=lambda name, _: holds_data(name))
    return metadata.sorted_tables


def holds_data(table_name: str) -> bool:
    """Tells whether a table is one of the domain's, and neither Alembic's nor a part of the text index."""
    return table_name != VERSION_TABLE and not table_name.startswith(text_index.PREFIX)


@contextmanager
def explained(attempt: str) -> Iterator[None]:
    """Turns any error into a one-line `Unavailable`, since a driver's is long and can quote a statement."""
    try:
        yield
    except Unavailable:
        raise
    except Exception as error:
        cause = getattr(error, "orig", None) or error
        reason = (str(cause).splitlines() or [type(cause).__name__])[0]
        raise Unavailable(f"Cannot {attempt}: {reason}. Check --database-url.") from error
