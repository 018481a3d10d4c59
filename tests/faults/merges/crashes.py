"""Makes a server kill itself at exact stages of a merge. The product has no such switch."""

import os
import signal
from contextvars import ContextVar
from unittest.mock import patch

from wipline.plugins import SendBack
from wipline.plugins.local import base_moves, catching_up, merge

_kind = ContextVar("The kind of the task that is merging", default=None)


def crash_at(stages, folder):
    """`stages` has those of each kind of task. Each comes once, and leaves a file in the folder."""

    def is_due(stage):
        return stage in stages.get(_kind.get(), ()) and not (folder / f"{_kind.get()}: {stage}").exists()

    def reach(stage):
        if is_due(stage):
            (folder / f"{_kind.get()}: {stage}").touch()
            os.kill(os.getpid(), signal.SIGKILL)

    run, bring_up = merge.Merge.run, merge._bring_up
    move, write_files = base_moves._move_local, catching_up.write_files

    async def move_and_crash(*arguments):
        reach("about to move")
        if not (obstacle := await move(*arguments)):
            reach("base moved")
        return obstacle

    async def bring_up_and_crash(*arguments):
        text = await bring_up(*arguments)
        reach("brought up")
        return text

    async def run_and_crash(action, settings, context):
        _kind.set(context.title.partition("_")[0])
        try:
            return await run(action, settings, context)
        except SendBack:
            reach("diff shown")
            raise

    async def write_half(repository):
        if plan := repository.folder_record.catch_up:
            reach("about to bring up")
        if plan and is_due("half brought up"):
            await repository.git.run("read-tree", "--reset", "-u", plan.tree)
            repository.path.joinpath(".git/index.lock").touch()
            reach("half brought up")
        await write_files(repository)

    patch.object(merge.Merge, "run", run_and_crash).start()
    for module in (catching_up, merge):
        patch.object(module, "write_files", write_half).start()
    patch.object(base_moves, "_move_local", move_and_crash).start()
    patch.object(merge, "_bring_up", bring_up_and_crash).start()
