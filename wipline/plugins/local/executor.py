"""The `local` executor: it makes a scratch folder or a git worktree for each task, and sets it up."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from wipline.plugins import Checkout, Executor, Failed, LaunchRequest, Workplace
from wipline.plugins.local.clean_up import discard_unused_folder, remove_folder
from wipline.plugins.local.diffs import diff_since
from wipline.plugins.local.folders import TaskFolder
from wipline.plugins.local.processes import running
from wipline.plugins.local.worktrees import prepare_worktree
from wipline.plugins.local.wrappers import wrap

SHOWN_BYTES = 2000

Argument = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class LocalSettings(BaseModel, frozen=True):
    wrapper: list[Argument] = Field(
        default=[],
        description=(
            "A command that runs the agent's, such as ssh or docker run. {{command}} and {{folder}} are "
            "filled in, and are shell-quoted inside a longer argument. With no {{command}}, it comes last."
        ),
    )
    setup_script: str = Field(
        default="",
        description="Run by sh -e in each new folder, through the wrapper, before the agent starts.",
    )


class LocalExecutor(Executor[LocalSettings]):
    kind = "local"
    settings_type = LocalSettings

    async def prepare(self, settings: LocalSettings, request: LaunchRequest) -> Workplace:
        folder = TaskFolder.of_task(request.work_dir, request.task_id)
        async with folder.lock():
            is_new = not folder.path.is_dir()
            if request.checkout:
                await prepare_worktree(folder, request.checkout, request.title)
            elif is_new:
                await remove_folder(folder)
                folder.path.mkdir(mode=0o700)
            record = folder.read()
            if settings.setup_script and not record.is_set_up:
                try:
                    await _run_setup_script(settings, folder.path, request.environment)
                except BaseException:
                    # The server never learns of this folder, so nothing would clean it up later.
                    if is_new:
                        await discard_unused_folder(folder)
                    raise
                record.is_set_up = True
                folder.write(record)
        return Workplace(
            folder=folder.path,
            command=wrap(settings.wrapper, request.command, folder.path),
            branch=record.worktree.branch if record.worktree else None,
            base_commit=record.worktree.base_commit if record.worktree else None,
        )

    async def diff(self, place: Workplace) -> str | None:
        if not (place.base_commit and place.folder.is_dir()):
            return None
        return await diff_since(place.folder, place.base_commit)

    async def clean_up(self, place: Workplace, checkout: Checkout | None) -> None:
        folder = TaskFolder(place.folder)
        async with folder.lock():
            await remove_folder(folder)


async def _run_setup_script(settings: LocalSettings, folder: Path, environment: Mapping[str, str]) -> None:
    # Output goes to a file, because a daemon that the script starts would hold a pipe open.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output:
        # Standard input passes through any wrapper unchanged. The braces make the shell read all
        # of the script first, so that none of its commands can swallow the rest.
        given.write(f"{{ :; {settings.setup_script}\n}} </dev/null\n".encode())
        given.seek(0)
        command = wrap(settings.wrapper, ["sh", "-e"], folder)
        async with running(command, folder, environment, stdin=given, output=output) as process:
            status = await process.wait()
        if status == 0:
            return
        output.seek(max(output.seek(0, os.SEEK_END) - SHOWN_BYTES, 0))
        ending = output.read(SHOWN_BYTES).replace(b"\0", b"").decode(errors="replace").strip()
    raise Failed(
        f"The set-up script failed with status {status}. Correct it, and try again. "
        + (f"Its output ended:\n{ending}" if ending else "It printed nothing.")
    )
