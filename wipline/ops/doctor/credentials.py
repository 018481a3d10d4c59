"""Checks the secrets that the owner has named, and has each watcher try its own on its service."""

import asyncio
import json
from collections.abc import Iterator

import httpx2

from wipline.domain.model.listeners import Listener
from wipline.domain.model.watches import Connection, Watch
from wipline.domain.model.workflows import Workflow
from wipline.domain.model.workplaces import Repository
from wipline.ops.doctor.database import SetUp
from wipline.ops.doctor.findings import Finding, Verdict
from wipline.plugins import Failed, PollContext
from wipline.plugins.http import Client
from wipline.plugins.registry import Plugins, implements
from wipline.runtime.secrets import masked, secret_in, service_of
from wipline.runtime.threads import PluginThreads, message_for

ASKED_AT_ONCE = 4
ASKING_SECONDS = 60


async def check_watches(set_up: SetUp, plugins: Plugins) -> list[Finding]:
    turns, threads = asyncio.Semaphore(ASKED_AT_ONCE), PluginThreads()

    async def check(watch: Watch) -> Finding:
        workflow = set_up.find(Workflow, watch.workflow_id)
        where = f" in {workflow.name}" if workflow else ""
        subject = set_up.label(f"watch {watch.kind} {watch.id}{where}", watch.workspace_id)
        if watch.paused:
            return Finding(Verdict.NOTE, subject, "It is paused, so it was not checked.")
        trial = _Trial(watch, set_up, plugins)
        async with turns:
            error = await threads.run(watch.id, "poll", ASKING_SECONDS, trial.run)
        if error:
            reason = masked(message_for(error), trial.connection, watch.webhook_secret_variable)
            advice = "" if isinstance(error, Failed) else " Check its settings and its plugin."
            return Finding(Verdict.FAILED, subject, reason + advice)
        verdict, text = trial.outcome()
        return Finding(verdict, subject, text)

    return list(await asyncio.gather(*map(check, set_up.all(Watch))))


class _Trial:
    """A poll as far as the service's first report, which goes nowhere."""

    def __init__(self, watch: Watch, set_up: SetUp, plugins: Plugins) -> None:
        self.connection = set_up.find(Connection, watch.connection_id)
        self._watch = watch
        self._kind = plugins.watchers.get(watch.kind)
        self._pull_request = set_up.pull_requests.get(watch.workflow_id)
        self._statuses: list[int] = []

    async def run(self) -> None:
        watch, kind = self._watch, self._kind
        if kind is None:
            raise Failed(f"No plugin provides {watch.kind}. Install it, or delete the watch.")
        settings = kind.parse_settings(watch.settings)
        secret_in(watch.webhook_secret_variable)
        if not (self.connection and implements(kind.plugin, "poll")):
            return
        async with Client(service_of(self.connection), secret_in(self.connection.secret_variable)) as http:
            http.event_hooks["response"].append(self._note)
            follows = self._pull_request and kind.plugin.follows_pull_requests
            context = PollContext(
                http=http,
                watch_id=watch.id,
                place=json.loads(watch.checkpoint_json or "null"),
                pull_requests=[str(self._pull_request)] if follows else [],
            )
            async for _ in kind.plugin.poll(settings, context):
                if self._statuses:
                    break

    async def _note(self, response: httpx2.Response) -> None:
        if not response.is_redirect:
            self._statuses.append(response.status_code)

    def outcome(self) -> tuple[Verdict, str]:
        if self.connection is None:
            variable = self._watch.webhook_secret_variable
            return Verdict.OK, f"{variable} is set." if variable else "It needs no connection."
        host, variable = httpx2.URL(self.connection.url).host, self.connection.secret_variable
        if not self._statuses:
            known = f"{variable} is set, but the" if variable else "The"
            return Verdict.NOTE, f"{known} watcher had nothing to ask {host}."
        if min(self._statuses) >= 400:
            # A watcher can take a refusal for an empty list.
            advice = "Check the connection's URL and secret."
            return Verdict.FAILED, f"{host} refused the request (HTTP {self._statuses[0]}). {advice}"
        return Verdict.OK, f"{host} answered a request with {variable or 'no secret'}."


def check_repositories(set_up: SetUp) -> Iterator[Finding]:
    for repository in set_up.all(Repository):
        if connection := set_up.find(Connection, repository.connection_id):
            subject = set_up.label(f"repository {repository.name}", repository.workspace_id)
            yield from _check_variable(subject, connection.secret_variable)


def check_listeners(set_up: SetUp, plugins: Plugins) -> Iterator[Finding]:
    for listener in set_up.all(Listener):
        subject = set_up.label(f"listener {listener.kind} {listener.id}", listener.workspace_id)
        if listener.paused:
            yield Finding(Verdict.NOTE, subject, "It is paused, so it was not checked.")
        elif listener.kind not in plugins.listeners:
            yield Finding(Verdict.FAILED, subject, "No plugin provides it. Install one, or delete it.")
        else:
            yield from _check_variable(subject, listener.secret_variable)


def _check_variable(subject: str, variable: str | None) -> Iterator[Finding]:
    """Trying such a secret would push or post something, so it only has to be there."""
    try:
        if secret_in(variable):
            yield Finding(Verdict.OK, subject, f"{variable} is set.")
    except Failed as failure:
        yield Finding(Verdict.FAILED, subject, str(failure))
