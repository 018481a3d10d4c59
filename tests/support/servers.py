"""Real servers on one database: in the test's own process, or in one that can be killed."""

import asyncio
import os
import re
import sys
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import cache
from subprocess import PIPE
from tempfile import NamedTemporaryFile

import sqlalchemy as sa

from support.client import OWNER_TOKEN, Client
from support.postgres import name_in
from wipline.domain.core.storage.urls import database_at
from wipline.migrations import migrate, upgrade
from wipline.plugins.registry import Plugins
from wipline.runtime.timing import Timing
from wipline.server.serving import serving
from wipline.server.settings import Settings

PROGRAM = (sys.executable, "-m", "wipline")
QUICK = Timing(
    launch_back_off=0.01, http_waits=(), webhook_to_poll=0, listener_back_off=0.01, index_delay=3600
)
"""The text index is left to the tests of it, or its commands would be counted among others' statements."""

_templates = {}


@cache
def _empty_tables():
    """The bytes of a SQLite database that is up to date. To migrate one takes longer than most tests."""
    # Through a file, since SQLite before 3.36 cannot serialize.
    with NamedTemporaryFile() as file:
        with sa.create_engine(f"sqlite:///{file.name}", poolclass=sa.NullPool).begin() as connection:
            connection.exec_driver_sql("PRAGMA synchronous = OFF")
            upgrade(connection)
        return file.read()


async def migrated_database(cluster):
    """A new PostgreSQL database that is up to date, copied from one that is migrated once."""
    if cluster not in _templates:
        database = database_at(url := await cluster.new_database())
        try:
            await migrate(database)
        finally:
            await database.close()
        _templates[cluster] = name_in(url)
    return await cluster.new_database(_templates[cluster])


class Servers:
    def __init__(self, folder, database_url):
        self.settings = Settings(
            data_dir=folder / "data", database_url=database_url, owner_token=OWNER_TOKEN, timing=QUICK
        )
        self.is_postgres = database_url is not None
        self._stack = AsyncExitStack()

    async def start(self, *plugins, **settings):
        """A client of a new server, with its `installation` and a `stop`."""
        if not (self.is_postgres or self.settings.data_dir.exists()):
            self.settings.data_dir.mkdir(mode=0o700, parents=True)
            (self.settings.data_dir / "wipline.db").write_bytes(_empty_tables())
        stack = await self._stack.enter_async_context(AsyncExitStack())
        server = await stack.enter_async_context(
            serving(replace(self.settings, **settings), Plugins(plugins))
        )
        client = Client(server.url)
        stack.push_async_callback(client.http.aclose)
        client.installation, client.stop = server.installation, stack.aclose
        client.sign_in_link = server.sign_in_link
        return client

    async def beside(self, client, *plugins):
        """A second server on PostgreSQL. SQLite allows only one, so there it is the first again."""
        return await self.start(*plugins) if self.is_postgres else client

    async def spawn(self, *options, command=PROGRAM, **environment):
        """A client of a new `wipline serve`, with its `process` and a `kill`."""
        arguments = (*command, "serve", "--port", "0", "--data-dir", self.settings.data_dir, *options)
        return await self._spawn(arguments, environment | {"WIPLINE_TOKEN": OWNER_TOKEN})

    async def spawn_worker(self, host, *options, **environment):
        """The same of a `wipline worker`, which does not know the owner's token. `host` names its folder."""
        arguments = (*PROGRAM, "worker", "--work-dir", self.settings.data_dir.with_name(host), *options)
        return await self._spawn(arguments, {"WIPLINE_TOKEN": ""} | environment)

    async def _spawn(self, arguments, environment):
        environment = {"WIPLINE_DRAIN_SECONDS": "0"} | environment
        environment["WIPLINE_DATABASE_URL"] = self.settings.database_url or ""
        process = await asyncio.create_subprocess_exec(
            *map(str, arguments),
            env=os.environ | environment,
            cwd=self.settings.data_dir.parent,
            stdout=PIPE,
        )

        async def kill():
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()

        self._stack.push_async_callback(kill)
        first_line = (await asyncio.wait_for(process.stdout.readline(), 60)).decode()
        client = Client(re.search(r"http://[^/\s]+", first_line)[0])
        self._stack.push_async_callback(client.http.aclose)
        client.process, client.kill = process, kill
        return client

    async def aclose(self):
        await self._stack.aclose()


def fail_once(client, monkeypatch, command_type):
    """Has the server lose its database for the next command of a type. Answers with a list for it."""
    writer, failed = client.installation.writer, []
    run = writer.run

    async def run_or_fail(actor, command):
        if isinstance(command, command_type) and not failed:
            failed.append(command)
            raise ConnectionError("unexpected connection_lost() call")
        return await run(actor, command)

    monkeypatch.setattr(writer, "run", run_or_fail)
    return failed
