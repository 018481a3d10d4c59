"""Runs a watcher against a real board that is thrown away afterwards. Only tests import this."""

import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import asdict, dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import httpx2

from wipline.domain.commands.connections import CreateConnection
from wipline.domain.commands.moves import MoveTask
from wipline.domain.commands.watches import CreateWatch
from wipline.domain.commands.workflows import CreateWorkflow
from wipline.domain.commands.workspaces import CreateWorkspace
from wipline.domain.core.actors import OWNER, new_secret
from wipline.domain.core.rows import fetch_by_id, fetch_where
from wipline.domain.core.texts import LongText
from wipline.domain.model.step_settings import StepPlan
from wipline.domain.model.tasks import Task as TaskRow
from wipline.domain.model.watches import SignIn, Watch
from wipline.domain.model.workflows import Step
from wipline.plugins import Service, Watcher, hookimpl
from wipline.plugins.registry import Plugins, implements
from wipline.runtime.installation import Installation, open_installation
from wipline.runtime.timing import Timing

SECRET = "the-test-secret"
"""The secret that the connection and the webhook of a test board sign with, unless it is given another."""

_VARIABLE = "WIPLINE_PLUGIN_TEST_SECRET"

Handler = Callable[[httpx2.Request], httpx2.Response]


class PollFailed(AssertionError):
    """Raised by `Board.poll` when the poll fails. The message is what the watch's `lastError` would show."""


@dataclass(frozen=True)
class Task:
    """A task of the test board, as it was when it was read."""

    id: str
    external_id: str | None
    title: str
    description: str
    url: str | None
    needs_approval: bool
    is_queued: bool
    is_completed: bool
    is_archived: bool


class Board:
    """A test board: one watch, on a workflow of two steps that starts no agent."""

    def __init__(self, installation: Installation, watch: Watch, done: Step) -> None:
        self._installation = installation
        self._watch = watch
        self._done = done
        self.notes: list[str] = []
        """The watch's notes after the last poll."""

    async def poll(self) -> list[Task]:
        """Polls once, and returns all the board's tasks."""
        watch = await self._installation.scheduler.poll_now(OWNER, self._watch.id)
        self.notes = list(watch.notes)
        if watch.last_error:
            raise PollFailed(watch.last_error)
        return await self.tasks()

    async def deliver(self, body: bytes, headers: dict[str, str]) -> int:
        """Posts a webhook, and returns the status that its sender would get."""
        lowered = {name.lower(): value for name, value in headers.items()}
        return (await self._installation.receiver.receive(self._watch.id, lowered, body)).status

    async def tasks(self) -> list[Task]:
        """Returns all the board's tasks, archived ones too, oldest first."""
        read = self._installation.database.read
        rows = await read(fetch_where, TaskRow, "workflow_id", [self._watch.workflow_id])
        texts = await read(fetch_by_id, LongText, [row.long_description_id or "" for row in rows])
        return [
            Task(
                id=row.id,
                external_id=row.external_id,
                title=row.title,
                description=text.text if text else row.short_description,
                url=row.url,
                needs_approval=row.needs_approval,
                is_queued=row.queued_at is not None,
                is_completed=row.completed_at is not None,
                is_archived=row.archived_at is not None,
            )
            for row, text in zip(rows, texts, strict=True)
        ]

    async def complete(self, task: Task) -> None:
        """Moves a task to the last step, which completes it."""
        await self._installation.writer.run(OWNER, MoveTask(task.id, self._done.id))


@asynccontextmanager
async def board_for(
    watcher: Watcher[Any],
    settings: dict[str, Any] | None = None,
    *,
    source: Handler | None = None,
    secret: str = SECRET,
    limit: int = 0,
) -> AsyncIterator[Board]:
    """Yields a temporary board with one watch of this watcher.

    `source` answers the watcher's requests, over real HTTP. Nothing is polled until `poll` is called.
    """
    plugins = Plugins([SimpleNamespace(wipline_watchers=hookimpl(lambda: [watcher]))], installed=False)
    if problem := plugins.load_results[0].problem:
        raise AssertionError(f"The watcher did not load. {problem}")
    with (
        TemporaryDirectory(prefix="wipline-test-") as folder,
        local_service(source or (lambda _: httpx2.Response(404))) as url,
        patch.dict(os.environ, {_VARIABLE: secret}),
    ):
        database, timing = f"sqlite:///{folder}/board.db", Timing(http_waits=(0, 0))
        async with open_installation(
            database, new_secret(), Path(folder, "work"), plugins, timing
        ) as installation:
            yield await _set_up(installation, watcher, settings or {}, url, limit)


async def _set_up(
    installation: Installation, watcher: Watcher[Any], settings: dict[str, Any], url: str, limit: int
) -> Board:
    writer = installation.writer
    workspace = await writer.run(OWNER, CreateWorkspace.named("Test"))
    plans = [StepPlan("Work", wip_limit=limit), StepPlan("Done", completes_task=True)]
    workflow = await writer.run(OWNER, CreateWorkflow(workspace.id, "Test", plans))
    work, done = await installation.database.read(fetch_where, Step, "workflow_id", [workflow.id])
    service = replace(watcher.default_service or Service(url=url), url=url, secret_variable=_VARIABLE)
    fields = asdict(service) | {"sign_in": SignIn(service.sign_in)}
    connection = await writer.run(OWNER, CreateConnection(workspace.id, "Source", **fields))
    create = CreateWatch(
        workflow.id,
        watcher.kind,
        settings,
        step_id=work.id,
        connection_id=connection.id,
        webhook_secret_variable=_VARIABLE if implements(watcher, "receive") else None,
    )
    return Board(installation, await writer.run(OWNER, create), done)


@contextmanager
def local_service(handler: Handler) -> Iterator[str]:
    """Serves `handler` on this machine, and yields its address."""

    class Adapter(BaseHTTPRequestHandler):
        def answer(self) -> None:
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            request = httpx2.Request(
                self.command, f"{url}{self.path}", headers=self.headers.items(), content=body
            )
            response = handler(request)
            self.send_response(response.status_code)
            for name, value in response.headers.multi_items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(response.content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

        def log_message(self, format: str, *arguments: Any) -> None:
            """Keep requests out of the test's output."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Adapter) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield url
        finally:
            server.shutdown()
