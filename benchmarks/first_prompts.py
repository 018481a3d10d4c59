"""How long an admitted task waits for its confined agent's first prompt, in a large repository."""

import asyncio
import json
import os
import random
import subprocess
from collections.abc import AsyncIterator
from contextlib import aclosing
from itertools import count
from pathlib import Path
from time import monotonic

from benchmarks.board import AGENT, Board, new_board
from benchmarks.measuring import Trial, expect, take_turns
from benchmarks.results import Figures
from benchmarks.targets import smaller
from wipline.domain.commands.profiles import CreateProfile
from wipline.domain.commands.repositories import CreateRepository
from wipline.domain.commands.tasks import CreateTask
from wipline.domain.core.actors import OWNER
from wipline.domain.core.rows import fetch_where
from wipline.domain.model.profiles import SandboxMode
from wipline.domain.model.sessions import LaunchRequest
from wipline.domain.model.tasks import Task, TaskChange
from wipline.domain.model.transcripts import EntryKind, TranscriptEntry
from wipline.domain.model.workplaces import Confinement, Workplace

FILES = 50_000
FILES_IN_A_FOLDER = 50
SAMPLES = 3


async def beside_a_worktree(trial: Trial) -> Figures:
    files, numbers = trial.size(FILES), count()
    source = new_repository(trial.folder / "source", files)
    async with new_board(trial) as board:
        writer, workspace_id = board.installation.writer, board.ids.workspace_id
        await writer.run(OWNER, CreateProfile(workspace_id, "Timing", command=AGENT, sandbox=SandboxMode.ON))
        repository = await writer.run(OWNER, CreateRepository(workspace_id, "Large", path=str(source)))
        async with aclosing(board.installation.feeds.follow(workspace_id, 0, 0)) as pages:
            changes = (event.change async for page in pages for event in page)
            tasks = (change.task async for change in changes if isinstance(change, TaskChange))
            ours, bare = await take_turns(
                trial.size(SAMPLES),
                lambda: _launch(board, tasks, repository.id, files),
                lambda: asyncio.to_thread(_bare, source, trial.folder / f"worktree{next(numbers)}", files),
            )
    return {"launch": ours * 1e3, smaller("launch"): bare * 1e3}


async def _launch(board: Board, tasks: AsyncIterator[Task], repository_id: str, files: int) -> float:
    """From the call that admits a task until its agent has read the prompt, by the agent's own clock."""
    ids, read = board.ids, board.installation.database.read
    create = CreateTask(
        ids.workflow_id, "Answer", ids.done_id, launch=LaunchRequest(), repository_id=repository_id
    )
    start = _settled_start()
    task = (await board.installation.writer.run(OWNER, create)).task
    task_id = task.id
    while not (task.id == task_id and task.started and not task.work):
        task = await anext(tasks)
        expect("A task's error", task.error, None)
    (place,) = await read(fetch_where, Workplace, "id", [task_id])
    expect("The agent's confinement", place.confinement, Confinement.SANDBOX)
    _expect_files(Path(place.folder), files)
    entries = await read(fetch_where, TranscriptEntry, "session_id", [task.session_id])
    return next(float(entry.text) for entry in entries if entry.kind is EntryKind.MESSAGE) - start


def _bare(source: Path, folder: Path, files: int) -> float:
    prompt = {"prompt": [{"text": "Answer"}]}
    requests = [
        {"id": 0, "method": name, "params": prompt}
        for name in ("initialize", "session/new", "session/prompt")
    ]
    start = _settled_start()
    _git(source, "worktree", "add", "--quiet", "-b", folder.name, str(folder))
    said = subprocess.check_output(AGENT, cwd=folder, text=True, input="\n".join(map(json.dumps, requests)))
    _expect_files(folder, files)
    return float(json.loads(said.splitlines()[2])["params"]["update"]["content"]["text"]) - start


def _settled_start() -> float:
    """The time, once the files of the last sample are on the disk and cannot slow this one."""
    os.sync()
    return monotonic()


def _expect_files(folder: Path, files: int) -> None:
    expect("Files checked out", sum(1 for _ in folder.glob("part*/*/*.txt")), files)


def new_repository(folder: Path, files: int) -> Path:
    folder.mkdir()
    _git(folder, "init", "--quiet", "--initial-branch=main")
    stream, chance = (
        ["commit refs/heads/main\ncommitter Timing <timing@localhost> 0 +0000\ndata 0\n"],
        random.Random(0),
    )
    for number in range(files):
        group, text = number // FILES_IN_A_FOLDER, f"{chance.randbytes(200).hex()}\n" * 3
        path = f"part{group // FILES_IN_A_FOLDER}/{group}/{number}.txt"
        stream.append(f"M 644 inline {path}\ndata {len(text)}\n{text}")
    _git(folder, "fast-import", "--quiet", stdin="".join(stream))
    return folder


def _git(folder: Path, *arguments: str, stdin: str = "") -> None:
    subprocess.run(["git", *arguments], cwd=folder, input=stdin, text=True, check=True)
