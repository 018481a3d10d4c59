"""Runs one try of a plugin's action, and answers what the action asks of the server."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from functools import partial

import httpx2
import structlog

from wipline import plugins
from wipline.domain.commands.action_reports import RecordMerge, ShowChanges, ShowCheck, ShowWait
from wipline.domain.commands.jobs import JobClaim
from wipline.domain.commands.pull_requests import RecordPullRequest
from wipline.domain.model.checks import Check, CheckState
from wipline.domain.model.confinement import confinement_of, may_wrap
from wipline.domain.model.watches import Connection
from wipline.domain.model.workplaces import DEFAULT_EXECUTOR, Confinement
from wipline.domain.queries.running_actions import tasks_ahead
from wipline.plugins.http import Client
from wipline.runtime.agents.orphans import mark_of
from wipline.runtime.agents.processes import MARK_VARIABLE, inherited, secrets_to_mask
from wipline.runtime.agents.workplaces import DIFF_SECONDS
from wipline.runtime.context import RunnerContext, checkout_of, plugin_workplace, reason_for
from wipline.runtime.diffs import read_diff
from wipline.runtime.loops import within_seconds
from wipline.runtime.presets import preset_for
from wipline.runtime.secrets import masked, secret_in, service_of

log = structlog.get_logger()


class ActionRunner(plugins.Runner):
    def __init__(self, context: RunnerContext, claim: JobClaim) -> None:
        self._context = context
        self._claim = claim
        self._variables = inherited(claim.profile.environment if claim.profile else ())

    async def run(self) -> None:
        context, claim, task = self._context, self._claim, self._claim.task
        assert task, "deleting a task deletes its actions"
        action = context.plugins.actions.get(str(claim.job.plugin))
        if action is None:
            raise plugins.Failed("No plugin on this server provides this action.")
        async with AsyncExitStack() as stack:
            plugin_context = plugins.ActionContext(
                run_id=claim.job.id,
                task_id=task.id,
                title=task.title,
                http_for=partial(_client_for, claim.connections, stack),
                item_id=claim.item_id,
                description=claim.description,
                url=task.url,
                result=claim.result,
                place=await plugin_workplace(context, claim.spec.workplace) if claim.spec.workplace else None,
                checkout=checkout_of(claim.spec),
                version=task.version,
                runner=self,
            )
            if not action.plugin.is_long:
                await stack.enter_async_context(
                    within_seconds(context.timing.prepare, plugins.Failed, "The action did not end")
                )
            made = await action.plugin.run(action.parse_settings(claim.job.settings), plugin_context)
        if isinstance(made, plugins.PullRequest):
            await context.report(
                RecordPullRequest(task.id, str(made.external_id), int(made.number), str(made.url))
            )
        elif isinstance(made, plugins.Merged):
            await context.report(RecordMerge(task.id, str(made.commit)))

    async def show_check(self, state: str, version: str, output: str) -> None:
        check = Check(CheckState(state), str(version))
        await self._context.report(ShowCheck(*self._claim.lease, check, self.without_secrets(output)))

    async def show_wait(self, text: str | None) -> None:
        await self._context.report(ShowWait(*self._claim.lease, text and self.without_secrets(text)))

    async def show_changes(self) -> None:
        """Makes the diff again. The last one stays if that fails, since the action's work is done."""
        context, claim = self._context, self._claim
        if not (claim.task and (workplace := claim.spec.workplace)):
            return
        diff, conflicts = None, claim.task.conflicts or ()
        try:
            async with within_seconds(DIFF_SECONDS, plugins.Failed, "It was not ready"):
                executor = context.executor(workplace.executor).plugin
                place = await plugin_workplace(context, workplace)
                diff = await read_diff(executor, place)
                if diff and (checkout := checkout_of(claim.spec)):
                    conflicts = tuple(await executor.conflicts(place, checkout))
        except Exception as error:
            log.warning("A diff could not be made", folder=workplace.folder, reason=self.reason_for(error))
        await context.report(ShowChanges(*claim.lease, claim.task.version, diff, conflicts))

    async def tasks_ahead(self) -> Sequence[str]:
        return await self._context.read(tasks_ahead, self._claim.job)

    async def agent_environment(self) -> plugins.AgentEnvironment:
        context, claim = self._context, self._claim
        profile, workplace, executor = claim.profile, claim.spec.workplace, claim.executor
        if not (profile and workplace):
            raise plugins.Failed(
                "The task has no agent to run a command as, or its profile was deleted. Start the task.",
                is_final=True,
            )
        is_wrapped = may_wrap(executor) and (
            workplace.executor == DEFAULT_EXECUTOR or workplace.confinement is Confinement.WRAPPER
        )
        confinement = confinement_of(profile, is_wrapped, workplace.was_confined)
        if confinement is Confinement.SANDBOX:
            home = context.home_of(workplace.id)
            sandbox: plugins.Sandbox = await context.sandboxes.for_agent(profile, preset_for(profile), home)
        else:
            sandbox = await context.sandboxes.for_folder(confinement)
        provided = context.executor(executor.kind if executor else DEFAULT_EXECUTOR)
        return plugins.AgentEnvironment(
            sandbox=sandbox,
            # By the mark, a runner ends what is left of the command if this server dies.
            variables=self._variables | {MARK_VARIABLE: mark_of(context, claim.lease)},
            executor_settings=provided.parse_settings(executor.settings if executor else {}),
        )

    def reason_for(self, error: Exception) -> str:
        return self.without_secrets(reason_for(error))

    def without_secrets(self, text: str) -> str:
        """Masks the secrets of the workspace's connections, and those among the agent's variables."""
        for secret in secrets_to_mask(self._variables):
            text = text.replace(secret, "***")
        return masked(text, *self._claim.connections)


def _client_for(
    connections: Sequence[Connection], closing: AsyncExitStack, address: str
) -> httpx2.AsyncClient:
    wanted = httpx2.URL(address)
    for connection in connections:
        url = httpx2.URL(connection.url)
        if (url.scheme, url.netloc) == (wanted.scheme, wanted.netloc):
            client = Client(service_of(connection), secret_in(connection.secret_variable))
            closing.push_async_exit(client)
            return client
    raise plugins.Failed(
        f"This workspace has no connection to {wanted.scheme}://{wanted.netloc.decode()}. Add one."
    )
