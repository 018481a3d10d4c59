"""Fills an empty database from a backup, in one transaction."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from wipline.domain.commands.restores import PauseRestored, renumber, sign_everyone_out
from wipline.domain.core.actors import SERVER
from wipline.domain.core.events import cursor_at, heads
from wipline.domain.core.ids import NO_WORKSPACE, wall_clock
from wipline.domain.core.storage import snapshots
from wipline.domain.core.storage.database import Database, ExplicitTransaction, Unavailable
from wipline.domain.core.storage.urls import database_at, sqlite_path
from wipline.domain.core.transaction import Transaction
from wipline.domain.core.workspaces import Workspace
from wipline.domain.engine.settling import settle
from wipline.migrations import explained, upgrade
from wipline.ops.backups import archives
from wipline.ops.backups.archives import Archive, Manifest, Progress
from wipline.plugins.registry import Plugins
from wipline.runtime.catalog import PluginCatalog


class Paused(NamedTuple):
    workspace: Workspace
    first_cursor: str


async def restore(
    path: Path, database_url: str, progress: Progress, *, as_is: bool = False
) -> tuple[Manifest, list[Paused]]:
    """Restores a backup. Unless `as_is`, it then pauses each workspace and renumbers its log."""
    with archives.opened(path) as archive, explained("restore into the database"):
        manifest = archive.manifest()
        # Damage is found before the database is so much as created.
        for _ in _batches(archive, manifest, progress, "Checking"):
            pass
        if (file := sqlite_path(database_url)) and not file.exists():
            _make_data_folder(file.parent)
        elif file:
            await snapshots.in_a_sqlite_snapshot(file, _require_empty)
        database = database_at(database_url)
        try:
            return manifest, await database.write(_fill, database, archive, manifest, progress, as_is)
        finally:
            await database.close()


def _make_data_folder(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Unavailable(f"Cannot make {folder}: {error.strerror}. Choose another --data-dir.") from error


def _fill(
    connection: sa.Connection,
    database: Database,
    archive: Archive,
    manifest: Manifest,
    progress: Progress,
    as_is: bool,
) -> list[Paused]:
    with (explicit := database.transaction(connection)):
        snapshots.allow_bulk_work(connection)
        # A server that starts meanwhile waits here, and then finds the whole board.
        database.lock_schema(connection)
        _require_empty(connection)
        upgrade(connection, manifest.revision)
        for part, lines in _batches(archive, manifest, progress, "Restoring"):
            snapshots.insert_rows(connection, part.table, part.columns, archive.rows_in(lines))
        progress("Finishing", 0, 0)
        for part in manifest.parts:
            if part.rows > snapshots.ROWS_AT_ONCE:
                snapshots.gather_statistics(connection, part.table)
        upgrade(connection)
        # A deleted workspace keeps its head, and can still have folders to clean up.
        ids = (
            [] if as_is else connection.scalars(sa.select(heads.c.id).where(heads.c.id != NO_WORKSPACE)).all()
        )
        paused = [each for one in ids if (each := _pause(connection, database, explicit, one))]
        if not as_is:
            sign_everyone_out(connection)
        # The last chance to be stopped with nothing changed.
        progress("Finishing", 1, 1)
        return paused


def _require_empty(connection: sa.Connection) -> None:
    if sa.inspect(connection).get_table_names():
        raise Unavailable(
            "The database is not empty. Restore into a new --data-dir or a new PostgreSQL database, "
            "before any server starts on it."
        )


def _batches(
    archive: Archive, manifest: Manifest, progress: Progress, doing: str
) -> Iterator[tuple[archives.Part, list[bytes]]]:
    done = 0
    for part in manifest.parts:
        for lines in _bounded(archive.lines(part)):
            yield part, lines
            done += len(lines)
            progress(doing, done, manifest.rows)


def _bounded(lines: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for line in lines:
        batch.append(line)
        size += len(line)
        if len(batch) == snapshots.ROWS_AT_ONCE or size >= snapshots.BYTES_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _pause(
    connection: sa.Connection, database: Database, explicit: ExplicitTransaction, workspace_id: str
) -> Paused | None:
    start = renumber(connection, workspace_id)
    # Not through the writer, whose commit would leave a moment at which a server could send a prompt.
    catalog = PluginCatalog(Plugins(installed=False))
    tx = Transaction(connection, database, workspace_id, catalog, wall_clock, explicit)
    tx.actor = SERVER
    tx.start(None)
    PauseRestored(workspace_id).run(tx)
    settle(tx)
    tx.flush()
    workspace = tx.find(Workspace, workspace_id)
    return Paused(workspace, cursor_at(workspace_id, start)) if workspace else None
