"""Runs jobs: plugins' actions, the clean-up of places, and timers."""

import asyncio
import shutil
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path

import httpx2
import structlog

from wipline.domain.access.model import SERVER
from wipline.domain.events import Notice, Topic
from wipline.domain.ids import SECOND, wall_clock
from wipline.domain.jobs.commands import ClaimJob, FinishJob, JobClaim, KeepJob, ReleaseJob, schedule
from wipline.domain.jobs.model import Job
from wipline.domain.refusals import Refusal
from wipline.domain.watches.model import Connection
from wipline.domain.watches.pull_requests import NotePullRequest
from wipline.plugins import ActionContext, Failed, PullRequest
from wipline.plugins.http import Client
from wipline.runtime.host import Host, as_the_plugin_made_it, checkout_of, reason_for
from wipline.runtime.loops import Errands, Loop, seconds_until, stop, within_seconds
from wipline.runtime.presets import restore_folder
from wipline.runtime.secrets import masked, secret_in, service_of
from wipline.runtime.threads import retry_after

log = structlog.get_logger()

AT_ONCE = 16
LONGEST_WAIT_SECONDS = 60 * 60


class JobRunner:
    def __init__(self, host: Host, *, has_places: bool) -> None:
        self._host = host
        self._host_id = host.id if has_places else None
        self._errands = Errands()
        self._is_draining = False
        self._running: set[asyncio.Task[None]] = set()
        self.loop = Loop(self._claim_due)

    def hear(self, notice: Notice) -> None:
        if Topic.JOBS in notice.topics:
            self.loop.wake()

    def begin_draining(self) -> None:
        self._is_draining = True

    async def drained(self) -> None:
        await self._errands.finished()

    async def close(self) -> None:
        self._is_draining = True
        await stop(*self._running)
        await self._errands.close()

    async def _claim_due(self) -> float | None:
        host, now = self._host, wall_clock()
        due, later = await host.database.read(schedule, self._host_id, now, AT_ONCE - len(self._running))
        if self._is_draining:
            return None
        claims = (self._claim(ClaimJob(job_id, now, host.lease)) for job_id in due)
        await asyncio.gather(*map(self._errands.start, claims))
        return 0 if due else seconds_until(later)

    async def _claim(self, command: ClaimJob) -> None:
        with suppress(Refusal):
            claim = await self._host.writer.run(SERVER, command)
            if claim and self._is_draining:
                await self._release(claim.job)
            elif claim:
                running = self._errands.start(self._see_through(claim))
                self._running.add(running)
                running.add_done_callback(partial(self._let_go, claim.job))

    def _let_go(self, job: Job, running: asyncio.Task[None]) -> None:
        self._running.remove(running)
        self.loop.wake()
        if running.cancelled():
            self._errands.start(self._release(job))

    async def _release(self, job: Job) -> None:
        with suppress(Refusal):
            await self._host.report(ReleaseJob(job.id, job.fence))

    async def _see_through(self, claim: JobClaim) -> None:
        job = claim.job
        work = asyncio.create_task(self._outcome_of(claim))
        try:
            with suppress(Refusal):
                if await self._keep_until_done(job, work):
                    await self._host.report(work.result())
        finally:
            await stop(work)

    async def _keep_until_done(self, job: Job, work: asyncio.Task[FinishJob]) -> bool:
        while not (await asyncio.wait([work], timeout=self._host.timing.lease / 3))[0]:
            if not await self._host.report(KeepJob(job.id, job.fence, self._host.lease)):
                return False
        return True

    async def _outcome_of(self, claim: JobClaim) -> FinishJob:
        finish = partial(FinishJob, claim.job.id, claim.job.fence)
        try:
            if place := claim.site.place:
                async with self._host.start_of(place.id):
                    restore_folder(Path(place.folder))
            await (self._act(claim) if claim.job.plugin else self._clean_up(claim))
        except Exception as error:
            reason = masked(reason_for(error), *claim.connections)
            log.warning("A job failed", kind=claim.job.kind.value, task=claim.job.subject_id, reason=reason)
            return finish(
                reason, self._host.back_off, int(min(retry_after(error), LONGEST_WAIT_SECONDS) * SECOND)
            )
        return finish(None, self._host.back_off)

    async def _act(self, claim: JobClaim) -> None:
        job, task, place = claim.job, claim.task, claim.site.place
        assert task, "deleting a task deletes its actions"
        action = self._host.plugins.actions.get(str(job.plugin))
        if action is None:
            raise Failed("No plugin on this server provides this action.")
        clients = AsyncExitStack()
        context = ActionContext(
            run_id=job.id,
            task_id=task.id,
            title=task.title,
            http_for=partial(_client_for, claim.connections, clients),
            item_id=claim.item_id,
            description=claim.description,
            url=task.url,
            result=claim.result,
            place=as_the_plugin_made_it(place) if place else None,
            checkout=checkout_of(claim.site),
        )
        async with clients, within_seconds(self._host.timing.prepare, Failed, "The action did not end"):
            opened = await action.plugin.run(action.parse_settings(job.settings), context)
        if isinstance(opened, PullRequest):
            await self._host.report(
                NotePullRequest(task.id, str(opened.external_id), int(opened.number), str(opened.url))
            )

    async def _clean_up(self, claim: JobClaim) -> None:
        if place := claim.site.place:
            executor = self._host.executor(place.executor).plugin
            async with (
                self._host.place_of(place.id),
                within_seconds(self._host.timing.prepare, Failed, "The clean-up did not end"),
            ):
                # Only copies: the database has the attachments themselves.
                await asyncio.to_thread(
                    shutil.rmtree, self._host.attachments_of(place.id), ignore_errors=True
                )
                await executor.clean_up(as_the_plugin_made_it(place), checkout_of(claim.site))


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
