"""The `local` executor: it gives each task an empty folder or a repository of its own, and sets it up."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from wipline.plugins import Changes, Checkout, Executor, Failed, LaunchRequest, Workplace
from wipline.plugins.local.catching_up import conclude, files_with_markers
from wipline.plugins.local.checkouts import prepare_repository, update_base
from wipline.plugins.local.clean_up import remove_plain_folder, remove_repository
from wipline.plugins.local.diffs import changes_in
from wipline.plugins.local.files import Kind
from wipline.plugins.local.folders import TaskFolder
from wipline.plugins.local.fresh_checkouts import remove_fresh_checkouts
from wipline.plugins.local.git import printable
from wipline.plugins.local.joins import join
from wipline.plugins.local.opening import abandon_launch, open_folder, open_repository
from wipline.plugins.local.publishing import save_commits
from wipline.plugins.local.records import LaunchRecord, Record
from wipline.plugins.local.repositories import TaskRepository
from wipline.plugins.local.scripts import Shell, run_setup_script
from wipline.plugins.local.settings import LocalSettings
from wipline.plugins.local.sources import find_repository
from wipline.plugins.local.submodules import update_submodules
from wipline.plugins.local.wrappers import wrap


@dataclass(frozen=True, kw_only=True)
class _LaunchedPlace(Workplace):
    launch_id: str = field(compare=False)


class LocalExecutor(Executor[LocalSettings]):
    kind = "local"
    settings_type = LocalSettings

    async def prepare(self, settings: LocalSettings, request: LaunchRequest) -> Workplace:
        folder = TaskFolder.of_task(request.work_dir, request.task_id)
        command = wrap(settings.wrapper, request.command, folder.path)
        place = _LaunchedPlace(folder=folder.path, command=command, launch_id=secrets.token_hex(16))
        try:
            async with open_folder(folder, request.sandbox, taking_over=True) as record:
                place = await _make(place, folder, record, request)
                assert record.launch
                record.launch.is_setting_up = bool(settings.setup_script and not record.is_set_up)
            # The lock is not held meanwhile, so that a frozen server cannot keep the task from another.
            if record.launch.is_setting_up:
                shell = Shell(settings.wrapper, request.sandbox, request.environment)
                await run_setup_script(settings.setup_script, shell, place, place.launch_id)
                async with open_folder(folder, request.sandbox) as record:
                    if not (record.launch and record.launch.id == place.launch_id):
                        raise Failed(f"Another launch has taken {folder.path} over.")
                    record.is_set_up, record.launch.is_setting_up = True, False
        except BaseException:
            await self.abandon(place)
            raise
        return place

    async def abandon(self, place: Workplace) -> None:
        folder = TaskFolder(place.folder)

        def is_latest(record: Record) -> bool:
            return isinstance(place, _LaunchedPlace) and bool(
                record.launch and record.launch.id == place.launch_id
            )

        # A launch that was stopped while it waited for the lock must not wait for it again.
        if is_latest(folder.read()):
            async with open_folder(folder, place.sandbox) as record:
                if is_latest(record):
                    await abandon_launch(folder, record)

    async def end_turn(self, place: Workplace, checkout: Checkout | None) -> Workplace:
        if not (place.branch and checkout and place.folder.is_dir()):
            return place
        async with open_repository(place) as repository:
            if not repository:
                return place
            own, before = repository.record, repository.record.tip
            repository.folder_record.send_back = None
            await conclude(repository)
            try:
                state = await save_commits(repository, checkout)
            except Failed:
                # The agent may have fetched a newer base without its history, which the server can get.
                await update_base(repository, checkout)
                state = await save_commits(repository, checkout)
            # The agent may have fetched and merged a newer base than the server knows of.
            if state.is_unfinished or own.tip != before or not state.is_on_branch:
                await update_base(repository, checkout)
                await update_submodules(repository, checkout)
            own.base_commit = await repository.fork_point(own.tip)
            return replace(place, base_commit=own.base_commit, notes=_notes_in(repository.folder_record))

    async def diff(self, place: Workplace) -> str | None:
        changes = await self.changes(place)
        return changes.diff if changes else None

    async def changes(self, place: Workplace) -> Changes | None:
        if not (place.base_commit and place.folder.is_dir()):
            return None
        async with open_repository(place) as repository:
            return await changes_in(repository) if repository else None

    async def conflicts(self, place: Workplace, checkout: Checkout) -> Sequence[str]:
        async with open_repository(place) as repository:
            if not (repository and (snapshot := repository.record.snapshot)):
                return ()
            await update_base(repository, checkout)
            paths = await files_with_markers(repository, snapshot)
            paths = paths or (await join(repository.reader, snapshot, repository.record.base_tip)).conflicts
        return [printable(path) for path in paths]

    async def clean_up(self, place: Workplace, checkout: Checkout | None) -> None:
        folder = TaskFolder(place.folder)
        async with open_folder(folder, place.sandbox, taking_over=True) as record:
            await remove_fresh_checkouts(folder)
            if repository := TaskRepository.of(folder, record, place.sandbox):
                await remove_repository(repository, checkout)
            else:
                await remove_plain_folder(folder, record)


async def _make(
    place: _LaunchedPlace, folder: TaskFolder, record: Record, request: LaunchRequest
) -> _LaunchedPlace:
    """Makes the folder or finds it again, and records this launch as its latest."""
    is_new = not folder.path.is_dir()
    launch = LaunchRecord(
        id=place.launch_id, made_the_folder=is_new, had_a_repository=bool(record.repository)
    )
    try:
        if request.checkout:
            await prepare_repository(folder, record, request.checkout, request)
        elif is_new:
            await folder.forget(record)
            folder.path.mkdir(mode=0o700)
    finally:
        record.launch = launch
    if not (repository := TaskRepository.of(folder, record, request.sandbox)):
        return place
    return replace(
        place,
        subfolder=await _subfolder_of(repository, request.checkout),
        branch=repository.record.branch,
        base_commit=repository.record.base_commit,
        ref_commit=repository.record.start if repository.record.followed else None,
        read_paths=repository.read_paths,
        notes=_notes_in(record),
    )


async def _subfolder_of(repository: TaskRepository, checkout: Checkout | None) -> str:
    subfolder = (await find_repository(checkout.path)).subfolder if checkout and checkout.path else ""
    if repository.files.kind(subfolder) is not Kind.FOLDER:
        raise Failed(
            f"The task's branch has no folder {subfolder}, where the repository's path says to start. "
            "Put it on the base or in the task's folder, or change that path."
        )
    return subfolder


def _notes_in(record: Record) -> tuple[str, ...]:
    return tuple(record.notes.values())
