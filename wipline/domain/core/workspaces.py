"""Workspaces. Every other row belongs to one, and each has its own writer and event log."""

from wipline.domain.core.events import Change
from wipline.domain.core.ids import Micros, Stamp, id_at
from wipline.domain.core.rows import Row, table_of

MESSAGE_QUEUE_LIMIT = 100


class Workspace(Row, frozen=True, kw_only=True):
    name: str
    created_at: Micros
    default_agent_profile_id: str | None = None
    message_queue_limit: int = MESSAGE_QUEUE_LIMIT
    restore_stamp: Stamp | None = None
    """Set by a restore, until the owner resumes the workspace. Rows with earlier ids came from the backup."""

    @property
    def paused(self) -> bool:
        return self.restore_stamp is not None

    def pauses_token(self, token_id: str) -> bool:
        """Whether the token came from the backup, and so may have been revoked since."""
        return self.restore_stamp is not None and token_id < id_at(self.id, self.restore_stamp)


class WorkspaceChange(Change, frozen=True, kw_only=True):
    workspace: Workspace

    def concerns(self, workflow_id: str) -> bool:
        return self.deleted


workspaces = table_of(Workspace, "workspaces", "workspace")
