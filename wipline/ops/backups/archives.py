"""Reads and writes a backup's file: a ZIP of a manifest and, for each table, its rows as JSON arrays."""

import os
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from io import BufferedReader, BufferedWriter
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import msgspec

from wipline.domain.core.storage.database import Unavailable
from wipline.migrations import revisions

FORMAT = 1
MANIFEST = "wipline-backup.json"
BUFFER_BYTES = 2**20

Progress = Callable[[str, int, int], None]
"""A callback that is given what is being done, the rows done and their total.

It may raise, to stop the work.
"""

_decode_row = msgspec.json.Decoder(tuple[str | int | float | bool | None, ...]).decode


class Part(msgspec.Struct, frozen=True):
    """The manifest's entry for one table."""

    table: str
    columns: list[str]
    rows: int

    @property
    def member(self) -> str:
        return f"tables/{self.table}.jsonl"


class Origin(msgspec.Struct, frozen=True):
    """The fields that the manifest has in every format, so that any release can tell a newer one's backup."""

    format: int
    release: str
    revision: str


class Manifest(Origin, frozen=True):
    """A backup's table of contents."""

    taken_at: datetime
    parts: list[Part]

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.parts)


class Archive:
    """An open backup file."""

    def __init__(self, path: Path, members: ZipFile) -> None:
        self._path = path
        self._members = members

    def write_manifest(self, manifest: Manifest) -> None:
        self._members.writestr(MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))

    def write_rows(self, part: Part, rows: Iterable[Sequence[Any]]) -> None:
        member: Any = self._members.open(part.member, "w", force_zip64=True)
        with BufferedWriter(member, BUFFER_BYTES) as lines:
            for row in rows:
                lines.write(msgspec.json.encode(tuple(row)) + b"\n")

    def manifest(self) -> Manifest:
        """Reads the manifest, and refuses a backup from a newer release."""
        with _damage_reported(self._path):
            text = self._members.read(MANIFEST)
            origin = msgspec.json.decode(text, type=Origin)
            if origin.format != FORMAT or origin.revision not in revisions():
                raise Unavailable(
                    f"{self._path} is from a newer release ({origin.release}). Upgrade Wipline."
                )
            return msgspec.json.decode(text, type=Manifest)

    def lines(self, part: Part) -> Iterator[bytes]:
        """Yields a table's rows, still encoded. Their checksum and their count are checked at the end."""
        count = 0
        with _damage_reported(self._path):
            member: Any = self._members.open(part.member)
            with BufferedReader(member, BUFFER_BYTES) as lines:
                for line in lines:
                    count += 1
                    yield line
            if count != part.rows:
                raise ValueError(f"{part.table} has {count:,} of its {part.rows:,} rows")

    def rows_in(self, lines: Iterable[bytes]) -> list[tuple[Any, ...]]:
        """Decodes rows that `lines` gave."""
        with _damage_reported(self._path):
            return list(map(_decode_row, lines))


@contextmanager
def opened(path: Path) -> Iterator[Archive]:
    """Opens a backup for reading."""
    with _os_errors_reported("read", path):
        file = path.open("rb")
    with file:
        with _damage_reported(path):
            members = ZipFile(file)
        yield Archive(path, members)


@contextmanager
def created(path: Path) -> Iterator[Archive]:
    """Opens a new backup for writing. The file appears whole or not at all, and only its user can read it."""
    with (
        _os_errors_reported("write", path),
        _atomic_write(path) as draft,
        # The quickest level, because a snapshot keeps the database from reusing space while it lasts.
        ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as members,
    ):
        yield Archive(path, members)


@contextmanager
def _atomic_write(path: Path) -> Iterator[IO[bytes]]:
    _require_free(path)
    descriptor, name = tempfile.mkstemp(".partial", f".{path.name}.", path.parent)
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        try:
            # Unlike a rename, it fails if the name was taken meanwhile.
            path.hardlink_to(draft)
        except OSError:
            # Some file systems have no hard links.
            _require_free(path)
            draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _require_free(path: Path) -> None:
    if os.path.lexists(path):
        raise Unavailable(f"{path} already exists. Give the backup a new name.")


@contextmanager
def _os_errors_reported(verb: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(f"Cannot {verb} {path}: {error.strerror or error}.") from error


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    # A wrong byte in a header can ask for any offset, any compression or a password.
    except (BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError) as error:
        raise Unavailable(f"{path} is damaged, or is not a backup ({error}). Use another copy.") from error
