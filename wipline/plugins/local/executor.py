"""The `local` executor: it gives each task an empty folder or a repository of its own, and sets it up."""

from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, Field

from wipline.plugins import Checkout, Executor, LaunchRequest, Workplace
from wipline.plugins.local.branches import show_branch
from wipline.plugins.local.checkouts import prepare_repository, update_base
from wipline.plugins.local.clean_up import remove_plain_folder, remove_repository
from wipline.plugins.local.diffs import diff_of
from wipline.plugins.local.folders import TaskFolder
from wipline.plugins.local.opening import open_folder, open_repository
from wipline.plugins.local.repositories import TaskRepository
from wipline.plugins.local.set_up import run_setup_script
from wipline.plugins.local.sources import open_source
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
        description="Run by bash -e, or else sh -e, in each new folder, through the wrapper.",
    )


class LocalExecutor(Executor[LocalSettings]):
    kind = "local"
    settings_type = LocalSettings

    async def prepare(self, settings: LocalSettings, request: LaunchRequest) -> Workplace:
        folder, sandbox = TaskFolder.of_task(request.work_dir, request.task_id), request.sandbox
        async with open_folder(folder, sandbox) as record:
            is_new, had_a_repository = not folder.path.is_dir(), bool(record.repository)
            if request.checkout:
                await prepare_repository(folder, record, request.checkout, request.title, sandbox)
            elif is_new:
                record.is_set_up = False
                folder.path.mkdir(mode=0o700)
            place = Workplace(
                folder=folder.path, command=wrap(settings.wrapper, request.command, folder.path)
            )
            if own := record.repository:
                reading = TaskRepository(folder, own, sandbox).read_paths
                place = replace(place, branch=own.branch, base_commit=own.base_commit, read_paths=reading)
            if settings.setup_script and not record.is_set_up:
                try:
                    await run_setup_script(
                        settings.setup_script, settings.wrapper, folder.path, request, place.read_paths
                    )
                except BaseException:
                    # The server never learns of this folder, so nothing would clean it up later.
                    if is_new:
                        await folder.discard(record)
                        if not had_a_repository:
                            await folder.forget()
                    raise
                record.is_set_up = True
                folder.write(record)
        return replace(place, notes=tuple(record.notes.values()))

    async def end_turn(self, place: Workplace, checkout: Checkout | None) -> Workplace:
        if not place.branch:
            return place
        async with open_repository(place) as (record, repository):
            if not (repository and checkout and place.folder.is_dir()):
                return place
            own, state = repository.record, await repository.state()
            before = own.tip
            await repository.fetch_branch(state)
            async with open_source(repository.folder, checkout) as source:
                if source.is_the_users:
                    record.note("branch", await show_branch(source, repository.mirror, own))
                # The agent may have fetched and merged a newer base than the server knows of.
                if state.is_unfinished or own.tip != before or not state.is_on_branch:
                    await update_base(repository, record, source, checkout)
            own.base_commit = await repository.fork_point(own.tip)
            return replace(place, base_commit=own.base_commit, notes=tuple(record.notes.values()))

    async def diff(self, place: Workplace) -> str | None:
        if not (place.base_commit and place.folder.is_dir()):
            return None
        async with open_repository(place) as (_, repository):
            return await diff_of(repository) if repository else None

    async def clean_up(self, place: Workplace, checkout: Checkout | None) -> None:
        async with open_repository(place) as (record, repository):
            if repository:
                await remove_repository(repository, record, checkout)
            else:
                await remove_plain_folder(TaskFolder(place.folder))
