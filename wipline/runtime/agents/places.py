"""Asks an executor for a task's place, and records it."""

from dataclasses import dataclass
from typing import Any

import structlog

from wipline import plugins
from wipline.domain.sessions import leases
from wipline.domain.sessions.claims import Claim, NoteWorkplace
from wipline.domain.sessions.model import AgentProfile
from wipline.domain.workplaces.model import DEFAULT_EXECUTOR, Workplace
from wipline.runtime.agents.processes import inherited
from wipline.runtime.host import Host, checkout_of, reason_for
from wipline.runtime.loops import within_seconds
from wipline.runtime.presets.base import Preset

log = structlog.get_logger()

DIFF_SECONDS = 60


@dataclass(frozen=True)
class Place:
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


def profile_of(claim: Claim) -> AgentProfile:
    if claim.profile:
        return claim.profile
    if claim.session.agent_profile_id:
        raise plugins.Failed("The task's agent profile was deleted. Start the task with a new launch.")
    raise plugins.Failed("There is no agent profile. Give the step one, or the workspace a default.")


async def prepare(host: Host, hold: leases.Hold, claim: Claim, preset: Preset) -> Place:
    task = claim.task
    kind, settings = (
        (claim.executor.kind, claim.executor.settings) if claim.executor else (DEFAULT_EXECUTOR, {})
    )
    executor = host.executor(kind)
    request = plugins.LaunchRequest(
        task_id=task.id,
        title=task.title,
        command=preset.whole_command(),
        environment=inherited(preset.variables),
        work_dir=host.work_dir,
        checkout=checkout_of(claim.site),
    )
    async with within_seconds(host.timing.prepare, plugins.Failed, "The agent's place was not ready"):
        made = preset.placed(await executor.plugin.prepare(executor.parse_settings(settings), request))
    record = Workplace(
        id=task.id,
        workspace_id=task.workspace_id,
        host_id=host.id,
        executor=kind,
        folder=str(made.folder),
        command=tuple(made.command),
        repository_id=request.checkout.repository_id if request.checkout else None,
        branch=made.branch,
        base_branch=claim.site.base_branch,
        base_commit=made.base_commit,
    )
    await host.report(NoteWorkplace(*hold, record))
    return Place(executor.plugin, made)
