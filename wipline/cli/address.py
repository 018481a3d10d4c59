"""The file in a data folder that says where its server listens, for as long as that server runs.

The server holds a lock on it. One that was killed leaves the file behind but not the lock, and its port may
by then be another program's, which must not be sent the owner's token.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

NAME = "address"


@contextmanager
def publish(data_dir: Path, url: str) -> Iterator[None]:
    """Keeps the server's URL in the data folder, in a locked file, until the block ends."""
    path, draft = data_dir / NAME, data_dir / f"{NAME}.{os.getpid()}"
    with draft.open("w", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        print(url, file=file, flush=True)
        draft.replace(path)
        try:
            yield
        finally:
            with suppress(OSError):
                # Servers on PostgreSQL can share a folder, and a later one has then replaced the file.
                if os.path.samestat(path.stat(), os.fstat(file.fileno())):
                    path.unlink()


def read_url(data_dir: Path) -> str | None:
    """Returns the URL of the server that is running on a data folder, or None if there is none."""
    with suppress(OSError, UnicodeError), (data_dir / NAME).open(encoding="utf-8") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return file.read().strip()
    return None
