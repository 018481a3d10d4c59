"""Writes one snapshot of a database to a file. It never migrates, so it can come before an upgrade."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from wipline.domain.core.storage import snapshots
from wipline.domain.core.storage.database import Unavailable
from wipline.domain.core.storage.urls import sqlite_path
from wipline.migrations import explained, revision_of, tables_at
from wipline.ops.backups import archives
from wipline.ops.backups.archives import Manifest, Part, Progress


async def back_up(database_url: str, path: Path, progress: Progress) -> Manifest:
    """Writes every table to a new file, and returns its manifest."""
    if (file := sqlite_path(database_url)) and not file.exists():
        raise Unavailable(f"There is no database at {file}. Check --data-dir and --database-url.")
    with explained("read the database"):
        return await snapshots.in_a_snapshot(
            database_url, lambda connection: _save(connection, path, progress)
        )


def _save(connection: sa.Connection, path: Path, progress: Progress) -> Manifest:
    if (revision := revision_of(connection)) is None:
        raise Unavailable("No server has used this database. Check --data-dir and --database-url.")
    tables = tables_at(revision)
    manifest = Manifest(
        format=archives.FORMAT,
        release=version("wipline"),
        revision=revision,
        taken_at=datetime.now(UTC),
        parts=[
            Part(str(each.name), list(map(str, each.c.keys())), snapshots.count_rows(connection, each))
            for each in tables
        ],
    )
    done, total = 0, manifest.rows

    def counted(table: sa.Table) -> Iterator[Sequence[Any]]:
        nonlocal done
        for row in snapshots.read_rows(connection, table):
            yield row
            done += 1
            progress("Saving", done, total)

    with archives.created(path) as archive:
        archive.write_manifest(manifest)
        for table, part in zip(tables, manifest.parts, strict=True):
            archive.write_rows(part, counted(table))
    return manifest
