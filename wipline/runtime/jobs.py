"""Runs jobs: plugins' actions, the clean-up of workplaces, and timers."""

import asyncio
import shutil
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial

import httpx2
import structlog

from wipline.domain.commands.jobs import ClaimJob, FinishJob, JobClaim, ReleaseJob
from wipline.domain.commands.pull_requests import RecordPullRequest
from wipline.domain.core.actors import SERVER
from wipline.domain.core.events import Notice, Topic
from wipline.domain.core.ids import SECOND, wall_clock
from wipline.domain.core.refusals import Refusal
from wipline.domain.model.leases import LeaseKey
from wipline.domain.model.watches import Connection
from wipline.domain.queries.due import due_jobs
from wipline.plugins import ActionContext, Failed, PullRequest
from wipline.plugins.http import Client
from wipline.runtime.context import RunnerContext, as_plugins_see, checkout_of, plugin_workplace, reason_for
from wipline.runtime.loops import BackgroundTasks, Loop, seconds_until, stop, within_seconds
from wipline.runtime.presets import restore_folder
from wipline.runtime.secrets import masked, secret_in, service_of
from wipline.runtime.threads import retry_after

log = structlog.get_logger()

AT_ONCE = 16
LONGEST_WAIT_SECONDS = 60 * 60


class JobRunner:
    def __init__(self, context: RunnerContext, *, runs_agents: bool) -> None:
        self._context = context
        self._host_id = context.host_id if runs_agents else None
        self._tasks = BackgroundTasks()
        self._is_draining = False
        self._running: set[asyncio.Task[None]] = set()
        self.loop = Loop(self._claim_due)

    def on_notice(self, notice: Notice) -> None:
        if Topic.JOBS in notice.topics:
            self.loop.wake()

    def begin_draining(self) -> None:
        self._is_draining = True

    async def drained(self) -> None:
        await self._tasks.finished()

    async def close(self) -> None:
        await stop(*self._running)
        await self._tasks.close()

    async def _claim_due(self) -> float | None:
        context, now = self._context, wall_clock()
        due, later = await context.database.read(due_jobs, self._host_id, now, AT_ONCE - len(self._running))
        if self._is_draining:
            return None
        claims = (self._claim(ClaimJob(job_id, now, context.leases.length)) for job_id in due)
        await asyncio.gather(*map(self._tasks.start, claims))
        return 0 if due else seconds_until(later)

    async def _claim(self, command: ClaimJob) -> None:
        with suppress(Refusal):
            claim = await self._context.writer.run(SERVER, command)
            if claim and self._is_draining:
                await self._release(claim.lease)
            elif claim:
                running = self._tasks.start(self._run(claim))
                self._running.add(running)
                running.add_done_callback(partial(self._on_done, claim.lease))

    def _on_done(self, lease: LeaseKey, running: asyncio.Task[None]) -> None:
        self._running.remove(running)
        self.loop.wake()
        if running.cancelled():
            self._tasks.start(self._release(lease))

    async def _release(self, lease: LeaseKey) -> None:
        with suppress(Refusal):
            await self._context.report(ReleaseJob(*lease))

    async def _run(self, claim: JobClaim) -> None:
        with self._context.leases.keep(claim.lease), suppress(Refusal):
            await self._context.report(await self._outcome_of(claim))

    async def _outcome_of(self, claim: JobClaim) -> FinishJob:
        finish = partial(FinishJob, *claim.lease)
        try:
            if workplace := claim.spec.workplace:
                async with self._context.start_lock(workplace.id):
                    await restore_folder(as_plugins_see(workplace))
            await (self._act(claim) if claim.job.plugin else self._clean_up(claim))
        except Exception as error:
            reason = masked(reason_for(error), *claim.connections)
            log.warning("A job failed", kind=claim.job.kind.value, task=claim.job.subject_id, reason=reason)
            return finish(
                reason, self._context.back_off, int(min(retry_after(error), LONGEST_WAIT_SECONDS) * SECOND)
            )
        return finish(None, self._context.back_off)

    async def _act(self, claim: JobClaim) -> None:
        job, task, workplace = claim.job, claim.task, claim.spec.workplace
        assert task, "deleting a task deletes its actions"
        action = self._context.plugins.actions.get(str(job.plugin))
        if action is None:
            raise Failed("No plugin on this server provides this action.")
        clients = AsyncExitStack()
        plugin_context = ActionContext(
            run_id=job.id,
            task_id=task.id,
            title=task.title,
            http_for=partial(_client_for, claim.connections, clients),
            item_id=claim.item_id,
            description=claim.description,
            url=task.url,
            result=claim.result,
            place=await plugin_workplace(self._context, workplace) if workplace else None,
            checkout=checkout_of(claim.spec),
        )
        async with clients, within_seconds(self._context.timing.prepare, Failed, "The action did not end"):
            opened = await action.plugin.run(action.parse_settings(job.settings), plugin_context)
        if isinstance(opened, PullRequest):
            await self._context.report(
                RecordPullRequest(task.id, str(opened.external_id), int(opened.number), str(opened.url))
            )

    async def _clean_up(self, claim: JobClaim) -> None:
        if workplace := claim.spec.workplace:
            executor = self._context.executor(workplace.executor).plugin
            async with (
                self._context.folder_lock(workplace.id),
                within_seconds(self._context.timing.prepare, Failed, "The clean-up did not end"),
            ):
                # Only copies: the database has the attachments themselves.
                await asyncio.to_thread(
                    shutil.rmtree, self._context.attachments_of(workplace.id), ignore_errors=True
                )
                await asyncio.to_thread(self._context.home_of(workplace.id).remove)
                await executor.clean_up(
                    await plugin_workplace(self._context, workplace), checkout_of(claim.spec)
                )


def _client_for(
    connections: Sequence[Connection], closing: AsyncExitStack, address: str
) -> httpx2.AsyncClient:
    wanted = httpx2.URL(address)
    for connection in connections:
        url = httpx2.URL(connection.url)
        if (url.scheme, url.netloc) == (wanted.scheme, wanted.netloc):
            client = Client(service_of(connection), secret_in(connection.secret_variable))
            closing.push_async_callback(client.aclose)
            return client
    raise Failed(f"This workspace has no connection to {wanted.scheme}://{wanted.netloc.decode()}. Add one.")
