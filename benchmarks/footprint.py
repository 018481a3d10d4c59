"""What a server takes of its machine: with many subscribers, and with nothing to do."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import replace
from time import perf_counter

from benchmarks import servers
from benchmarks.board import BoardIds, lay_out, opened
from benchmarks.clients import Caller, Subscriber
from benchmarks.measuring import LIMIT, Trial, expect, milliseconds
from benchmarks.over_graphql import all_hear, until_all_are_live
from benchmarks.results import Figures
from benchmarks.servers import Server
from benchmarks.templates import copy_of
from wipline.domain.commands.tasks import CreateTask, CreateTasks
from wipline.domain.core.actors import OWNER

SUBSCRIBERS = 5_000
SUBSCRIBERS_TO_A_TOKEN = 50
WORKSPACES = 1_000
IDLE_SECONDS = 10
LONGEST_START_SECONDS = 20
BUSY = 5
"""Percent of a core."""

_GRANT = "mutation($input: TokenCreateInput!) { tokenCreate(input: $input) { secret errors { message } } }"


async def subscribed(trial: Trial) -> Figures:
    """Each subscriber has a WebSocket of its own."""
    async with servers.wipline(trial) as server, AsyncExitStack() as stack:
        owner = await Caller.to(replace(server, secret=server.owner_secret), stack)
        grant = {"workspaceId": server.workspace_id, "name": "Subscriber", "role": "MEMBER"}
        tokens = trial.size(SUBSCRIBERS) // SUBSCRIBERS_TO_A_TOKEN
        subscribers: list[Subscriber] = []
        for secret in [(await owner.change(_GRANT, input=grant))["secret"] for _ in range(tokens)]:
            holder = replace(server, secret=secret)
            group = [await Subscriber.to(holder, stack) for _ in range(SUBSCRIBERS_TO_A_TOKEN)]
            await asyncio.gather(*(subscriber.subscribe() for subscriber in group))
            for subscriber in group:
                subscriber.answer_pings(stack)
            subscribers += group

        async def create(title: str) -> None:
            await (await Caller.to(server, stack)).create(title)

        await until_all_are_live(subscribers, create)
        await asyncio.gather(create("Warm-up"), all_hear(subscribers, "Warm-up"))
        delivery = await milliseconds(asyncio.gather(create("Timed"), all_hear(subscribers, "Timed")))
        return {"memory": server.megabytes(), "delivery": delivery}


async def idle(trial: Trial) -> Figures:
    count = trial.size(WORKSPACES)
    copy, board_ids = await copy_of(trial, _workspaces, count)
    before = perf_counter()
    async with servers.wipline_on(copy, board_ids) as server, AsyncExitStack() as stack:
        await (await Caller.to(server, stack)).get("/health")
        start = perf_counter() - before
        # It first looks at each workflow that has waiters. One that never comes to rest is measured as it is.
        while (
            await _percent_of_a_core(server, 0.5) > BUSY and perf_counter() - before < LONGEST_START_SECONDS
        ):
            pass
        at_rest = perf_counter() - before
        processor = await _percent_of_a_core(server, trial.size(IDLE_SECONDS))
        memory = server.megabytes()
        owner = await Caller.to(replace(server, secret=server.owner_secret), stack)
        expect("Workspaces", len(await owner.query("{ workspaces { id } }")), count)
    return {"start": start, "at rest": at_rest, "processor": processor, "memory": memory}


async def _percent_of_a_core(server: Server, seconds: float) -> float:
    start, used = perf_counter(), server.cpu_seconds()
    await asyncio.sleep(seconds)
    return 100 * (server.cpu_seconds() - used) / (perf_counter() - start)


async def _workspaces(trial: Trial, count: int) -> BoardIds:
    """Each has a full step and a task that waits for it."""
    async with opened(trial) as installation:
        for _ in range(count):
            board_ids = await lay_out(installation.writer, installation.database)
            await installation.writer.run(
                OWNER, CreateTasks([CreateTask(board_ids.workflow_id, "Task")] * (LIMIT + 1))
            )
    return board_ids
