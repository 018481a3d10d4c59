"""Finds the files that a program needs to run, wherever it is installed.

The folder above a `bin` is not taken whole, since many tools keep a token there, as cargo and Pulumi do.
"""

import os
import re
import shlex
import shutil
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import wipline

_BIN = ("bin", "sbin")
_BESIDE_BIN = ("lib", "lib64", "libexec", "include")
_MARKS_OF_AN_INSTALLATION = ("pyvenv.cfg", "conda-meta", "Cellar", "shims", "pkg/tool", "lib/modules")
"""A folder with one of these holds programs alone: a virtual environment, conda, Homebrew, a version manager
such as pyenv, Go or a JDK.
"""
_SYSTEM_BINS = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")

TOOL_HOMES = {
    "RUSTUP_HOME": ".rustup",
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "VOLTA_HOME": ".volta",
}
"""The variables by which version managers find their tools, and where those are under the home folder."""


def tool_homes() -> dict[str, Path]:
    """Returns the folder of each version manager that the user has, by the variable that names it."""
    homes = {name: Path(os.environ.get(name) or Path.home() / usual) for name, usual in TOOL_HOMES.items()}
    return {name: folder for name, folder in homes.items() if os.path.isdir(folder)}


def tools_on_path() -> set[Path]:
    """Returns what the programs on the server's PATH need, and Wipline itself."""
    needed = {Path(wipline.__file__).parent, *tool_homes().values()}
    needed.update(files_of(Path(sys.executable)))
    for folder in map(Path, dict.fromkeys(os.get_exec_path())):
        if folder.is_absolute() and str(folder) not in _SYSTEM_BINS and not _holds_the_home(folder):
            with suppress(OSError):
                _add_programs_in(folder, needed)
    return needed


def _add_programs_in(folder: Path, needed: set[Path]) -> None:
    with os.scandir(folder) as scan:
        entries = list(scan)
    # A project's own folder, or one that everyone shares such as /tmp, holds more than programs.
    if os.path.lexists(folder / ".git") or folder.stat().st_mode & stat.S_ISVTX:
        files = (Path(entry) for entry in entries if entry.is_file(follow_symlinks=False))
        needed.update(file for file in files if os.access(file, os.X_OK))
        return
    needed.update((folder, *_installation_of(folder)))
    for link in (Path(entry) for entry in entries if entry.is_symlink()):
        if not _stays_in(link, needed):
            needed.update(files_of(link))


def named_by(command: Sequence[str], untrusted: Sequence[Path]) -> set[Path]:
    """Returns what a command needs: its program, and each file that another word names by its full path.

    A file in an `untrusted` folder adds nothing, since it could be a link to any file of the user's.
    """
    program = next((word for word in command if word != "env" and "=" not in word), "")
    words = (shutil.which(program) or "", *(re.sub(r"^[\w-]+=", "", word) for word in command))
    files = [Path(word) for word in words if os.path.isabs(word) and os.path.isfile(word)]
    folders = {Path(os.path.realpath(folder)) for folder in untrusted}
    trusted = (
        file for file in files if folders.isdisjoint(Path(os.path.realpath(up)) for up in file.parents)
    )
    return {needed for file in trusted for needed in files_of(file)}


def files_of(program: Path) -> set[Path]:
    """Returns a program's file, the installation that it is part of, and the same for its interpreter."""
    needed: set[Path] = set()
    ahead = [program]
    while ahead:
        if (file := ahead.pop()) not in needed and os.path.isfile(file):
            needed.update((file, *_installation_of(file.parent)))
            # One link at a time, as a virtual environment is on the way to its interpreter's installation.
            ahead += [Path(os.path.realpath(file.parent), file.readlink())] if file.is_symlink() else []
            ahead += [] if file.is_symlink() else _interpreter_of(file)
    return needed


def _installation_of(folder: Path) -> Iterator[Path]:
    """Yields the folders that belong with the programs in this one."""
    folder = Path(os.path.realpath(folder))
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
    elif folder.name in (*_BIN, "shims") and not _holds_the_home(root := folder.parent):
        is_shared = root == Path(os.path.realpath(Path.home() / ".local"))
        if not is_shared and any(os.path.exists(root / mark) for mark in _MARKS_OF_AN_INSTALLATION):
            yield root
            yield from _python_of(root)
        else:
            # ~/.local/share is where every program keeps the user's data.
            yield from (
                root / name for name in (folder.name, *_BESIDE_BIN, *(() if is_shared else ["share"]))
            )


def _python_of(root: Path) -> Iterator[Path]:
    """Yields the installation of Python that a virtual environment was made from."""
    with suppress(OSError, ValueError):
        for line in (root / "pyvenv.cfg").read_text().splitlines():
            name, _, value = map(str.strip, line.partition("="))
            if name == "home" and Path(value).parent != root:
                yield from _installation_of(Path(value))


def _interpreter_of(script: Path) -> list[Path]:
    with suppress(OSError, ValueError, IndexError), script.open("rb") as file:
        if file.read(2) == b"#!":
            return [Path("/", shlex.split(os.fsdecode(file.readline(500)))[0])]
    return []


def _stays_in(link: Path, needed: set[Path]) -> bool:
    """Whether a link leads to a folder that is already known, as most of the hundreds in a `bin` do."""
    return not needed.isdisjoint(Path(os.path.realpath(link)).parents)


def _holds_the_home(folder: Path) -> bool:
    return Path(os.path.realpath(Path.home())).is_relative_to(os.path.realpath(folder))
