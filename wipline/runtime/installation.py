"""Connects the parts of one server or worker, and starts and stops their background work."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from wipline.domain.commands.workflows import Reconcile
from wipline.domain.core.actors import SERVER
from wipline.domain.core.events import Notice
from wipline.domain.core.refusals import Refusal
from wipline.domain.core.storage.database import Database
from wipline.domain.core.storage.urls import database_at
from wipline.domain.queries.due import workflows_with_waiters
from wipline.migrations import explained, migrate
from wipline.plugins.registry import Plugins
from wipline.runtime.agents.checks import ProfileChecker
from wipline.runtime.agents.runner import AgentRunner
from wipline.runtime.agents.transcripts import Transcripts
from wipline.runtime.catalog import PluginCatalog
from wipline.runtime.clocks import correct_for_clocks
from wipline.runtime.context import RunnerContext
from wipline.runtime.credentials import Credentials
from wipline.runtime.feeds import Feeds
from wipline.runtime.heartbeat import Heartbeat
from wipline.runtime.indexer import Indexer
from wipline.runtime.jobs import JobRunner
from wipline.runtime.listeners import Describe, ListenerRunner
from wipline.runtime.loops import Loop, retry_forever, stop
from wipline.runtime.metrics import MeteredWriter
from wipline.runtime.repository_paths import RepositoryPaths
from wipline.runtime.retention import Retention
from wipline.runtime.roles import ProcessRoles
from wipline.runtime.timing import Timing
from wipline.runtime.transcript_feeds import TranscriptFeeds
from wipline.runtime.watches.previews import Previewer
from wipline.runtime.watches.scheduler import Scheduler
from wipline.runtime.watches.webhooks import WebhookReceiver


class Installation:
    """The running parts of one process: its writer, its feeds and its runners."""

    def __init__(
        self,
        database: Database,
        owner_secret: str,
        work_dir: Path,
        plugins: Plugins,
        timing: Timing,
        roles: ProcessRoles,
        hidden: Sequence[Path],
    ) -> None:
        self.is_draining = False
        self._roles = roles
        self.database = database
        self.plugins = plugins
        self.writer = MeteredWriter(database, PluginCatalog(plugins), self._on_notice)
        self.credentials = Credentials(database, owner_secret)
        self.feeds = Feeds(database)
        self.transcript_feeds = TranscriptFeeds(database)
        self.context = context = RunnerContext(database, self.writer, plugins, work_dir, timing, hidden)
        runs_agents = ProcessRoles.AGENTS in roles
        self.scheduler = Scheduler(context)
        self.previewer = Previewer(context)
        self.receiver = WebhookReceiver(context)
        self.profiles = ProfileChecker(
            self.writer, context.sandboxes, timing.agent_check, runs_agents=runs_agents
        )
        self.repository_paths = RepositoryPaths(runs_agents=runs_agents)
        transcripts = Transcripts(database, context.leases.length, self.transcript_feeds.on_notice)
        self.runner = AgentRunner(context, transcripts)
        self._jobs = JobRunner(context, runs_agents=runs_agents)
        self._heartbeat = Heartbeat(context) if runs_agents else None
        self._listeners = ListenerRunner(self.context)
        self._indexer = Indexer(context)
        self._tasks = [asyncio.create_task(database.listen(self._on_notice))]
        self._polling: list[asyncio.Task[None]] = []

    async def start_heartbeat(self) -> None:
        """Starts the heartbeat. Call it before the first request, or tasks would seem to have no host."""
        if self._heartbeat:
            # A database that takes no writes can still be read, and the loop logs why.
            with suppress(Exception):
                await self._heartbeat.renew()
            self._run(self._heartbeat.loop)

    def start_work(self, url: str) -> None:
        """Starts the runners. Call it once the socket is bound, as waiting work can be slow to start."""
        self.context.url = url
        self._run(
            *self.context.leases.loops, self._jobs.loop, Loop(partial(correct_for_clocks, self.context))
        )
        if ProcessRoles.AGENTS in self._roles:
            self._run(*self.runner.loops)
        if ProcessRoles.BOARD in self._roles:
            self._tasks.append(asyncio.create_task(retry_forever(self._reconcile)))
            self._run(self._indexer.loop)
            self._polling.append(asyncio.create_task(self.scheduler.loop.run()))

    def start_listeners(self, describe: Describe) -> None:
        if ProcessRoles.BOARD in self._roles:
            self._listeners.describe = describe
            self._run(self._listeners.loop)

    def start_expiring(self, retention: Retention) -> None:
        """Starts deleting old events and transcripts."""
        self._run(Loop(partial(retention.apply, self.database)))

    def begin_draining(self) -> None:
        """Takes no more turns, jobs or polls. Requests are still answered, since agents make them."""
        self.is_draining = True
        self.runner.begin_draining()
        self._jobs.begin_draining()
        for task in self._polling:
            task.cancel()

    async def drained(self) -> None:
        """Waits until the running turns and jobs have ended."""
        await self.runner.drained()
        await self._jobs.drained()

    async def release_work(self) -> None:
        """Ends the turns and jobs that are still running, for another server to go on with."""
        self.begin_draining()
        await asyncio.gather(self.runner.close(), self._jobs.close())

    async def close(self) -> None:
        await self.release_work()
        await stop(*self._tasks, *self._polling)
        await asyncio.gather(self.scheduler.close(), self._listeners.close())
        if self._heartbeat:
            await self._heartbeat.end()
        await self.writer.finish()
        await self._indexer.close()

    def _run(self, *loops: Loop) -> None:
        self._tasks += (asyncio.create_task(loop.run()) for loop in loops)

    async def _reconcile(self) -> None:
        for workflow_id in await self.database.read(workflows_with_waiters):
            with suppress(Refusal):
                await self.writer.run(SERVER, Reconcile(workflow_id))

    def _on_notice(self, notice: Notice) -> None:
        # Credentials first, so that a subscriber that is woken finds its token gone.
        for part in (
            self.credentials,
            self.feeds,
            self.transcript_feeds,
            self.context.leases,
            self.runner,
            self._jobs,
            self._listeners,
            self.scheduler,
            self._indexer,
        ):
            part.on_notice(notice)


@asynccontextmanager
async def open_installation(
    database_url: str,
    owner_secret: str,
    work_dir: Path,
    plugins: Plugins,
    timing: Timing,
    roles: ProcessRoles = ProcessRoles.ALL,
    hidden: Sequence[Path] = (),
) -> AsyncIterator[Installation]:
    """Opens and migrates the database, and yields an installation whose work has not started.

    `hidden` has the paths that no sandbox may see.
    """
    database = database_at(database_url)
    try:
        with explained("open the database"):
            await database.check_room()
        await migrate(database)
        installation = Installation(database, owner_secret, work_dir, plugins, timing, roles, hidden)
        try:
            await installation.start_heartbeat()
            # On a database that takes no writes, they run out later by themselves.
            with suppress(Exception):
                await installation.context.leases.end_left_sessions()
            yield installation
        finally:
            await installation.close()
    finally:
        await database.close()
