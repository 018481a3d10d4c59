"""Holds the options that a server is started with, and finds what it keeps in its data folder."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from filelock import FileLock

from wipline.domain.core.actors import new_secret
from wipline.domain.core.storage.urls import sqlite_path
from wipline.runtime.retention import Retention
from wipline.runtime.roles import ProcessRoles
from wipline.runtime.timing import Timing


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `wipline serve` and `wipline worker`."""

    data_dir: Path
    host: str = "127.0.0.1"
    port: int = 0
    database_url: str | None = None
    owner_token: str | None = None
    work_dir: Path | None = None
    allowed_origins: Sequence[str] = ()
    allowed_hosts: Sequence[str] = ()
    rate_limit: int = 1_000
    """The most requests a second for each token. 0 is no limit."""
    roles: ProcessRoles = ProcessRoles.ALL
    agent_url: str | None = None
    """Where agents reach this process, if not at the address that it listens on."""
    metrics_token: str | None = None
    retention: Retention = field(default_factory=Retention)
    timing: Timing = field(default_factory=Timing)

    @property
    def token_file(self) -> Path:
        return self.data_dir / "owner-token"

    @property
    def is_worker(self) -> bool:
        return ProcessRoles.BOARD not in self.roles

    def database(self) -> str:
        """Returns the database's URL, which is a SQLite file in the data folder unless one was given."""
        return self.database_url or f"sqlite:///{self.data_dir / 'wipline.db'}"

    def database_passwords(self) -> list[str]:
        """Returns the passwords in the database's URL, both as it writes them and as they are sent."""
        found = re.findall(r"://[^:/]*:(.*)@|[?&]\w*password=([^&]*)", self.database())
        return [form for each in map("".join, found) for form in (each, unquote(each))]

    def agents_folder(self) -> Path:
        """Returns the folder that holds the workplaces.

        By default it is beside the data folder and not in it, since agents read the folders above their own.
        """
        return (self.work_dir or Path(f"{self.data_dir.resolve()}-work")).resolve()

    def private_paths(self) -> list[Path]:
        """Returns the data folder, and a SQLite database's files wherever they are."""
        file = sqlite_path(self.database())
        return [self.data_dir, *(Path(f"{file}{ending}") for ending in ("", "-wal", "-shm") if file)]

    def owner_secret(self) -> str:
        """Returns the owner's token. Unless one was given, a server makes it once and keeps it in a file."""
        if self.owner_token:
            return self.owner_token
        if self.is_worker:
            # Its agents have tokens of their own, so nobody needs to know this one.
            return new_secret()
        with FileLock(self.data_dir / "owner-token.lock"):
            self.token_file.touch(mode=0o600)
            if not (secret := self.token_file.read_text("utf-8-sig").strip()):
                secret = new_secret()
                self.token_file.chmod(0o600)
                self.token_file.write_text(f"{secret}\n")
        return secret
