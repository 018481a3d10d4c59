"""Runs jobs: plugins' actions, diffs between turns, the clean-up of workplaces, and timers."""

import asyncio
import shutil
from contextlib import suppress
from functools import partial

import structlog

from wipline.domain.commands.action_reports import SendTaskBack
from wipline.domain.commands.jobs import ClaimJob, FinishJob, JobClaim, ReleaseJob
from wipline.domain.core.actors import SERVER
from wipline.domain.core.events import Notice, Topic
from wipline.domain.core.ids import SECOND, wall_clock
from wipline.domain.core.refusals import Refusal
from wipline.domain.model.jobs import JobKind
from wipline.domain.model.leases import LeaseKey
from wipline.domain.queries.due import due_jobs
from wipline.plugins import Failed, SendBack
from wipline.runtime.actions import ActionRunner
from wipline.runtime.context import RunnerContext, as_plugins_see, checkout_of, plugin_workplace
from wipline.runtime.loops import BackgroundTasks, Loop, seconds_until, stop, within_seconds
from wipline.runtime.presets import restore_folder
from wipline.runtime.threads import retry_after

log = structlog.get_logger()

AT_ONCE = 16
"""How many jobs run at once. Long actions do not count, since their steps' limits bound them."""
LONGEST_WAIT_SECONDS = 60 * 60


class JobRunner:
    def __init__(self, context: RunnerContext, *, runs_agents: bool) -> None:
        self._context = context
        self._host_id = context.host_id if runs_agents else None
        self._tasks = BackgroundTasks()
        self._is_draining = False
        self._running: dict[asyncio.Task[None], bool] = {}
        """The running jobs, each with whether it counts."""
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
        room = AT_ONCE - sum(self._running.values())
        due, later = await context.database.read(due_jobs, self._host_id, now, room)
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
                action = self._context.plugins.actions.get(str(claim.job.plugin))
                self._running[running] = not (action and action.plugin.is_long)
                running.add_done_callback(partial(self._on_done, claim.lease))

    def _on_done(self, lease: LeaseKey, running: asyncio.Task[None]) -> None:
        del self._running[running]
        self.loop.wake()
        if running.cancelled():
            self._tasks.start(self._release(lease))

    async def _release(self, lease: LeaseKey) -> None:
        with suppress(Refusal):
            await self._context.report(ReleaseJob(*lease))

    async def _run(self, claim: JobClaim) -> None:
        with self._context.leases.keep(claim.lease), suppress(Refusal):
            await self._context.report(await self._outcome_of(claim))

    async def _outcome_of(self, claim: JobClaim) -> FinishJob | SendTaskBack:
        finish, runner = partial(FinishJob, *claim.lease), ActionRunner(self._context, claim)
        try:
            if claim.job.kind is JobKind.REFRESH_DIFF:
                await runner.show_changes()
            else:
                await self._restore_folder(claim)
                await (runner.run() if claim.job.plugin else self._clean_up(claim))
        except Exception as error:
            if isinstance(error, SendBack) and claim.job.plugin:
                return SendTaskBack(*claim.lease, runner.without_secrets(str(error)))
            reason = runner.reason_for(error)
            log.warning("A job failed", kind=claim.job.kind.value, task=claim.job.subject_id, reason=reason)
            wait = int(min(retry_after(error), LONGEST_WAIT_SECONDS) * SECOND)
            return finish(reason, self._context.back_off, wait, isinstance(error, Failed) and error.is_final)
        return finish(None, self._context.back_off)

    async def _restore_folder(self, claim: JobClaim) -> None:
        if workplace := claim.spec.workplace:
            async with self._context.start_lock(workplace.id):
                await restore_folder(as_plugins_see(workplace))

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
