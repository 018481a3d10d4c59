"""How long an agent waits for its next prompt, and a task for its launch, while other agents stream."""

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from itertools import pairwise
from statistics import median
from time import perf_counter

from benchmarks.board import AGENT, Board, new_board
from benchmarks.measuring import LIMIT, Trial, expect
from benchmarks.results import Figures
from wipline.domain.commands.messages import EnqueueMessage
from wipline.domain.commands.moves import MoveTask
from wipline.domain.commands.profiles import CreateProfile
from wipline.domain.commands.session_controls import SetAutoRun
from wipline.domain.commands.tasks import CreateTask
from wipline.domain.core.actors import OWNER
from wipline.domain.core.rows import fetch_where
from wipline.domain.model.sessions import LaunchRequest
from wipline.domain.model.tasks import LaunchState, Task, TaskChange, Work
from wipline.domain.model.transcripts import EntryKind, TranscriptEntry

STREAMING = 50
SAMPLES = 60


class _Tasks:
    def __init__(self, events: AsyncIterator[Task]) -> None:
        self._events = events

    async def until(self, task_id: str | None, holds: Callable[[Task], object]) -> Task:
        while True:
            task = await anext(self._events)
            expect("A task's error", task.error, None)
            if task_id in (None, task.id) and holds(task):
                return task


async def waits(trial: Trial) -> Figures:
    samples = trial.size(SAMPLES)
    async with _beside_streams(trial, trial.size(STREAMING)) as (board, tasks):
        prompts, launches = await _prompts(board, tasks, samples), await _launches(board, tasks, samples)
    return {"prompt": median(prompts) * 1e3, "launch": median(launches) * 1e3}


async def _prompts(board: Board, tasks: _Tasks, samples: int) -> list[float]:
    """By the agent's own clock, from its answer to one message until it has read the next."""
    writer = board.installation.writer
    task_id = await _start(board, "Answer", board.ids.done_id)
    session_id = str((await tasks.until(task_id, lambda task: task.started and not task.work)).session_id)
    await writer.run(OWNER, SetAutoRun(session_id, False))
    for _ in range(samples):
        await writer.run(OWNER, EnqueueMessage(session_id, "Answer"))
    await tasks.until(task_id, lambda task: task.backlog is not None)
    await writer.run(OWNER, SetAutoRun(session_id, True))
    await tasks.until(task_id, lambda task: task.work is Work.RUNNING and not task.backlog)
    await tasks.until(task_id, lambda task: not task.work)
    entries = await board.installation.database.read(fetch_where, TranscriptEntry, "session_id", [session_id])
    _, *times = [float(entry.text) for entry in entries if entry.kind is EntryKind.MESSAGE]
    expect("Messages answered", len(times), samples)
    return [later - earlier for earlier, later in pairwise(times)]


async def _launches(board: Board, tasks: _Tasks, samples: int) -> list[float]:
    """From the call that moves a task out of a full step until a runner has claimed the next one's launch."""
    seconds = []
    task_ids = [await _start(board, "Answer", board.ids.step_id) for _ in range(LIMIT + samples)]
    for leaving, waiting in zip(task_ids, task_ids[LIMIT:], strict=False):
        before = perf_counter()
        await board.installation.writer.run(OWNER, MoveTask(leaving, board.ids.done_id))
        await tasks.until(waiting, lambda task: task.launch_state is LaunchState.STARTING)
        seconds.append(perf_counter() - before)
        await tasks.until(waiting, lambda task: task.started and not task.work)
    return seconds


@asynccontextmanager
async def _beside_streams(trial: Trial, count: int) -> AsyncIterator[tuple[Board, _Tasks]]:
    async with new_board(trial) as board:
        installation, workspace_id = board.installation, board.ids.workspace_id
        profile = CreateProfile(workspace_id, "Timing", command=AGENT, max_turns=2 * SAMPLES)
        await installation.writer.run(OWNER, profile)
        async with aclosing(installation.feeds.follow(workspace_id, 0, 0)) as pages:
            changes = (event.change async for page in pages for event in page)
            tasks = _Tasks(change.task async for change in changes if isinstance(change, TaskChange))
            streams = [await _start(board, "Stream", board.ids.done_id) for _ in range(count)]
            for _ in streams:
                await tasks.until(None, lambda task: task.work is Work.RUNNING)
            yield board, tasks
        entries = await installation.database.read(
            fetch_where, TranscriptEntry, "workspace_id", [workspace_id]
        )
        streamed = {entry.session_id for entry in entries if entry.text.startswith("A few")}
        expect("Sessions that streamed", len(streamed), count)


async def _start(board: Board, title: str, step_id: str) -> str:
    create = CreateTask(board.ids.workflow_id, title, step_id, launch=LaunchRequest())
    return (await board.installation.writer.run(OWNER, create)).task.id
