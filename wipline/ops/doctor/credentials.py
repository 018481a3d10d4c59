"""Checks the secrets that the owner has named, and has each watcher try its own on its service."""

import asyncio
import json
import time
from collections.abc import Iterator

import httpx2

from wipline.domain.core.workspaces import Workspace
from wipline.domain.model.listeners import Listener
from wipline.domain.model.watches import Connection, Watch
from wipline.domain.model.workflows import Workflow
from wipline.domain.model.workplaces import Repository
from wipline.ops.doctor.database import Configuration
from wipline.ops.doctor.results import CheckResult, Verdict
from wipline.plugins import Failed, PollContext
from wipline.plugins.http import Client
from wipline.plugins.registry import Plugins, implements
from wipline.runtime.secrets import check_webhook_secret, masked, secret_in, service_of
from wipline.runtime.threads import PluginThreads, message_for
from wipline.runtime.watches.notes import Notes

POLLS_AT_ONCE = 4
POLL_SECONDS = 60
REPORTS_READ = 100
READING_SECONDS = 10


async def check_watches(config: Configuration, plugins: Plugins) -> list[CheckResult]:
    """Tries each watch's settings and secret against its source, and creates no task."""
    semaphore, threads = asyncio.Semaphore(POLLS_AT_ONCE), PluginThreads()

    async def check(watch: Watch) -> CheckResult:
        workflow = config.find(Workflow, watch.workflow_id)
        where = f" in {workflow.name}" if workflow else ""
        subject = config.label(f"watch {watch.name} {watch.id}{where}", watch.workspace_id)
        if watch.paused:
            return CheckResult(Verdict.NOTE, subject, "It is paused, so it was not checked.")
        poll = _TestPoll(watch, config, plugins)
        async with semaphore:
            error = await threads.run(watch.id, "poll", POLL_SECONDS, poll.run)
        if error:
            reason = masked(message_for(error), poll.connection, watch.webhook_secret_variable)
            advice = "" if isinstance(error, Failed) else " Check its settings and its plugin."
            return CheckResult(Verdict.FAILED, subject, reason + advice)
        verdict, text = poll.outcome()
        return CheckResult(verdict, subject, text)

    return list(await asyncio.gather(*map(check, config.all(Watch))))


class _TestPoll:
    """The start of a poll, long enough to meet what the secret may not see. Its reports are thrown away."""

    def __init__(self, watch: Watch, config: Configuration, plugins: Plugins) -> None:
        self.connection = config.find(Connection, watch.connection_id)
        self._watch = watch
        self._kind = plugins.watchers.get(watch.kind)
        self._pull_request = config.pull_requests.get(watch.workflow_id)
        self._statuses: list[int] = []
        self._notes = Notes(watch, self.connection)
        self._is_restored = any(
            each.paused for each in config.all(Workspace) if each.id == watch.workspace_id
        )

    async def run(self) -> None:
        watch, kind = self._watch, self._kind
        if kind is None:
            raise Failed(f"No plugin provides {watch.kind}. Install it, or delete the watch.")
        settings = kind.parse_settings(watch.settings)
        check_webhook_secret(kind.plugin, watch.webhook_secret_variable)
        if not (self.connection and implements(kind.plugin, "poll")):
            return
        secret = secret_in(self.connection.secret_variable)
        if self._is_restored:
            return
        async with Client(service_of(self.connection), secret) as http:
            http.event_hooks["response"].append(self._record_status)
            follows = self._pull_request and kind.plugin.follows_pull_requests
            context = PollContext(
                http=http,
                watch_id=watch.id,
                place=json.loads(watch.checkpoint_json or "null"),
                pull_requests=[str(self._pull_request)] if follows else [],
                note=self._notes.add,
            )
            count, end = 0, time.monotonic() + READING_SECONDS
            async for report in kind.plugin.poll(settings, context):
                self._notes.look_at(report)
                count += 1
                if self._statuses and (count >= REPORTS_READ or time.monotonic() > end):
                    break

    async def _record_status(self, response: httpx2.Response) -> None:
        if not response.is_redirect:
            self._statuses.append(response.status_code)

    def outcome(self) -> tuple[Verdict, str]:
        if self.connection is None:
            variable = self._watch.webhook_secret_variable
            return Verdict.OK, f"{variable} is set." if variable else "It needs no connection."
        host, variable = httpx2.URL(self.connection.url).host, self.connection.secret_variable
        if self._is_restored:
            return Verdict.NOTE, f"Its workspace is paused, so {host} was not asked."
        if not self._statuses:
            known = f"{variable} is set, but the" if variable else "The"
            return Verdict.NOTE, f"{known} watcher had nothing to ask {host}."
        if min(self._statuses) >= 400:
            # A watcher can take a refusal for an empty list.
            advice = "Check the connection's URL and secret."
            return Verdict.FAILED, f"{host} refused the request (HTTP {self._statuses[0]}). {advice}"
        answered, notes = f"{host} answered a request with {variable or 'no secret'}.", self._notes.all()
        return Verdict.NOTE if notes else Verdict.OK, " ".join([answered, *notes])


def check_repositories(config: Configuration) -> Iterator[CheckResult]:
    """Checks that the secret of each repository's connection is set."""
    for repository in config.all(Repository):
        if connection := config.find(Connection, repository.connection_id):
            subject = config.label(f"repository {repository.name}", repository.workspace_id)
            yield from _check_variable(subject, connection.secret_variable)


def check_listeners(config: Configuration, plugins: Plugins) -> Iterator[CheckResult]:
    """Checks that each listener has its plugin and its secret."""
    for listener in config.all(Listener):
        subject = config.label(f"listener {listener.kind} {listener.id}", listener.workspace_id)
        if listener.paused:
            yield CheckResult(Verdict.NOTE, subject, "It is paused, so it was not checked.")
        elif listener.kind not in plugins.listeners:
            yield CheckResult(Verdict.FAILED, subject, "No plugin provides it. Install one, or delete it.")
        else:
            yield from _check_variable(subject, listener.secret_variable)


def _check_variable(subject: str, variable: str | None) -> Iterator[CheckResult]:
    """Checks only that a secret is set, since trying it would push or post something."""
    try:
        if secret_in(variable):
            yield CheckResult(Verdict.OK, subject, f"{variable} is set.")
    except Failed as failure:
        yield CheckResult(Verdict.FAILED, subject, str(failure))
