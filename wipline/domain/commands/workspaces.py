"""Makes, changes and deletes workspaces."""

from wipline.domain.core.actors import owner_only
from wipline.domain.core.command import UNSET, Command, Unset
from wipline.domain.core.events import EventKind, Topic
from wipline.domain.core.ids import new_workspace_id
from wipline.domain.core.limits import QUEUE, check_name, check_range
from wipline.domain.core.refusals import Refusal
from wipline.domain.core.rows import metadata, replace
from wipline.domain.core.storage.lookups import in_workspace
from wipline.domain.core.transaction import Transaction
from wipline.domain.core.workspaces import Workspace, WorkspaceChange
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.workplaces import Workplace, workplaces
from wipline.domain.operations import indexing, jobs, restores


def save_workspace(tx: Transaction, workspace: Workspace) -> Workspace:
    tx.put(workspace)
    tx.record(WorkspaceChange(kind=EventKind.WORKSPACE_CHANGED, workspace=workspace))
    return workspace


class CreateWorkspace(Command[Workspace], frozen=True):
    id: str
    name: str

    @classmethod
    def named(cls, name: str) -> "CreateWorkspace":
        return cls(new_workspace_id(), name)

    def not_found_refusal(self) -> Refusal:
        return owner_only("create a workspace")

    def authorize(self, tx: Transaction) -> None:
        tx.actor.require_owner("create a workspace")

    def run(self, tx: Transaction) -> Workspace:
        return save_workspace(tx, Workspace(id=self.id, name=check_name(self.name), created_at=tx.now()))


class UpdateWorkspace(Command[Workspace], frozen=True):
    id: str
    name: str | Unset = UNSET
    default_agent_profile_id: str | Unset | None = UNSET
    message_queue_limit: int | Unset = UNSET

    def run(self, tx: Transaction) -> Workspace:
        workspace = replace(tx.get(Workspace, self.id), **self.given(*self.__struct_fields__))
        check_range(workspace.message_queue_limit, 1, QUEUE, "message_queue_limit")
        if workspace.default_agent_profile_id is not None:
            tx.get(AgentProfile, workspace.default_agent_profile_id, "default_agent_profile_id")
        return save_workspace(tx, replace(workspace, name=check_name(workspace.name)))


class DeleteWorkspace(Command[None], frozen=True):
    """Deletes a workspace's rows. Those of its folders stay until each folder has been cleaned up."""

    id: str

    def run(self, tx: Transaction) -> None:
        tx.actor.require_owner("delete a workspace")
        workspace = tx.get(Workspace, self.id)
        for table in metadata.sorted_tables:
            if "workspace_id" in table.c and table is not workplaces:
                # By its primary key, or every other workspace's rows would be read too.
                its_own = (
                    in_workspace(self.id, table.c.id) if "id" in table.c else table.c.workspace_id == self.id
                )
                tx.execute(table.delete().where(its_own))
        indexing.erase_workspace(tx)
        tx.clear_cache()
        folders = tx.select(Workplace, workplaces.select().where(in_workspace(self.id, workplaces.c.id)))
        for workplace in folders:
            tx.put(replace(workplace, repository_id=None))
            jobs.clean_up(tx, workplace.id)
        if workspace.paused:
            restores.keep_folders(tx)
        tx.delete(workspace)
        tx.record(WorkspaceChange(kind=EventKind.WORKSPACE_CHANGED, workspace=workspace, deleted=True))
        for topic in Topic:
            tx.wake(topic)
