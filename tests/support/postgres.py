"""A throwaway PostgreSQL cluster, started from whichever version is installed."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import asyncpg


def find_binaries():
    on_path = [Path(found).resolve() for found in [shutil.which("initdb")] if found]
    elsewhere = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    return next((each.parent for each in on_path + elsewhere if each.with_name("postgres").exists()), None)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def name_in(url):
    return url.rpartition("/")[2]


class Cluster:
    def __init__(self, binaries, *, durable=False):
        self._binaries = binaries
        self._durable = durable
        self._names = count()
        self.port = free_port()

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="wipline-postgres-"))
        # PostgreSQL refuses to run as root.
        self._user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None
        if self._user is not None:
            os.chown(self._folder, self._user, -1)
        self._run("initdb", "-U", "wipline", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        if (self._folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder}"
        if not self._durable:
            # Autovacuum would start a process for every database, every minute.
            options += " -c fsync=off -c autovacuum=off"
            # Its system never crashes, and nothing replicates it.
            options += " -c full_page_writes=off -c wal_level=minimal -c max_wal_senders=0"
        self._run("pg_ctl", "start", "-w", "-l", str(self._folder / "log"), "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    @property
    def socket_path(self):
        return str(self._folder / f".s.PGSQL.{self.port}")

    def url(self, database="postgres"):
        return f"postgres://wipline@127.0.0.1:{self.port}/{database}"

    async def new_database(self, template="template1"):
        name = f"board_{next(self._names)}"
        await self._execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    async def drop_database(self, url):
        await self._execute(f"DROP DATABASE {name_in(url)} WITH (FORCE)")

    async def _execute(self, statement):
        connection = await asyncpg.connect(self.url())
        try:
            await connection.execute(statement)
        finally:
            await connection.close()

    def _run(self, program, *arguments):
        command = [self._binaries / program, "-D", self._folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)
