"""Sets up a workspace's first board, and the workspace too if need be. All of it happens, or none."""

import hashlib
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from wipline.domain.commands.profiles import CreateProfile
from wipline.domain.commands.repositories import CreateRepository
from wipline.domain.commands.tasks import CreateTask
from wipline.domain.commands.templates import CreateFromTemplate
from wipline.domain.commands.workspaces import CreateWorkspace
from wipline.domain.core import limits
from wipline.domain.core.command import Command
from wipline.domain.core.refusals import Code, Refusal, within
from wipline.domain.core.transaction import Transaction
from wipline.domain.core.workspaces import Workspace
from wipline.domain.model.tasks import Task
from wipline.domain.model.workflows import Workflow
from wipline.domain.model.workplaces import Repository


class FirstBoard(NamedTuple):
    """The answer to `SetUpBoard`. `created` is false if the workspace had a workflow already."""

    workflow: Workflow
    task: Task | None
    created: bool


def workspace_id_for(idempotency_key: str) -> str:
    """Returns the id of the workspace that a key makes. Repeats thus meet in one writer, on any server."""
    return hashlib.sha256(idempotency_key.encode(errors="surrogatepass")).hexdigest()[:12]


class SetUpBoard(Command[FirstBoard], frozen=True):
    """Creates each part that is given. The mappings hold the fields of the command that creates it."""

    workspace_id: str
    workflow: Mapping[str, Any]
    new_workspace: CreateWorkspace | None = None
    profile: Mapping[str, Any] | None = None
    repository_path: str | None = None
    task_title: str | None = None

    def not_found_refusal(self) -> Refusal:
        return self.new_workspace.not_found_refusal() if self.new_workspace else super().not_found_refusal()

    def authorize(self, tx: Transaction) -> None:
        if self.new_workspace:
            self.new_workspace.authorize(tx)
        else:
            super().authorize(tx)

    def run(self, tx: Transaction) -> FirstBoard:
        if self.new_workspace and tx.find(Workspace, self.workspace_id) is None:
            if tx.last_event:
                message = "The workspace that this key made has been deleted. Send another key."
                raise Refusal(Code.STALE, message, "workspace", "idempotency_key")
            with within("workspace"):
                self.new_workspace.run(tx)
        elif workflows := tx.select_by(Workflow, "workspace_id", self.workspace_id):
            return FirstBoard(min(workflows, key=lambda each: each.id), None, created=False)
        repository_id = self._add_repository(tx, self.repository_path) if self.repository_path else None
        if self.profile:
            with within("profile"):
                CreateProfile(self.workspace_id, **self.profile).run(tx)
        with within("workflow"):
            workflow = CreateFromTemplate(
                self.workspace_id, repository_id=repository_id, **self.workflow
            ).run(tx)
        return FirstBoard(workflow, self._add_task(tx, workflow), created=True)

    def _add_repository(self, tx: Transaction, path: str) -> str:
        """Returns the id of the repository at a path, which is added unless the workspace has it."""
        for repository in tx.select_by(Repository, "workspace_id", self.workspace_id):
            if repository.path == path and tx.actor.is_owner:
                return repository.id
        try:
            name = limits.cut(PurePosixPath(path).name or path, limits.NAME)
            return CreateRepository(self.workspace_id, name, path).run(tx).id
        except Refusal as refusal:
            refusal.field = ("repository_path",)
            raise

    def _add_task(self, tx: Transaction, workflow: Workflow) -> Task | None:
        try:
            return CreateTask(workflow.id, self.task_title).run(tx).task if self.task_title else None
        except Refusal as refusal:
            refusal.field = ("task_title",)
            raise
