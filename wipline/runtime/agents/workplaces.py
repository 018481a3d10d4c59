"""Asks an executor for a task's workplace, and records it."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

import structlog

from wipline import plugins
from wipline.domain.commands.turn_starts import RecordRefusedHost, RecordWorkplace, TurnClaim, UpdateWorkplace
from wipline.domain.core.refusals import Refusal
from wipline.domain.model.confinement import confinement_of, may_wrap
from wipline.domain.model.diffs import Diff
from wipline.domain.model.leases import LeaseKey
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.workplaces import DEFAULT_EXECUTOR, REFUSED_HOSTS, Confinement, Workplace
from wipline.runtime.agents.processes import inherited
from wipline.runtime.context import RunnerContext, checkout_of, reason_for
from wipline.runtime.diffs import read_diff
from wipline.runtime.loops import within_seconds
from wipline.runtime.presets.base import Preset
from wipline.runtime.sandbox.addresses import Address

log = structlog.get_logger()

DIFF_SECONDS = 60


class PreparedWorkplace:
    """The workplace of an agent that has been started."""

    def __init__(
        self,
        context: RunnerContext,
        lease: LeaseKey,
        executor: plugins.Executor[Any],
        made: plugins.Workplace,
        checkout: plugins.Checkout | None,
    ) -> None:
        self.made = self._recorded = made
        self._context = context
        self._lease = lease
        self._executor = executor
        self._checkout = checkout
        self._inodes = self._inodes_now()

    def was_removed(self) -> bool:
        """Whether the folder or its repository has been deleted or replaced since the agent started."""
        return self._inodes_now() != self._inodes

    async def diff(self) -> Diff | None:
        """Tells the executor that a turn has ended, and returns the diff.

        The turn's work is done and in its folder, so a failure here is only noted.
        """
        place, diff, problems = self.made, None, []
        try:
            async with within_seconds(DIFF_SECONDS, plugins.Failed, "It did not end"):
                place = await self._executor.end_turn(place, self._checkout)
        except Exception as error:
            problems.append(f"The last turn's work is only in the task's folder. {reason_for(error)}")
        try:
            async with within_seconds(DIFF_SECONDS, plugins.Failed, "It was not ready"):
                diff = await read_diff(self._executor, place)
        except Exception as error:
            log.warning("A diff could not be made", folder=str(place.folder), reason=reason_for(error))
            problems.append(f"The diff does not show the last turn. {reason_for(error)}")
        place = replace(place, notes=(*place.notes, *problems))
        if (place.base_commit, place.notes) != (self._recorded.base_commit, tuple(self._recorded.notes)):
            await self._context.report(UpdateWorkplace(*self._lease, place.base_commit, tuple(place.notes)))
            self._recorded = place
        return diff

    def _inodes_now(self) -> list[int]:
        found = []
        for path in (*self.made.way_in, *([self.made.folder / ".git"] if self.made.branch else [])):
            with suppress(OSError):
                found.append(path.lstat().st_ino)
        return found


def profile_of(claim: TurnClaim) -> AgentProfile:
    if claim.profile:
        return claim.profile
    if claim.session.agent_profile_id:
        raise plugins.Failed("The task's agent profile was deleted. Start the task with a new launch.")
    raise plugins.Failed("There is no agent profile. Give the step one, or the workspace a default.")


async def prepare(
    context: RunnerContext, lease: LeaseKey, claim: TurnClaim, preset: Preset
) -> PreparedWorkplace:
    return await _Preparation(context, lease, claim, preset).run()


class _Preparation:
    """One attempt to make a task's workplace, confine it and record it."""

    def __init__(self, context: RunnerContext, lease: LeaseKey, claim: TurnClaim, preset: Preset) -> None:
        self._context = context
        self._lease = lease
        self._claim = claim
        self._preset = preset
        self._profile = profile_of(claim)
        self._kind = claim.executor.kind if claim.executor else DEFAULT_EXECUTOR
        self._executor = context.executor(self._kind)
        self._refusals = _Refusals(context, lease)
        self._is_first = claim.spec.workplace is None
        self._was_confined = claim.spec.workplace is not None and claim.spec.workplace.was_confined

    async def run(self) -> PreparedWorkplace:
        context, task, executor = self._context, self._claim.task, self._executor.plugin
        expected = confinement_of(self._profile, may_wrap(self._claim.executor), self._was_confined)
        request = plugins.LaunchRequest(
            task_id=task.id,
            title=task.title,
            command=self._preset.whole_command(),
            environment=inherited(self._preset.variables),
            work_dir=context.work_dir,
            checkout=checkout_of(self._claim.spec),
            sandbox=await self._sandbox_for(expected),
        )
        made = await self._make(request)
        try:
            is_wrapped = tuple(made.command[: len(request.command)]) != tuple(request.command)
            confinement = confinement_of(self._profile, is_wrapped, self._was_confined)
            sandbox = request.sandbox if confinement is expected else await self._sandbox_for(confinement)
            if confinement is Confinement.SANDBOX:
                (attachments := context.attachments_of(task.id)).mkdir(parents=True, exist_ok=True)
                made = replace(made, read_paths=(*made.read_paths, attachments))
            made = replace(self._preset.adapt_workplace(made), sandbox=sandbox)
            await self._record(made, request.checkout, confinement)
        except BaseException:
            # The lease may have run out meanwhile, and no clean-up comes for what is not recorded.
            if self._is_first:
                await executor.abandon(made)
            raise
        return PreparedWorkplace(context, self._lease, executor, made, request.checkout)

    async def _sandbox_for(self, confinement: Confinement) -> plugins.Sandbox:
        context = self._context
        if confinement is not Confinement.SANDBOX:
            return await context.sandboxes.for_folder(confinement)
        home = context.home_of(self._claim.task.id)
        return await context.sandboxes.for_agent(
            self._profile, self._preset, home, context.url, self._refusals.record
        )

    async def _make(self, request: plugins.LaunchRequest) -> plugins.Workplace:
        context, executor = self._context, self._executor
        settings = self._claim.executor.settings if self._claim.executor else {}
        try:
            async with within_seconds(
                context.timing.prepare, plugins.Failed, "The agent's workplace was not ready"
            ):
                return await executor.plugin.prepare(executor.parse_settings(settings), request)
        except plugins.Failed as failure:
            if self._is_first:
                # No clean-up comes for a task that has no workplace.
                await asyncio.to_thread(context.home_of(request.task_id).remove)
            raise self._refusals.added_to(failure) from failure

    async def _record(
        self, made: plugins.Workplace, checkout: plugins.Checkout | None, confinement: Confinement
    ) -> None:
        task = self._claim.task
        record = Workplace(
            id=task.id,
            workspace_id=task.workspace_id,
            host_id=self._context.host_id,
            executor=self._kind,
            folder=str(made.folder),
            command=tuple(made.command),
            repository_id=checkout.repository_id if checkout else None,
            subfolder=made.subfolder or None,
            notes=tuple(made.notes),
            branch=made.branch,
            base_branch=self._claim.spec.base_branch,
            base_commit=made.base_commit,
            ref_commit=made.ref_commit,
            confinement=confinement,
            was_confined=self._was_confined or confinement is Confinement.SANDBOX,
            refused_hosts=tuple(self._refusals.hosts),
        )
        await self._context.report(RecordWorkplace(*self._lease, record))


class _Refusals:
    """Records the addresses that one agent's sandbox refuses, up to a limit, since each costs a commit."""

    def __init__(self, context: RunnerContext, lease: LeaseKey) -> None:
        self._context = context
        self._lease = lease
        self.hosts: list[str] = []

    async def record(self, address: Address) -> None:
        if str(address) not in self.hosts and len(self.hosts) < REFUSED_HOSTS:
            self.hosts.append(str(address))
            with suppress(Refusal):
                await self._context.report(RecordRefusedHost(*self._lease, str(address)))

    def added_to(self, failure: plugins.Failed) -> plugins.Failed:
        refused = f"The sandbox refused {', '.join(self.hosts[:5])}. " if self.hosts else ""
        return plugins.Failed(f"{refused}{failure}", retry_after=failure.retry_after)
