"""The `local` executor: a scratch folder or a git worktree for each task."""

from typing import Annotated

from pydantic import BaseModel, Field

from wipline.plugins import Checkout, Executor, LaunchRequest, Workplace
from wipline.plugins.local.clean_up import discard_unused_folder, remove_folder
from wipline.plugins.local.diffs import diff_since
from wipline.plugins.local.folders import TaskFolder
from wipline.plugins.local.setup_scripts import run_setup_script
from wipline.plugins.local.worktrees import prepare_worktree
from wipline.plugins.local.wrappers import wrap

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
                    await run_setup_script(
                        settings.setup_script, settings.wrapper, folder.path, request.environment
                    )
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
