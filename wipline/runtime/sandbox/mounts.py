"""Turns the paths that a command may read, may write and must not see into bubblewrap's options."""

import os
import stat
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from pathlib import Path

_SYSTEM = (
    *("/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"),
    *("/sys/devices/system/cpu", "/sys/devices/system/node", "/var/lib/ca-certificates"),
)
SYSTEM = tuple(map(Path, _SYSTEM))

_FRESH = {Path("/proc"): "--proc", Path("/dev"): "--dev", Path("/tmp"): "--tmpfs"}
# Root owns the kernel's settings, and needs no capability to write them. One of them names a program to run.
_KERNEL_SETTINGS = ("sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi", "asound")
_MOST_LINKS = 40


class _Access(Enum):
    NONE = auto()
    READ = auto()
    WRITE = auto()


def mount_options(reading: Iterable[Path], writing: Iterable[Path], hidden: Iterable[Path]) -> list[str]:
    """Returns the options for a file system that has these paths where the host has them, and no others.

    The longest path that matches a file decides. A path that does not exist is left out.
    """
    links: dict[Path, str] = {}
    wanted: dict[Path, _Access] = {}
    for access, paths in ((_Access.READ, reading), (_Access.WRITE, writing), (_Access.NONE, hidden)):
        for path in paths:
            if real := _resolve(path, {} if access is _Access.NONE else links):
                wanted[real] = access
    options: list[str] = []
    placed: dict[Path, _Access] = {}
    for path in sorted(wanted.keys() | _FRESH.keys(), key=lambda path: path.parts):
        above = _access_above(path, placed)
        if path in _FRESH and wanted.get(path, _Access.NONE) is _Access.NONE:
            options += (_FRESH[path], str(path))
            placed[path] = _Access.NONE
        # A mount inside a writable folder could be moved aside, and a link put in its place for next time.
        elif wanted[path] is not above and (wanted[path], above) != (_Access.READ, _Access.WRITE):
            options += _mount(path, wanted[path])
            placed[path] = wanted[path]
    for link, target in links.items():
        if _access_above(link, placed) is _Access.NONE:
            options += ("--symlink", target, str(link))
    for name in _KERNEL_SETTINGS if os.geteuid() == 0 else ():
        options += ("--ro-bind-try", f"/proc/{name}", f"/proc/{name}")
    return [*options, "--remount-ro", "/"]


def private_files(folder: Path | str = "/etc") -> Iterator[Path]:
    """Yields what this user can read below a folder and others cannot, such as keys and services' secrets."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink() or not os.access(entry, os.R_OK):
                continue
            if not entry.stat().st_mode & stat.S_IROTH:
                yield Path(entry)
            elif entry.is_dir():
                yield from private_files(entry.path)


def _access_above(path: Path, placed: dict[Path, _Access]) -> _Access:
    return next((placed[parent] for parent in path.parents if parent in placed), _Access.NONE)


def _mount(path: Path, access: _Access) -> tuple[str, ...]:
    if access is _Access.NONE:
        return ("--tmpfs", str(path)) if path.is_dir() else ("--ro-bind", os.devnull, str(path))
    return "--bind" if access is _Access.WRITE else "--ro-bind", str(path), str(path)


def _resolve(path: Path, links: dict[Path, str]) -> Path | None:
    """Returns the real path if it exists, and adds the links on the way there to `links`."""
    real, ahead = "/", list(path.absolute().parts[1:])
    followed: dict[Path, str] = {}
    for _ in range(_MOST_LINKS):
        while ahead and not os.path.islink(step := os.path.normpath(os.path.join(real, ahead[0]))):
            real, ahead = step, ahead[1:]
        if not ahead:
            if not os.path.exists(real):
                return None
            links.update(followed)
            return Path(real)
        followed[Path(step)] = target = os.readlink(step)
        real, ahead = "/", [*Path(real, target).parts[1:], *ahead[1:]]
    return None
