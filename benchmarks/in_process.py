"""Wipline's creates and hand-offs, through its writer, with a member's rights."""

import asyncio
from contextlib import aclosing

from benchmarks.board import Board, expect_rights_checked, expect_stored, new_board
from benchmarks.measuring import CALLERS, LIMIT, Backlog, Trial, analyze, expect, time_creates
from benchmarks.results import Figures
from wipline.domain.commands.moves import MoveTask
from wipline.domain.commands.tasks import CreateTask
from wipline.domain.model.tasks import TaskChange, Work
from wipline.domain.queries.log import last_events

BACKLOG_PER_SECOND = 1_500


async def creates(trial: Trial) -> Figures:
    async with new_board(trial) as board:
        figures, created = await time_creates([lambda title: create(board, title)] * CALLERS, trial)
        await expect_rights_checked(board, CreateTask(board.ids.workflow_id, "Refused"))
    await expect_stored(trial, created=created)
    return figures


async def hand_offs(trial: Trial, *, launching: bool = False) -> Figures:
    """With launches no runner is at work, since the time to start an agent's program is not Wipline's."""
    backlog = Backlog(BACKLOG_PER_SECOND * trial.seconds / (2 if launching else 1))
    admitted: asyncio.Queue[str | None] = asyncio.Queue()

    async def work() -> None:
        while task_id := await admitted.get():
            await backlog.run_job()
            await board.installation.writer.run(board.ids.member, MoveTask(task_id, board.ids.done_id))

    async with new_board(trial, launching=launching) as board:
        first, *_ = await asyncio.gather(*(create(board, title) for title in backlog.titles))
        await expect_rights_checked(board, MoveTask(first, board.ids.done_id))
        await analyze(trial)
        async with asyncio.TaskGroup() as workers:
            for _ in range(LIMIT):
                workers.create_task(work())
            await _announce_admissions(board, backlog.size, admitted, Work.DUE if launching else None)
            for _ in range(LIMIT):
                admitted.put_nowait(None)
    launched = backlog.size if launching else 0
    await expect_stored(trial, created=backlog.size, completed=backlog.size, launched=launched)
    return backlog.figures()


async def create(board: Board, title: str) -> str:
    command = CreateTask(board.ids.workflow_id, title, board.ids.step_id)
    return (await board.installation.writer.run(board.ids.member, command)).task.id


async def _announce_admissions(
    board: Board, count: int, admitted: asyncio.Queue[str | None], work: Work | None
) -> None:
    """Workers learn of their next task only from committed events, as any other client would.

    With launches, they wait for the event that says that its turn is due.
    """
    workspace_id = board.ids.workspace_id
    ends = await board.installation.database.read(last_events, workspace_id)
    holding_a_slot: set[str] = set()
    announced = 0
    async with aclosing(board.installation.feeds.follow(workspace_id, 0, ends[workspace_id])) as pages:
        async for page in pages:
            for task in (event.change.task for event in page if isinstance(event.change, TaskChange)):
                if task.step_id != board.ids.step_id or not task.wip_admitted:
                    holding_a_slot.discard(task.id)
                elif task.id not in holding_a_slot and task.work is work:
                    holding_a_slot.add(task.id)
                    expect("Tasks over the limit", max(0, len(holding_a_slot) - LIMIT), 0)
                    expect("The next task", task.title, f"Task {announced}")
                    admitted.put_nowait(task.id)
                    announced += 1
            if announced == count:
                return
