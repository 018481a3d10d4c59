"""Runs a program as an ordinary user, for tests that are run by root.

    python as_user.py UID NEEDED_PATH:NEEDED_PATH COMMAND...

Python may be installed below a folder that only root can enter. In a mount namespace of the program's own,
each such folder is replaced by an open one that holds only the needed paths.
"""

import ctypes
import os
import sys
from pathlib import Path

CLONE_NEWNS = 0x20000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000

libc = ctypes.CDLL(None, use_errno=True)


def mount(source, target, kind, flags, options=None):
    if libc.mount(os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), options):
        sys.exit(f"Cannot mount {target}: {os.strerror(ctypes.get_errno())}.")


def open_the_way_to(paths):
    if libc.unshare(CLONE_NEWNS):
        sys.exit(f"Cannot make a mount namespace: {os.strerror(ctypes.get_errno())}.")
    mount("none", "/", None, MS_REC | MS_PRIVATE)
    closed = {path: [up for up in path.parents if not up.stat().st_mode & 0o001] for path in paths}
    opened = {path: os.open(path, os.O_PATH) for path in paths if closed[path]}
    for folder in {closed[path][-1] for path in opened}:
        mount("tmpfs", folder, b"tmpfs", 0, b"mode=755")
    for path in sorted(opened):
        path.mkdir(parents=True, exist_ok=True)
        mount(f"/proc/self/fd/{opened[path]}", path, None, MS_BIND | MS_REC)


def main(user, needed, *command):
    os.umask(0o022)
    open_the_way_to({Path(path).resolve() for path in needed.split(":")})
    os.setgroups([])
    os.setgid(int(user))
    os.setuid(int(user))
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
