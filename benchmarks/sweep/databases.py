"""Keeps filled databases between runs. A run works on a copy, so each begins from the same rows."""

import hashlib
import os
import pwd
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import asyncpg
import msgspec
import psutil

from benchmarks.sweep import filling
from benchmarks.sweep.filling import SIZES, Filling, Landmarks
from tests.support.postgres import find_binaries, free_port
from wipline import migrations
from wipline.domain.core.storage.urls import database_at

COPY = "copy"


class Shelf(ABC):
    process: psutil.Process | None = None

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def copy_of(self, size: str, *, stale_statistics: bool) -> tuple[str, Landmarks]:
        """Fills it first, unless it was filled lately, for these tables and these shapes."""
        note = self._folder / f"{size}-{_fingerprint()}.json"
        if not note.exists():
            print(f"Filling the {size} database, to keep in {self._folder}.", file=sys.stderr)
            for outdated in self._folder.glob(f"{size}-*.json"):
                outdated.unlink()
            note.write_bytes(msgspec.json.encode(await self._fill(size)))
        await self._replace(COPY, size)
        if not stale_statistics:
            await self._maintain(COPY, "ANALYZE")
        return self.url(COPY), msgspec.json.decode(note.read_bytes(), type=Landmarks)

    async def empty(self) -> str:
        await self._replace("spare", None)
        return self.url("spare")

    async def _fill(self, size: str) -> Landmarks:
        await self._replace(size, None)
        database = database_at(self.url(size))
        try:
            await migrations.migrate(database)
            landmarks = await Filling(database, SIZES[size]).fill(lambda: self._maintain(size, "ANALYZE"))
        finally:
            await database.close()
        await self._maintain(size, "VACUUM")
        return landmarks

    @abstractmethod
    def url(self, name: str) -> str: ...

    @abstractmethod
    async def _replace(self, name: str, original: str | None) -> None:
        """With a copy of the original, or with an empty database."""

    @abstractmethod
    async def _maintain(self, name: str, statement: str) -> None:
        """What the database would do by itself, sooner or later."""


class _Files(Shelf):
    def url(self, name: str) -> str:
        return f"sqlite:///{self._folder / name}.db"

    async def _replace(self, name: str, original: str | None) -> None:
        for file in self._folder.glob(f"{name}.db*"):
            file.unlink()
        if original:
            shutil.copyfile(self._folder / f"{original}.db", self._folder / f"{name}.db")

    async def _maintain(self, name: str, statement: str) -> None:
        """SQLite does nothing by itself."""


class _Cluster(Shelf):
    def __init__(self, folder: Path, port: int) -> None:
        super().__init__(folder)
        self._port = port
        self.process = psutil.Process(int((folder / "data" / "postmaster.pid").read_text().split()[0]))

    def url(self, name: str) -> str:
        return f"postgres://wipline@127.0.0.1:{self._port}/{name}"

    async def _replace(self, name: str, original: str | None) -> None:
        await self._maintain("postgres", f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
        await self._maintain(
            "postgres", f"CREATE DATABASE {name} TEMPLATE {original or 'template0'} STRATEGY FILE_COPY"
        )

    async def _maintain(self, name: str, statement: str) -> None:
        connection = await asyncpg.connect(self.url(name))
        try:
            await connection.execute(statement)
        finally:
            await connection.close()


@contextmanager
def sqlite(folder: Path) -> Iterator[Shelf]:
    yield _Files(folder)


@contextmanager
def postgres(folder: Path) -> Iterator[Shelf]:
    if not (binaries := find_binaries()):
        sys.exit("Install the PostgreSQL server, with initdb on PATH, or give --database sqlite.")
    # PostgreSQL refuses to run as root.
    user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None
    if user is not None:
        os.chown(folder, user, -1)

    def run(program: str, *arguments: str) -> None:
        command = [binaries / program, "-D", "data", *arguments]
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    if not (folder / "data").exists():
        run("initdb", "-U", "wipline", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync")
    port = free_port()
    # Without autovacuum, the statistics are as old as the run asks for.
    run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-p {port} -h 127.0.0.1 -k '' -c autovacuum=off")
    try:
        yield _Cluster(folder, port)
    finally:
        run("pg_ctl", "stop", "-w", "-t", "600", "-m", "fast")


def _fingerprint() -> str:
    """It has the week in it, because flow figures are for the last 30 days."""
    sources = [Path(filling.__file__), *sorted(Path(migrations.__file__).parent.glob("versions/*.py"))]
    week = str(date.today().isocalendar()[:2]).encode()
    return hashlib.sha256(b"".join([week, *map(Path.read_bytes, sources)])).hexdigest()[:12]
