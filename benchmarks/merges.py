"""How fast approved tasks reach the base when several are checked at once, and when one is."""

import asyncio
import subprocess
from contextlib import aclosing
from time import perf_counter

from benchmarks.board import AGENT, Board, new_board
from benchmarks.first_prompts import new_repository
from benchmarks.measuring import Trial, expect
from benchmarks.results import Figures
from wipline.domain.commands.moves import MoveTasks
from wipline.domain.commands.profiles import CreateProfile
from wipline.domain.commands.repositories import CreateRepository
from wipline.domain.commands.tasks import CreateTask
from wipline.domain.commands.workflows import CreateWorkflow
from wipline.domain.core.actors import OWNER
from wipline.domain.core.rows import fetch_where
from wipline.domain.model.profiles import SandboxMode
from wipline.domain.model.step_settings import ActionPlan, StepPlan
from wipline.domain.model.tasks import TaskChange
from wipline.domain.model.workflows import ActionKind, Step

TASKS = 12
CHECK_SECONDS = 5
FILES = 500
NEXT = ActionPlan(ActionKind.MOVE_TO_NEXT)


async def at_two_limits(trial: Trial) -> Figures:
    async with new_board(trial) as board:
        profile = CreateProfile(board.ids.workspace_id, "Timing", command=AGENT, sandbox=SandboxMode.ON)
        await board.installation.writer.run(OWNER, profile)
        return {f"A limit of {limit}": await _merges_a_second(trial, board, limit) for limit in (1, 4)}


async def _merges_a_second(trial: Trial, board: Board, limit: int) -> float:
    """From the move of all the tasks to the merging step, until the last is done."""
    run, workspace_id, name = board.installation.writer.run, board.ids.workspace_id, f"Limit {limit}"
    tasks, seconds = (2, 0) if trial.quick else (TASKS, CHECK_SECONDS)
    source = new_repository(trial.folder / name, trial.size(FILES))
    await asyncio.to_thread(subprocess.run, ["git", "reset", "--quiet", "--hard"], cwd=source, check=True)
    repository = await run(
        OWNER, CreateRepository(workspace_id, name, path=str(source), check_command=f"sleep {seconds}")
    )
    plans = [
        StepPlan("Work", on_enter=[ActionPlan(ActionKind.AUTO_START_AGENT)], on_turn_complete=[NEXT]),
        StepPlan("Review"),
        StepPlan("Merge", wip_limit=limit, on_enter=[ActionPlan(ActionKind.PLUGIN, plugin="merge"), NEXT]),
        StepPlan("Done", completes_task=True),
    ]
    workflow = await run(OWNER, CreateWorkflow(workspace_id, name, plans, repository.id))
    steps = await board.installation.database.read(fetch_where, Step, "workflow_id", [workflow.id])
    step_ids = {step.name: step.id for step in steps}
    titles = [f"Write {number}" for number in range(tasks)]
    task_ids = [(await run(OWNER, CreateTask(workflow.id, title))).task.id for title in titles]
    await _all_reach(board, task_ids, step_ids["Review"])
    start = perf_counter()
    await run(OWNER, MoveTasks(step_ids["Merge"], task_ids))
    await _all_reach(board, task_ids, step_ids["Done"])
    rate = tasks / (perf_counter() - start)
    log = ["git", "log", "--first-parent", "--reverse", "--format=%s"]
    subjects = await asyncio.to_thread(subprocess.check_output, log, cwd=source, text=True)
    expect("The base's commits", sorted(subjects.splitlines()[1:]), sorted(titles))
    return rate


async def _all_reach(board: Board, task_ids: list[str], step_id: str) -> None:
    left = set(task_ids)
    async with aclosing(board.installation.feeds.follow(board.ids.workspace_id, 0, 0)) as pages:
        while left:
            for event in await anext(pages):
                if isinstance(change := event.change, TaskChange):
                    expect("A task's error", change.task.error, None)
                    left -= {change.task.id} if change.task.step_id == step_id else set()
