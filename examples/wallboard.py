"""A live board in the terminal. It queries once, and from then on only follows events.

The token is WIPLINE_TOKEN, or else the owner's token in the data folder. A viewer's is enough.
"""

import argparse
import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import Any

import httpx2
import platformdirs
from websockets import ConnectionClosed, Subprotocol, WebSocketException, connect

Json = dict[str, Any]

ROWS_PER_AREA = 10
CLEAR_SCREEN = "\x1b[H\x1b[2J"
TOKEN_REFUSED = 4403

STEP = "id workflowId name position wipLimit"
TASK = "id title workflowStepId wipAdmitted queuedForStepId orderKey waitReason archivedAt"
SNAPSHOT = f"""query($id: ID!, $after: String) {{ workspace(id: $id) {{
  cursor
  workflows {{ id name steps {{ {STEP} }} }}
  tasks(first: 1000, after: $after) {{
    nodes {{ {TASK} sessions {{ state }} }}
    pageInfo {{ hasNextPage endCursor }}
  }}
}} }}"""
EVENTS = f"""subscription($id: ID!, $after: Cursor) {{ events(workspaceId: $id, after: $after) {{
  cursor kind
  ... on WorkflowEvent {{ deleted workflow {{ id name }} }}
  ... on StepEvent {{ deleted step {{ {STEP} }} }}
  ... on TaskEvent {{ task {{ {TASK} }} }}
  ... on SessionEvent {{ session {{ taskId state }} }}
}} }}"""


class Failed(Exception):
    """An error that ends the program, because trying again would not help."""


class Board:
    def __init__(self, pages: list[Json]) -> None:
        # The first page's cursor, so that what changed while the others were read is replayed.
        self.cursor: str = pages[0]["cursor"]
        self.status = "Connecting"
        self.workflows = {workflow["id"]: workflow for workflow in pages[0]["workflows"]}
        self.steps = {step["id"]: step for workflow in self.workflows.values() for step in workflow["steps"]}
        self.tasks = {task["id"]: task for page in pages for task in page["tasks"]["nodes"]}
        self.agents = {id: each["state"] for id, task in self.tasks.items() for each in task["sessions"]}

    def apply(self, event: Json) -> None:
        self.cursor = event["cursor"]
        match event:
            case {"workflow": workflow}:
                keep(self.workflows, workflow, unless=event["deleted"])
            case {"step": step}:
                keep(self.steps, step, unless=event["deleted"])
            case {"task": task}:
                keep(self.tasks, task, unless=event["kind"] == "TASK_DELETED" or task["archivedAt"])
            case {"session": session}:
                self.agents[session["taskId"]] = session["state"]

    def lines(self) -> list[str]:
        lines = []
        tasks = sorted(self.tasks.values(), key=itemgetter("orderKey"))
        for workflow in self.workflows.values():
            lines.append(workflow["name"])
            for step in sorted(self.steps.values(), key=itemgetter("position")):
                if step["workflowId"] == workflow["id"]:
                    lines += self._lines_of(step, tasks)
        return [*lines, f"[{self.status}]"]

    def _lines_of(self, step: Json, tasks: list[Json]) -> list[str]:
        admitted = [t for t in tasks if t["workflowStepId"] == step["id"] and not t["queuedForStepId"]]
        queued = [t for t in tasks if t["queuedForStepId"] == step["id"]]
        # A step's own queue is served before the tasks that wait in its feeder.
        queued.sort(key=lambda task: task["workflowStepId"] != step["id"])
        # A task that is parked in a limited feeder takes one of its slots.
        load = sum(t["wipAdmitted"] for t in tasks if t["workflowStepId"] == step["id"])
        limit = f"/{step['wipLimit']}" if step["wipLimit"] else ""
        return [
            f"  {step['name']} {load}{limit}" + (f", {len(queued)} queued" if queued else ""),
            *first_rows([f"    * {task['title']}{self._note_on(task)}" for task in admitted]),
            # Not numbered: some are passed over, and a feeder's cards go between. `queuePlace` has the turn.
            *first_rows([f"    - {task['title']}{self._note_on(task)}" for task in queued]),
        ]

    def _note_on(self, task: Json) -> str:
        if task["waitReason"] not in (None, "STEP_FULL"):
            return f" ({task['waitReason'].lower().replace('_', ' ')})"
        return f" (agent {self.agents[task['id']].lower()})" if task["id"] in self.agents else ""


def keep(things: dict[str, Json], thing: Json, *, unless: bool) -> None:
    things[thing["id"]] = thing
    if unless:
        del things[thing["id"]]


def first_rows(rows: list[str]) -> list[str]:
    hidden = len(rows) - ROWS_PER_AREA
    return [*rows[:ROWS_PER_AREA], f"    and {hidden} more"] if hidden > 0 else rows


def printable(text: str) -> str:
    """Titles come from strangers, and a terminal obeys control characters."""
    return "".join(character if character.isprintable() else " " for character in text)


async def load(url: str, token: str, wanted: str | None) -> tuple[str, Board]:
    async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http:

        async def query(document: str, **variables: object) -> Any:
            answer = (await http.post(url, json={"query": document, "variables": variables})).json()
            if "errors" in answer:
                raise Failed(answer["errors"][0]["message"])
            return answer["data"]

        workspaces = (await query("{ workspaces { id name } }"))["workspaces"]
        id = next((each["id"] for each in workspaces if wanted in (None, each["id"], each["name"])), None)
        if id is None:
            raise Failed(f"No such workspace. The token sees: {[each['name'] for each in workspaces]}")
        pages = [(await query(SNAPSHOT, id=id))["workspace"]]
        while (page_info := pages[-1]["tasks"]["pageInfo"])["hasNextPage"]:
            pages.append((await query(SNAPSHOT, id=id, after=page_info["endCursor"]))["workspace"])
        return id, Board(pages)


async def messages(url: str, token: str, **variables: str) -> AsyncIterator[Json]:
    protocol = Subprotocol("graphql-transport-ws")
    async with connect(url.replace("http", "ws", 1), subprotocols=[protocol]) as socket:
        await socket.send(
            json.dumps({"type": "connection_init", "payload": {"authorization": f"Bearer {token}"}})
        )
        yield json.loads(await socket.recv())
        subscription = {"query": EVENTS, "variables": variables}
        await socket.send(json.dumps({"id": "1", "type": "subscribe", "payload": subscription}))
        async for message in socket:
            yield json.loads(message)


async def follow(url: str, token: str, id: str, board: Board, changed: asyncio.Event) -> None:
    while True:
        try:
            async for message in messages(url, token, id=id, after=board.cursor):
                match message:
                    case {"type": "connection_ack"}:
                        board.status = "Live"
                    case {"type": "next", "payload": {"data": {"events": event}}}:
                        board.apply(event)
                    case {"type": "error", "payload": [{"extensions": {"code": "INTERNAL"}}]}:
                        break
                    case {"type": "error", "payload": [error, *_]}:
                        raise Failed(error["message"])
                    case {"type": "complete"}:
                        raise Failed("The workspace was deleted.")
                changed.set()
        except (OSError, WebSocketException) as error:
            if isinstance(error, ConnectionClosed) and error.rcvd and error.rcvd.code == TOKEN_REFUSED:
                raise Failed("The token is no longer valid.") from None
        board.status = "Reconnecting"
        changed.set()
        await asyncio.sleep(1)


async def draw(board: Board, changed: asyncio.Event) -> None:
    while await changed.wait():
        changed.clear()
        print(CLEAR_SCREEN + "\n".join(map(printable, board.lines())), flush=True)
        # A burst of events is drawn once.
        await asyncio.sleep(0.1)


async def show(url: str, token: str, workspace: str | None) -> None:
    try:
        id, board = await load(url, token, workspace)
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        raise Failed(f"Wipline does not answer at {url} ({error}). Start it, or give --url.") from None
    changed = asyncio.Event()
    await asyncio.gather(follow(url, token, id, board, changed), draw(board, changed))


def find_token() -> str:
    folder = Path(os.environ.get("WIPLINE_DATA_DIR") or platformdirs.user_data_path("wipline")).expanduser()
    try:
        return (os.environ.get("WIPLINE_TOKEN") or (folder / "owner-token").read_text()).strip()
    except OSError:
        raise Failed(f"There is no token in {folder}. Run `wipline serve`, or set WIPLINE_TOKEN.") from None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default=os.environ.get("WIPLINE_URL") or "http://127.0.0.1:8420")
    parser.add_argument("--workspace", help="its name or id; by default the first")
    options = parser.parse_args()
    url = options.url.rstrip("/").removesuffix("/graphql") + "/graphql"
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(show(url, find_token(), options.workspace))
    except Failed as failure:
        sys.exit(printable(str(failure)))


if __name__ == "__main__":
    main()
