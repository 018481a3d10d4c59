"""Reads over GraphQL while tasks are being changed. The same clients drive either server."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import Any, NamedTuple

import msgspec

from benchmarks import read_board
from benchmarks.clients import Caller
from benchmarks.measuring import CALLERS, Trial, create_rate, expect, keep_creating
from benchmarks.read_board import CARDS_ON_A_BOARD, Filled
from benchmarks.results import Figures
from benchmarks.servers import Server, wipline_on
from benchmarks.templates import copy_of

SIZE = 10_000
PAGE = 100
STRIDE = 37
"""How far apart pages begin, so that few requests ask for the same one."""
WRITES_A_SECOND = 50
WARM_UP_SECONDS = 1.5
"""Long enough for Node.js to compile what is hot."""

_RENAME = """mutation($id: ID!, $title: String!) {
  taskUpdate(id: $id, input: {title: $title}) { errors { message } }
}"""


class Documents(NamedTuple):
    """The four reads, in one server's schema. They select the same facts in the same order."""

    task: str
    page: str
    board: str
    transcript: str


_TASK = "id title priority position workflowStepId wipAdmitted queuedForStepId queuedAt held createdAt"
_PAGE_INFO = "pageInfo { hasNextPage endCursor }"
DOCUMENTS = Documents(
    task=f"query($id: ID!) {{ task(id: $id) {{ {_TASK} }} }}",
    page=f"""query($id: ID!, $first: Int!, $after: String) {{ step(id: $id) {{
      tasks(area: QUEUED, first: $first, after: $after) {{ nodes {{ {_TASK} }} {_PAGE_INFO} }}
    }} }}""",
    board="""query($id: ID!) { workflow(id: $id) {
      name
      steps {
        id name wipLimit admittedCount queuedCount
        tasks(first: 100) { nodes { id title priority held waitReason queuePlace { position size } } }
      }
    } }""",
    transcript=f"""query($id: ID!, $first: Int!, $after: String) {{ session(id: $id) {{
      transcript(first: $first, after: $after) {{
        nodes {{ cursor turnId kind text occurredAt }} {_PAGE_INFO}
      }}
    }} }}""",
)


class _Read(NamedTuple):
    document: str
    variables: Sequence[dict[str, object]]
    """Each request takes one of these at random."""
    key: bytes
    """A key that a whole answer has `times` times."""
    times: int


@dataclass
class BusyBoard:
    """The filled workspace, and the Wipline server that changes it."""

    trial: Trial
    filled: Filled
    server: Server
    dice: Random = field(default_factory=partial(Random, 0))

    @property
    def database_url(self) -> str:
        return self.trial.database_url

    async def rates_of(self, server: Server, documents: Documents) -> Figures:
        """Times each read, and then checks that the server's answers are Wipline's, and not stale."""
        theirs, figures = await self.reads_of(server, documents), {}
        for name, read in theirs.items():
            async with AsyncExitStack() as stack:
                stack.callback(asyncio.create_task(self._keep_writing(stack)).cancel)
                callers = [
                    partial(ask, await Caller.to(server, stack), read, Random(n)) for n in range(CALLERS)
                ]
                await keep_creating(callers, 0 if self.trial.quick else WARM_UP_SECONDS)
                figures[name], _ = await create_rate(callers, self.trial.seconds)
        ours = await self.reads_of(self.server, DOCUMENTS)
        async with AsyncExitStack() as stack:
            wipline, other = await Caller.to(self.server, stack), await Caller.to(server, stack)
            for task_id in (self.filled.task_ids[0], self.filled.task_ids[9], self.filled.card_ids[0]):
                await wipline.change(_RENAME, id=task_id, title="Latest")
            for name, read in theirs.items():
                found = _facts(await other.query(read.document, **read.variables[0]))
                wanted = _facts(await wipline.query(ours[name].document, **ours[name].variables[0]))
                expect(f"The answer for a {name}", found, wanted)
                expect(f"The latest title in a {name}", "Latest" in found, name != "transcript")
        return figures

    async def reads_of(self, server: Server, documents: Documents) -> dict[str, _Read]:
        filled = self.filled
        async with AsyncExitStack() as stack:
            caller = await Caller.to(server, stack)
            pages = await _pages(caller, documents.page, filled.ids.step_id)
            entries = await _pages(caller, documents.transcript, filled.session_id)
        boards: list[dict[str, object]] = [{"id": each} for each in filled.workflow_ids]
        return {
            "task": _Read(documents.task, [{"id": each} for each in filled.task_ids], b'"title"', 1),
            "page": _Read(documents.page, pages, b'"title"', PAGE),
            "board": _Read(documents.board, boards, b'"title"', CARDS_ON_A_BOARD),
            "transcript": _Read(documents.transcript, entries, b'"text"', PAGE),
        }

    async def _keep_writing(self, stack: AsyncExitStack) -> None:
        caller, dice = await Caller.to(self.server, stack), self.dice
        while True:
            pause = asyncio.create_task(asyncio.sleep(1 / WRITES_A_SECOND))
            task_id = dice.choice(self.filled.card_ids if dice.random() < 0.5 else self.filled.task_ids)
            await caller.change(_RENAME, id=task_id, title=f"Retry the upload, take {dice.getrandbits(32)}")
            await pause


@asynccontextmanager
async def busy_board(trial: Trial) -> AsyncIterator[BusyBoard]:
    copy, filled = await copy_of(trial, read_board.fill, trial.size(SIZE))
    async with wipline_on(copy, filled.ids) as server:
        yield BusyBoard(copy, filled, server)


async def rates(trial: Trial) -> Figures:
    async with busy_board(trial) as board:
        return await board.rates_of(board.server, DOCUMENTS)


async def ask(caller: Caller, read: _Read, dice: Random, _label: str) -> None:
    """Makes one request. Decoding its answer would take the cores from the server, so keys are counted."""
    request = msgspec.json.encode({"query": read.document, "variables": dice.choice(read.variables)})
    answer = await caller.post_bytes("/graphql", request)
    expect("Entries in the answer", answer.count(read.key), read.times)


async def _pages(caller: Caller, document: str, owner_id: str) -> list[dict[str, object]]:
    """Walks a list, and returns the variables for full pages that begin all along it."""
    cursors: list[str | None] = [None]
    while True:
        page = await caller.query(document, id=owner_id, first=STRIDE, after=cursors[-1])
        (page,) = [page] if "pageInfo" in page else page.values()
        if not page["pageInfo"]["hasNextPage"]:
            return [{"id": owner_id, "first": PAGE, "after": each} for each in cursors[: -PAGE // STRIDE - 1]]
        cursors.append(page["pageInfo"]["endCursor"])


def _facts(answer: Any) -> list[str]:
    """Returns an answer's values in order, without those that the two servers write differently."""

    def values(value: Any) -> Iterator[str]:
        if isinstance(value, dict):
            value = [each for key, each in value.items() if not key.endswith(("At", "Cursor"))]
        if isinstance(value, list):
            for each in value:
                yield from values(each)
        elif value is not None:
            yield str(value)

    return list(values(answer))
