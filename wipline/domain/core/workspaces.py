"""Workspaces. Every other row belongs to one, and each has its own writer and event log."""

from wipline.domain.core.events import Change
from wipline.domain.core.ids import Micros
from wipline.domain.core.rows import Row, table_of

MESSAGE_QUEUE_LIMIT = 100


class Workspace(Row, frozen=True, kw_only=True):
    name: str
    created_at: Micros
    default_agent_profile_id: str | None = None
    message_queue_limit: int = MESSAGE_QUEUE_LIMIT


class WorkspaceChange(Change, frozen=True, kw_only=True):
    workspace: Workspace

    def concerns(self, workflow_id: str) -> bool:
        return self.deleted


workspaces = table_of(Workspace, "workspaces", "workspace")
