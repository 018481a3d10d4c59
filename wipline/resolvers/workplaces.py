"""Defines the mutations of repositories and executor profiles."""

from typing import Annotated

import strawberry

from wipline.domain.commands.edits import as_edit
from wipline.domain.commands.executor_profiles import (
    CreateExecutorProfile,
    DeleteExecutorProfile,
    UpdateExecutorProfile,
)
from wipline.domain.commands.folders import ForgetFolder, RemoveFolder
from wipline.domain.commands.repositories import CreateRepository, DeleteRepository, UpdateRepository
from wipline.domain.commands.task_controls import GiveUpFolder, RefreshDiff
from wipline.domain.model.workplaces import CHECK_SECONDS
from wipline.resolvers.translation import ORIGINAL, Id, given, mutation
from wipline.schema import inputs
from wipline.schema.context import Info
from wipline.schema.payloads import ExecutorProfilePayload, RepositoryPayload, TaskPayload

_DEFAULTS = {"local_base": False, "copy_files": (), "check_timeout_seconds": CHECK_SECONDS}
"""What null stands for in a repository's settings."""


@strawberry.type
class WorkplaceMutations:
    @mutation("Add a repository. Owner only.")
    async def repository_create(info: Info, input: inputs.RepositoryCreateInput) -> RepositoryPayload:
        return await _save(info, CreateRepository(**given(input, **_DEFAULTS)))

    @mutation("Change a repository. Owner only.")
    async def repository_update(
        info: Info,
        id: Id,
        input: inputs.RepositoryUpdateInput,
        original: Annotated[inputs.RepositoryUpdateInput | None, ORIGINAL] = None,
    ) -> RepositoryPayload:
        return await _save(info, UpdateRepository(id, **given(input, name="", **_DEFAULTS)), original)

    @mutation("Forget a repository that no workflow or unarchived task uses. No file is deleted. Owner only.")
    async def repository_delete(info: Info, id: Id) -> None:
        await info.context.run(DeleteRepository(id))

    @mutation("Create an executor profile. Owner only.")
    async def executor_profile_create(
        info: Info, input: inputs.ExecutorProfileCreateInput
    ) -> ExecutorProfilePayload:
        return ExecutorProfilePayload(
            executor_profile=await info.context.run(CreateExecutorProfile(**given(input)))
        )

    @mutation("Change an executor profile. Owner only.")
    async def executor_profile_update(
        info: Info,
        id: Id,
        input: inputs.ExecutorProfileUpdateInput,
        original: Annotated[inputs.ExecutorProfileUpdateInput | None, ORIGINAL] = None,
    ) -> ExecutorProfilePayload:
        update = UpdateExecutorProfile(id, **given(input, name="", settings={}))
        edit = as_edit(update, given(original))
        return ExecutorProfilePayload(executor_profile=await info.context.run(edit))

    @mutation("Delete an executor profile that no agent profile, watch or task uses. Owner only.")
    async def executor_profile_delete(info: Info, id: Id) -> None:
        await info.context.run(DeleteExecutorProfile(id))

    @mutation("Have a task's diff and conflicts worked out again, in the background, unless it is at work.")
    async def task_refresh_diff(info: Info, id: Id) -> TaskPayload:
        return TaskPayload(task=await info.context.run(RefreshDiff(id)))

    @mutation("Check one of the keptFolders again, and remove it if all its work is somewhere else too.")
    async def folder_remove(info: Info, id: Id) -> None:
        await info.context.run(RemoveFolder(id))

    @mutation("Take a folder off the keptFolders. No file is deleted.")
    async def folder_forget(info: Info, id: Id) -> None:
        await info.context.run(ForgetFolder(id))

    @mutation("Let any host go on with a task whose own host is gone. Work that was not pushed stays behind.")
    async def task_give_up_worktree(info: Info, id: Id) -> TaskPayload:
        return TaskPayload(task=await info.context.run(GiveUpFolder(id)))


async def _save(
    info: Info,
    command: CreateRepository | UpdateRepository,
    original: inputs.RepositoryUpdateInput | None = None,
) -> RepositoryPayload:
    path = command.path if isinstance(command.path, str) else None
    await info.context.installation.repository_paths.check(info.context.actor, path)
    edit = as_edit(command, given(original))
    return RepositoryPayload(repository=await info.context.run(edit))
