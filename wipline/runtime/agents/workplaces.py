"""Asks an executor for a task's workplace, and records it."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import structlog

from wipline import plugins
from wipline.domain.commands.turn_starts import RecordRefusedHost, RecordWorkplace, TurnClaim
from wipline.domain.core.refusals import Refusal
from wipline.domain.model.confinement import confinement_of, may_wrap
from wipline.domain.model.leases import LeaseKey
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.workplaces import DEFAULT_EXECUTOR, REFUSED_HOSTS, Confinement, Workplace
from wipline.runtime.agents.processes import inherited
from wipline.runtime.context import RunnerContext, checkout_of, reason_for
from wipline.runtime.loops import within_seconds
from wipline.runtime.presets.base import Preset
from wipline.runtime.sandbox.addresses import Address

log = structlog.get_logger()

DIFF_SECONDS = 60


@dataclass(frozen=True)
class PreparedWorkplace:
    executor: plugins.Executor[Any]
    made: plugins.Workplace
    checkout: plugins.Checkout | None

    async def diff(self) -> str | None:
        """Tells the executor that a turn has ended, and returns the diff."""
        place = self.made
        try:
            async with within_seconds(DIFF_SECONDS, plugins.Failed, "The turn's work was not saved"):
                place = await self.executor.end_turn(place, self.checkout)
        except Exception as error:
            log.warning(
                "A turn's work stays in its folder", folder=str(place.folder), reason=reason_for(error)
            )
        try:
            async with within_seconds(DIFF_SECONDS, plugins.Failed, "The diff was not ready"):
                return await self.executor.diff(place)
        except Exception as error:
            # The turn's work is done and in its folder, so this is no reason to fail it.
            log.warning("A diff could not be made", folder=str(self.made.folder), reason=reason_for(error))
            return None


def profile_of(claim: TurnClaim) -> AgentProfile:
    if claim.profile:
        return claim.profile
    if claim.session.agent_profile_id:
        raise plugins.Failed("The task's agent profile was deleted. Start the task with a new launch.")
    raise plugins.Failed("There is no agent profile. Give the step one, or the workspace a default.")


async def prepare(
    context: RunnerContext, lease: LeaseKey, claim: TurnClaim, preset: Preset
) -> PreparedWorkplace:
    task, profile = claim.task, profile_of(claim)
    kind, settings = (
        (claim.executor.kind, claim.executor.settings) if claim.executor else (DEFAULT_EXECUTOR, {})
    )
    executor = context.executor(kind)
    refusals = _Refusals(context, lease)

    async def sandbox_for(confinement: Confinement) -> plugins.Sandbox:
        if confinement is not Confinement.SANDBOX:
            return await context.sandboxes.for_folder(confinement)
        home = context.home_of(task.id)
        return await context.sandboxes.for_agent(profile, preset, home, context.url, refusals.record)

    was_confined = claim.spec.workplace is not None and claim.spec.workplace.was_confined
    expected = confinement_of(profile, may_wrap(claim.executor), was_confined)
    request = plugins.LaunchRequest(
        task_id=task.id,
        title=task.title,
        command=preset.whole_command(),
        environment=inherited(preset.variables),
        work_dir=context.work_dir,
        checkout=checkout_of(claim.spec),
        sandbox=await sandbox_for(expected),
    )
    try:
        async with within_seconds(
            context.timing.prepare, plugins.Failed, "The agent's workplace was not ready"
        ):
            made = await executor.plugin.prepare(executor.parse_settings(settings), request)
    except plugins.Failed as failure:
        if claim.spec.workplace is None:
            # No clean-up comes for a task that has no workplace.
            await asyncio.to_thread(context.home_of(task.id).remove)
        raise refusals.added_to(failure) from failure
    is_wrapped = tuple(made.command[: len(request.command)]) != tuple(request.command)
    confinement = confinement_of(profile, is_wrapped, was_confined)
    sandbox = request.sandbox if confinement is expected else await sandbox_for(confinement)
    if confinement is Confinement.SANDBOX:
        (attachments := context.attachments_of(task.id)).mkdir(parents=True, exist_ok=True)
        made = replace(made, read_paths=(*made.read_paths, attachments))
    made = replace(preset.adapt_workplace(made), sandbox=sandbox)
    record = Workplace(
        id=task.id,
        workspace_id=task.workspace_id,
        host_id=context.host_id,
        executor=kind,
        folder=str(made.folder),
        command=tuple(made.command),
        repository_id=request.checkout.repository_id if request.checkout else None,
        branch=made.branch,
        base_branch=claim.spec.base_branch,
        base_commit=made.base_commit,
        confinement=confinement,
        was_confined=was_confined or confinement is Confinement.SANDBOX,
        refused_hosts=tuple(refusals.hosts),
    )
    await context.report(RecordWorkplace(*lease, record))
    return PreparedWorkplace(executor.plugin, made, request.checkout)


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
