"""The same requests to two servers, one with 100,000 tasks waiting and one with 1,000."""

from collections import deque
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial

from benchmarks.board import BoardIds, expect_stored, index, opened
from benchmarks.clients import Caller
from benchmarks.command_line import time_python
from benchmarks.flow import TASKS_A_DAY, with_history
from benchmarks.measuring import LIMIT, Trial, expect, milliseconds, take_turns
from benchmarks.results import Figures
from benchmarks.servers import HOST, Server, wipline_on
from benchmarks.targets import smaller
from benchmarks.templates import copy_of
from wipline.domain.commands.tasks import CreateTask, CreateTasks, UpdateTask
from wipline.domain.core.actors import OWNER
from wipline.domain.core.limits import BULK

LONG = 100_000
SHORT = 1_000
PAGE = 100
HISTORY_DAYS = 10
"""Estimates need stays that have ended."""
IDS_KEPT = 300
RARE_WORD = "needle"
CHANGES, READS, RUNS = 150, 25, 3
"""How many samples of each kind."""

_MOVE = (
    "mutation($input: TaskMoveInput!) { taskMove(input: $input) { task { completedAt } errors { message } } }"
)
_ADMITTED = "query($id: ID!) { task(id: $id) { wipAdmitted } }"
_PAGE = "query($id: ID!) { step(id: $id) { tasks(area: QUEUED, first: %d) { nodes { id title %s } } } }"
_SEARCH = """query($id: ID!, $text: String) {
    workspace(id: $id) { tasks(filter: {text: $text}) { nodes { id title } } } }"""


@dataclass
class _Queue:
    ids: BoardIds
    size: int
    head: deque[str]
    middle: deque[str]


class _Requests:
    """Each method answers with its milliseconds."""

    def __init__(self, server: Server, queue: _Queue) -> None:
        self.server, self._queue = server, queue
        self.moved = 0

    async def connect(self, stack: AsyncExitStack) -> None:
        self._caller = await Caller.to(self.server, stack)

    async def create(self) -> float:
        return await milliseconds(self._caller.create("Task"))

    async def move(self) -> float:
        """Of a task in the middle of the queue, which the server has not read yet."""
        return await milliseconds(self._complete(self._queue.middle.popleft()))

    async def hand_off(self) -> float:
        time = await milliseconds(self._complete(self._queue.head.popleft()))
        promoted = await self._caller.query(_ADMITTED, id=self._queue.head[LIMIT - 1])
        expect("The next task", promoted, {"wipAdmitted": True})
        return time

    async def page(self) -> float:
        return await milliseconds(self._page("priority queuedAt queuePlace { position size }"))

    async def estimates(self) -> float:
        return await milliseconds(self._page("waitReason estimatedStart { median p85 }"))

    async def first_paint(self) -> float:
        return await milliseconds(self._paint())

    async def search(self, text: str, matches: int) -> float:
        return await milliseconds(self._search(text, matches))

    async def insights(self) -> float:
        return await milliseconds(self._insights())

    async def wipline_board(self) -> float:
        arguments = ["-m", "wipline", "board", f"--url=http://{HOST}:{self.server.port}"]
        heading = f"Review {LIMIT}/{LIMIT}, {self._queued} queued"
        return await time_python(arguments, heading, WIPLINE_TOKEN=self.server.secret)

    @property
    def _queued(self) -> int:
        return self._queue.size + self.server.created - self.moved

    async def _complete(self, task_id: str) -> None:
        moved = await self._caller.change(_MOVE, input={"taskId": task_id, "stepId": self._queue.ids.done_id})
        expect("Whether the task is complete", bool(moved["task"]["completedAt"]), True)
        self.moved += 1

    async def _page(self, fields: str) -> None:
        step = await self._caller.query(_PAGE % (PAGE, fields), id=self.server.step_id)
        expect("Cards with every field", sum(all(card.values()) for card in step["tasks"]["nodes"]), PAGE)

    async def _search(self, text: str, matches: int) -> None:
        workspace = await self._caller.query(_SEARCH, id=self._queue.ids.workspace_id, text=text)
        expect("Matches", len(workspace["tasks"]["nodes"]), matches)

    async def _insights(self) -> None:
        page = await self._caller.get(f"/workflows/{self.server.workflow_id}/insights")
        expect("A chart on the page", b"<polygon" in page, True)

    async def _paint(self) -> None:
        page = await self._caller.get(f"/workflows/{self.server.workflow_id}")
        expect("The queue's size on the page", f">{self._queued:,}<".encode() in page, True)


async def beside_a_short_queue(trial: Trial) -> Figures:
    copies = [await copy_of(trial, _waiting, size) for size in (trial.size(LONG), SHORT)]
    figures = {}
    async with AsyncExitStack() as stack:
        long, short = sides = [
            _Requests(await stack.enter_async_context(wipline_on(copy, queue.ids)), queue)
            for copy, queue in copies
        ]
        for name, request, samples in (
            ("page", _Requests.page, READS),
            ("estimates", _Requests.estimates, READS),
            ("first paint", _Requests.first_paint, READS),
            ("search", partial(_Requests.search, text=RARE_WORD, matches=1), READS),
            ("search for nothing", partial(_Requests.search, text="haystack", matches=0), READS),
            ("common search", partial(_Requests.search, text="task", matches=PAGE), READS),
            ("insights", _Requests.insights, READS),
            ("wipline board", _Requests.wipline_board, RUNS),
            ("create", _Requests.create, CHANGES),
            ("move", _Requests.move, CHANGES),
            ("hand-off", _Requests.hand_off, CHANGES),
        ):
            # A server closes a connection that has been idle for a few seconds.
            for side in sides:
                await side.connect(stack)
            times = await take_turns(trial.size(samples), partial(request, long), partial(request, short))
            figures[name], figures[smaller(name)] = times
        figures["memory"], figures[smaller("memory")] = (side.server.megabytes() for side in sides)
    history = HISTORY_DAYS * TASKS_A_DAY
    for (copy, queue), side in zip(copies, sides, strict=True):
        created = history + LIMIT + queue.size + side.server.created
        await expect_stored(copy, created=created, completed=history + side.moved)
    return figures


async def _waiting(trial: Trial, size: int) -> _Queue:
    task_ids: list[str] = []
    async with opened(trial) as installation:
        board_ids = await with_history(installation.database, HISTORY_DAYS)
        while numbers := range(len(task_ids), min(len(task_ids) + BULK, LIMIT + size)):
            creates = CreateTasks([CreateTask(board_ids.workflow_id, f"Task {number}") for number in numbers])
            task_ids += [task.id for task in await installation.writer.run(OWNER, creates)]
        await installation.writer.run(OWNER, UpdateTask(task_ids[-1], description=f"Find the {RARE_WORD}."))
        await index(installation.writer, board_ids.workspace_id)
    return _Queue(board_ids, size, deque(task_ids[:IDS_KEPT]), deque(task_ids[size // 2 :][:IDS_KEPT]))
