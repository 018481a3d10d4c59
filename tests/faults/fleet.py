"""The servers of a run: each a process, with a link to its clients and one to PostgreSQL."""

import asyncio
import os
import re
from contextlib import AsyncExitStack
from functools import partial

from faults.launcher import launch, new_clock_error
from faults.links import Link
from faults.waiting import PATIENCE_SECONDS, until

from support.client import OWNER_TOKEN, Client

LEASE_SECONDS = 2


class Server:
    """Unless given a `work_dir`, each has its own, so none ends another's agents: they are like machines."""

    def __init__(
        self,
        name,
        folder,
        cluster,
        *,
        database="postgres",
        broken=None,
        data_dir=None,
        work_dir=None,
        command=("serve",),
    ):
        self.name = name
        self.data_dir = data_dir or folder / name
        self.process = None
        self.environment = {}
        self.clock_error = new_clock_error()
        self.work_dir = work_dir or folder / f"{name}-work"
        self._command = command
        self._output = folder / f"{name}.out"
        self._cluster = cluster
        self._database = database
        self._broken = broken
        self._stack = AsyncExitStack()

    async def __aenter__(self):
        self.data_dir.mkdir(exist_ok=True)
        self.clients_link = await self._stack.enter_async_context(Link())
        self.client = Client(f"http://127.0.0.1:{self.clients_link.port}")
        self._stack.push_async_callback(self.client.http.aclose)
        self._database_url = ""
        if self._cluster:
            link = Link(partial(asyncio.open_unix_connection, self._cluster.socket_path))
            self.database_link = await self._stack.enter_async_context(link)
            self._database_url = (
                f"postgres://wipline@127.0.0.1:{link.port}/{self._database}?application_name={self.name}"
            )
        self._stack.push_async_callback(self.kill)
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    @property
    def direct_database_url(self):
        return self._cluster.url(self._database)

    @property
    def log(self):
        """Beside the database, so that a full disk refuses it too."""
        return self.data_dir / "server.log"

    async def start(self, lease=LEASE_SECONDS):
        """As a supervisor does, it starts a server again that gave up because the database was away."""
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not (address := await self._try_to_start(lease)):
                await asyncio.sleep(0.2)
        self.clients_link.connect = partial(asyncio.open_connection, "127.0.0.1", int(address[1]))

    async def kill(self):
        self.clients_link.connect = None
        if self.process:
            self.process.kill()
            await until(lambda: not self.process.is_alive(), f"{self.name} to die")

    def send_signal(self, number):
        os.kill(self.process.pid, number)

    async def _try_to_start(self, lease):
        def address():
            return re.search(r"http://127.0.0.1:(\d+)\D", self._output.read_text())

        self._output.write_text("")
        self.process = launch(
            (*self._command, "--port", 0, "--data-dir", self.data_dir, "--work-dir", self.work_dir),
            {"WIPLINE_TOKEN": OWNER_TOKEN, "WIPLINE_DATABASE_URL": self._database_url} | self.environment,
            clock_error=self.clock_error,
            lease=lease,
            broken=self._broken,
            output=self._output,
            log=self.log,
        )
        await until(lambda: address() or not self.process.is_alive(), f"{self.name} to start")
        return address()
