"""Asks an executor for a task's workplace, and records it."""

from dataclasses import dataclass, replace
from typing import Any

import structlog

from wipline import plugins
from wipline.domain.commands.turn_starts import RecordWorkplace, TurnClaim
from wipline.domain.model.leases import LeaseKey
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.workplaces import DEFAULT_EXECUTOR, Workplace
from wipline.runtime.agents.processes import inherited
from wipline.runtime.context import RunnerContext, checkout_of, reason_for
from wipline.runtime.loops import within_seconds
from wipline.runtime.presets.base import Preset

log = structlog.get_logger()

DIFF_SECONDS = 60


@dataclass(frozen=True)
class PreparedWorkplace:
    executor: plugins.Executor[Any]
    made: plugins.Workplace

    async def diff(self) -> str | None:
        try:
            async with within_seconds(DIFF_SECONDS, plugins.Failed, "The diff was not ready"):
                return await self.executor.diff(self.made)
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
    task = claim.task
    kind, settings = (
        (claim.executor.kind, claim.executor.settings) if claim.executor else (DEFAULT_EXECUTOR, {})
    )
    executor = context.executor(kind)
    request = plugins.LaunchRequest(
        task_id=task.id,
        title=task.title,
        command=preset.whole_command(),
        environment=inherited(preset.variables),
        work_dir=context.work_dir,
        checkout=checkout_of(claim.spec),
        sandbox=await context.sandboxes.for_folder(None),
    )
    async with within_seconds(context.timing.prepare, plugins.Failed, "The agent's workplace was not ready"):
        made = preset.adapt_workplace(
            await executor.plugin.prepare(executor.parse_settings(settings), request)
        )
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
    )
    await context.report(RecordWorkplace(*lease, record))
    return PreparedWorkplace(executor.plugin, replace(made, sandbox=request.sandbox))
