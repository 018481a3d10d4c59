"""A task's private home folder. An agent can put anything there, so no link in it is ever followed."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

LARGEST_READ = 2**20

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


@dataclass(frozen=True)
class PrivateHome:
    path: Path

    def make(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def read(self, name: PurePath) -> bytes | None:
        """Returns the start of a file, or None if there is no ordinary file of that name."""
        with suppress(OSError), self._folder_of(name) as folder:
            descriptor = os.open(name.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            try:
                is_a_file = stat.S_ISREG(os.fstat(descriptor).st_mode)
                return os.read(descriptor, LARGEST_READ) if is_a_file else None
            finally:
                os.close(descriptor)
        return None

    def put(self, name: PurePath, content: bytes | Path | None, mode: int = 0o600) -> None:
        """Replaces whatever has this name with a file of these bytes, a link to this path, or nothing."""
        draft = f".{name.name}.wipline"
        with self._folder_of(name) as folder:
            _remove(draft, folder)
            if not isinstance(content, bytes) or _is_a_folder(name.name, folder):
                _remove(name.name, folder)
            if isinstance(content, Path):
                os.symlink(content, name.name, dir_fd=folder)
            elif content is not None:
                with open(
                    os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder), "wb"
                ) as file:
                    file.write(content)
                os.rename(draft, name.name, src_dir_fd=folder, dst_dir_fd=folder)

    def remove(self) -> None:
        """Removes the folder, with the read-only folders that Go and others leave in it."""
        for parent, names, _ in os.walk(self.path):
            for folder in (Path(parent, name) for name in names):
                with suppress(OSError):
                    None if folder.is_symlink() else folder.chmod(0o700)
        shutil.rmtree(self.path, ignore_errors=True)

    @contextmanager
    def _folder_of(self, name: PurePath) -> Iterator[int]:
        """Opens the folder that holds a name. It makes each folder on the way, in place of anything else."""
        with ExitStack() as stack:
            stack.callback(os.close, folder := os.open(self.path, _FOLDER))
            for part in name.parent.parts:
                if not _is_a_folder(part, folder):
                    _remove(part, folder)
                    os.mkdir(part, 0o700, dir_fd=folder)
                stack.callback(os.close, folder := os.open(part, _FOLDER, dir_fd=folder))
            yield folder


def _is_a_folder(name: str, folder: int) -> bool:
    try:
        return stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode)
    except FileNotFoundError:
        return False


def _remove(name: str, folder: int) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(name, dir_fd=folder) if _is_a_folder(name, folder) else os.unlink(name, dir_fd=folder)
