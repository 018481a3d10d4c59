"""A task's private home folder. An agent can put anything there, so no link in it is ever followed."""

import os
import secrets
import stat
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

from wipline.runtime.sandbox.reading import NO_LINK, read_below

LARGEST_READ = 2**20

_FOLDER = NO_LINK | os.O_DIRECTORY
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL


@dataclass(frozen=True)
class PrivateHome:
    path: Path

    def make(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def read(self, name: PurePath) -> bytes | None:
        """Returns the start of a file, or None if there is no ordinary file of that name."""
        return read_below(self.path, name, LARGEST_READ)

    def put(self, name: PurePath, content: bytes | Path | None) -> None:
        """Replaces whatever has this name with a file of these bytes, a link to this path, or nothing."""
        with self._folder_of(name) as folder:
            if not isinstance(content, bytes) or _is_a_folder(name.name, folder):
                _clear(name.name, folder)
            if isinstance(content, Path):
                os.symlink(content, name.name, dir_fd=folder)
            elif content is not None:
                draft = _unused_name()
                with open(os.open(draft, _NEW_FILE, 0o600, dir_fd=folder), "wb") as file:
                    file.write(content)
                os.rename(draft, name.name, src_dir_fd=folder, dst_dir_fd=folder)

    def remove(self) -> None:
        """Removes the folder, with the read-only folders that Go and others leave in it."""
        if self.path.exists():
            # shutil.rmtree fails on a tree that is deeper than Python's stack.
            for command in (("chmod", "-R", "u+rwX"), ("rm", "-rf")):
                subprocess.run([*command, "--", self.path], capture_output=True)

    @contextmanager
    def _folder_of(self, name: PurePath) -> Iterator[int]:
        """Opens the folder that holds a name. It makes each folder on the way, in place of anything else."""
        with ExitStack() as stack:
            stack.callback(os.close, folder := os.open(self.path, _FOLDER))
            for part in name.parent.parts:
                if not _is_a_folder(part, folder):
                    _clear(part, folder)
                    os.mkdir(part, 0o700, dir_fd=folder)
                stack.callback(os.close, folder := os.open(part, _FOLDER, dir_fd=folder))
            yield folder


def _is_a_folder(name: str, folder: int) -> bool:
    try:
        return stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode)
    except FileNotFoundError:
        return False


def _clear(name: str, folder: int) -> None:
    """Frees a name. A folder is only renamed, since it can be of any size, and goes with the home."""
    with suppress(FileNotFoundError):
        if _is_a_folder(name, folder):
            os.rename(name, _unused_name(), src_dir_fd=folder, dst_dir_fd=folder)
        else:
            os.unlink(name, dir_fd=folder)


def _unused_name() -> str:
    return f".wipline-{secrets.token_hex(8)}"
