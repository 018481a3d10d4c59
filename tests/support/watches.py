"""Watches through the GraphQL API, and a watcher whose reports the test chooses."""

import asyncio
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from types import SimpleNamespace

from httpx2 import Response

from support.board import Thing
from wipline.plugins import Watcher, WorkItem, hookimpl, testing

WATCH = """id kind stepId settings intervalSeconds connectionId maxInflight trustedAuthors trustAll notes
lastPolledAt lastError nextPollAt failures paused webhookPath lastCounts { seen created heldBack invalid }"""
CONNECTION = "id name url secretVariable"
AN_HOUR = 3600


class Plugin:
    def __init__(self, *watchers, executors=()):
        self._watchers, self._executors = watchers, executors

    @hookimpl
    def wipline_watchers(self):
        return self._watchers

    @hookimpl
    def wipline_executors(self):
        return self._executors


@dataclass
class SourceSettings:
    team: str = "any"


class Source(Watcher[SourceSettings]):
    """Yields its `reports`. An exception among them is raised, and a function is awaited with the context."""

    settings_type = SourceSettings

    def __init__(self, *reports, kind="source"):
        self.kind = kind
        self.reports = list(reports)
        self.contexts = []
        self._polls = asyncio.Queue()
        self._loop = asyncio.get_running_loop()

    async def poll(self, settings, context):
        reports, self.settings = list(self.reports), settings
        self.contexts.append(context)
        self._loop.call_soon_threadsafe(self._polls.put_nowait, context)
        for report in reports:
            if isinstance(report, BaseException):
                raise report
            if callable(report):
                await report(context)
            else:
                yield report

    async def polls_begun(self, count=1):
        for _ in range(count):
            await asyncio.wait_for(self._polls.get(), 30)


class Latch:
    """Among a source's reports, it blocks the poll's thread until the `with` block ends."""

    def __init__(self):
        self._open = threading.Event()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._open.set()

    async def __call__(self, context):
        self._open.wait()


def noting(*texts):
    """Among a source's reports, it leaves these notes."""

    async def note(context):
        for text in texts:
            context.note(text)

    return note


def item(name, **fields):
    return WorkItem(**{"external_id": name, "title": name, "trusted": True, **fields})


async def create_watch(board, into=None, kind="source", **fields):
    input = {"workflowId": board.workflow_id, "stepId": into, "kind": kind}
    input |= {"settings": {}, "intervalSeconds": AN_HOUR, **fields}
    return Thing((await board.client.mutate("watchCreate", f"watch {{ {WATCH} }}", input=input))["watch"])


async def update_watch(board, watch, **changes):
    payload = await board.client.mutate("watchUpdate", f"watch {{ {WATCH} }}", id=watch, input=changes)
    return Thing(payload["watch"])


async def poll(board, watch):
    return Thing((await board.client.mutate("watchPoll", f"watch {{ {WATCH} }}", id=watch))["watch"])


async def polled_watch(board, into=None, **fields):
    """A new watch with no poll under way."""
    return await poll(board, await create_watch(board, into, **fields))


async def listed(board, what, selection="id"):
    document = f"query($id: ID!) {{ workspace(id: $id) {{ {what} {{ {selection} }} }} }}"
    return list(map(Thing, (await board.client.query(document, id=board.id))["workspace"][what]))


async def until_error(board, watch):
    async def last_error():
        answer = await board.client.query("query($id: ID!) { watch(id: $id) { lastError } }", id=watch)
        return answer["watch"]["lastError"]

    return await board.until(last_error)


async def seconds_between_polls(board, watch):
    document = "query($id: ID!) { watch(id: $id) { lastPolledAt nextPollAt } }"
    last, coming = map(
        datetime.fromisoformat, (await board.client.query(document, id=watch))["watch"].values()
    )
    return round((coming - last).total_seconds(), -1)


async def connect(board, url, secret_variable=None):
    input = {"workspaceId": board.id, "name": "Service", "url": url, "secretVariable": secret_variable}
    payload = await board.client.mutate("connectionCreate", f"connection {{ {CONNECTION} }}", input=input)
    return Thing(payload["connection"])


def titles(tasks):
    return [task.title for task in tasks]


@contextmanager
def recording_service(answer=lambda path: {}, redirect_to=None):
    """Answers a GET with JSON or a redirect. It has a `url`, and `requests` as (path, authorization)."""
    service = SimpleNamespace(requests=[])

    def handle(request):
        path = request.url.raw_path.decode()
        service.requests.append((path, request.headers.get("authorization")))
        if redirect_to:
            return Response(302, headers={"location": redirect_to})
        return Response(200, json=answer(path))

    with testing.local_service(handle) as service.url:
        yield service
