"""A bulk create, a lifted limit and a tree archive over GraphQL, beside another client's small queries."""

import asyncio
from collections.abc import Awaitable
from contextlib import AsyncExitStack

import sqlalchemy as sa

from benchmarks.board import BoardIds, expect_counts, is_of, lay_out, opened
from benchmarks.clients import Caller
from benchmarks.measuring import Trial, expect, milliseconds
from benchmarks.results import Figures
from benchmarks.servers import Server, wipline_on
from benchmarks.targets import smaller
from wipline.domain.core.actors import Role
from wipline.domain.core.events import EventKind, events
from wipline.domain.model.tasks import tasks

LARGE = 10_000
SMALL = 1_000
WARM_UP = 200
PAUSE_SECONDS = 0.01

_PAYLOAD = "{ tasks { id } errors { message } }"
_CREATE = f"mutation($inputs: [TaskCreateInput!]!) {{ taskBulkCreate(inputs: $inputs) {_PAYLOAD} }}"
_ARCHIVE = f"mutation($id: ID!) {{ taskArchive(id: $id, cascade: true) {_PAYLOAD} }}"
_LIFT = """mutation($id: ID!) {
  stepUpdate(id: $id, input: {wipLimit: 0}) { step { admittedCount queuedCount } errors { message } }
}"""
_SMALL_QUERY = "query($id: ID!) { workflow(id: $id) { name } }"


async def beside_smaller_ones(trial: Trial) -> Figures:
    sizes = [trial.size(size) for size in (WARM_UP, SMALL, LARGE)]
    async with opened(trial) as installation:
        boards = [await lay_out(installation.writer, installation.database) for _ in sizes]
    async with wipline_on(trial, boards[0]) as server:
        _, small, large = [await _run_all(server, *each) for each in zip(boards, sizes, strict=True)]
    made = sum(sizes) + len(sizes)
    await expect_counts(
        trial,
        ("Tasks", tasks, sa.true(), made),
        ("Archived tasks", tasks, tasks.c.archived_at.is_not(None), made),
        ("Events of creation", events, is_of(EventKind.TASK_CREATED), made),
        ("Events of archiving", events, is_of(EventKind.TASK_ARCHIVED), made),
    )
    return large | {smaller(name): value for name, value in small.items()}


async def _run_all(server: Server, board_ids: BoardIds, size: int) -> Figures:
    """Children of one task fill a step's queue, are all admitted, and are archived with it."""
    server.secret = board_ids.secrets[Role.ADMIN]
    task = {"workflowId": board_ids.workflow_id, "title": "Task"}

    async def create() -> None:
        made = await caller.change(_CREATE, inputs=[task | {"parentId": root["id"]}] * size)
        expect("Tasks made", len(made["tasks"]), size)

    async def lift() -> None:
        step = (await caller.change(_LIFT, id=board_ids.step_id))["step"]
        expect("The step", step, {"admittedCount": size + 1, "queuedCount": 0})

    async def archive() -> None:
        expect("Tasks archived", len((await caller.change(_ARCHIVE, id=root["id"]))["tasks"]), size + 1)

    figures = {}
    async with AsyncExitStack() as stack:
        caller, bystander = await Caller.to(server, stack), await Caller.to(server, stack)
        (root,) = (await caller.change(_CREATE, inputs=[task]))["tasks"]
        for command in (create, lift, archive):
            time, longest_wait = await _beside_small_queries(command(), bystander, board_ids)
            figures[f"{command.__name__} µs each"] = time * 1e3 / size
            figures[f"{command.__name__} wait"] = longest_wait
    return figures


async def _beside_small_queries(
    command: Awaitable[None], bystander: Caller, board_ids: BoardIds
) -> tuple[float, float]:
    """The command's milliseconds, and those of the slowest query to the same workspace meanwhile."""

    async def ask() -> None:
        expect(
            "The workflow", await bystander.query(_SMALL_QUERY, id=board_ids.workflow_id), {"name": "Reviews"}
        )

    running, waits = asyncio.create_task(milliseconds(command)), []
    while not running.done():
        await asyncio.sleep(PAUSE_SECONDS)
        waits.append(await milliseconds(ask()))
    return await running, max(waits)
