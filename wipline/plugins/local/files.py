"""Reads and removes files where an agent may have put a link or a FIFO in any file's place."""

import errno
import os
import shutil
import stat
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO

from wipline.plugins.local.git import printable

NAMED_AT_MOST = 5
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_NOT_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


class Kind(Enum):
    FILE = auto()
    FOLDER = auto()
    LINK = auto()
    SPECIAL = auto()


@dataclass(frozen=True)
class Files:
    """The files in the folder `prefix` below `top`. No link below `top` is ever followed.

    Each path is opened a part at a time, since the agent may be changing the folder meanwhile.
    """

    top: Path
    prefix: str = ""

    def kind(self, path: str) -> Kind | None:
        try:
            with self._parent_of(path) as (parent, name):
                return _kind(os.lstat(name, dir_fd=parent).st_mode)
        except OSError as error:
            if error.errno in _NOT_THERE:
                return None
            raise

    def entries(self, folder: str = "") -> dict[str, Kind]:
        """Returns what is directly in a folder, by its path. It is empty for what is not a folder."""
        try:
            with self._opened(self._parts(folder)) as opened, os.scandir(opened) as found:
                start = f"{folder}/" if folder else ""
                return {start + each.name: kind for each in found if (kind := _kind_of_entry(each))}
        except OSError as error:
            if error.errno in _NOT_THERE:
                return {}
            raise

    def below(self, folder: str, skipping: Iterable[str] = ()) -> Iterator[tuple[str, Kind]]:
        """Yields all that is below a folder, each folder before its contents, but for the names to skip."""
        ahead, skipped = [folder], set(skipping)
        while ahead:
            for path, kind in self.entries(ahead.pop()).items():
                if path.rpartition("/")[2] not in skipped:
                    yield path, kind
                    ahead += [path] if kind is Kind.FOLDER else []

    def open(self, path: str) -> BufferedReader:
        """Opens a regular file for reading."""
        with self._parent_of(path) as (parent, name):
            if stat.S_ISREG(os.lstat(name, dir_fd=parent).st_mode):
                opened = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
                if stat.S_ISREG(os.fstat(opened).st_mode):
                    return os.fdopen(opened, "rb")
                os.close(opened)
        raise OSError(errno.EINVAL, "Not a regular file", path)

    def text(self, path: str, limit: int = 10_000_000) -> str:
        """Returns a file's text, or nothing if it is not a regular file."""
        if self.kind(path) is not Kind.FILE:
            return ""
        with self.open(path) as file:
            return os.fsdecode(file.read(limit))

    def target(self, link: str) -> bytes:
        with self._parent_of(link) as (parent, name):
            return os.fsencode(os.readlink(name, dir_fd=parent))

    def create(self, path: str, mode: int) -> BinaryIO:
        """Opens a new file for writing, and makes the folders on the way to it."""
        parts = path.split("/")
        for end in range(1, len(parts)):
            with self._parent_of("/".join(parts[:end])) as (parent, name), suppress(FileExistsError):
                os.mkdir(name, dir_fd=parent)
        with self._parent_of(path) as (parent, name):
            return os.fdopen(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent), "wb")

    def unlink(self, path: str) -> None:
        with self._parent_of(path) as (parent, name):
            os.unlink(name, dir_fd=parent)

    def move_in(self, source: Path, path: str) -> None:
        """Moves a file or a folder of the server's to this path."""
        with self._parent_of(path) as (parent, name):
            os.rename(source, name, dst_dir_fd=parent)

    def _parts(self, path: str) -> list[str]:
        parts = [part for part in f"{self.prefix}/{path}".split("/") if part]
        if ".." in parts or "." in parts:
            raise OSError(errno.ENOENT, "Outside the folder", path)
        return parts

    @contextmanager
    def _parent_of(self, path: str) -> Iterator[tuple[int, str]]:
        *folders, name = self._parts(path) or ["."]
        with self._opened(folders) as parent:
            yield parent, name

    @contextmanager
    def _opened(self, parts: Iterable[str]) -> Iterator[int]:
        opened = os.open(self.top, _FOLDER)
        try:
            for part in parts:
                above, opened = opened, os.open(part, _FOLDER, dir_fd=opened)
                os.close(above)
            yield opened
        finally:
            os.close(opened)


def write_atomically(file: Path, text: str) -> None:
    """Replaces a file of the server's that has one writer, so that no reader sees half of it."""
    draft = file.with_suffix(".draft")
    draft.write_text(text)
    draft.replace(file)


def remove_tree(folder: Path) -> None:
    """Removes a folder if it exists, with the read-only folders that some tools make in it."""
    if not os.path.lexists(folder):
        return
    try:
        shutil.rmtree(folder)
    except PermissionError:
        subprocess.run(["chmod", "-R", "u+rwX", folder], capture_output=True)
        shutil.rmtree(folder)


def named(paths: Iterable[str]) -> str:
    """Returns the first few of some names, for a message."""
    names = sorted(paths)
    more = f" and {len(names) - NAMED_AT_MOST} more" if names[NAMED_AT_MOST:] else ""
    return printable(", ".join(name[:200] for name in names[:NAMED_AT_MOST])) + more


def _kind_of_entry(entry: os.DirEntry[str]) -> Kind | None:
    """Returns None for what has been removed since its folder was listed."""
    try:
        return _kind(entry.stat(follow_symlinks=False).st_mode)
    except FileNotFoundError:
        return None


def _kind(mode: int) -> Kind:
    kinds = {stat.S_IFREG: Kind.FILE, stat.S_IFDIR: Kind.FOLDER, stat.S_IFLNK: Kind.LINK}
    return kinds.get(stat.S_IFMT(mode), Kind.SPECIAL)
