"""Who runs a command: actors, their roles, and the tokens that they sign in with."""

import hashlib
import secrets
from enum import StrEnum

import msgspec
import sqlalchemy as sa

from wipline.domain.core.events import Cause, StoredActor
from wipline.domain.core.ids import Micros, workspace_of
from wipline.domain.core.refusals import Code, Refusal
from wipline.domain.core.rows import Row, table_of


class Role(StrEnum):
    VIEWER = "VIEWER"
    MEMBER = "MEMBER"
    ADMIN = "ADMIN"


_RANK = {role: rank for rank, role in enumerate(Role)}


class Actor(msgspec.Struct, frozen=True, kw_only=True):
    """Whoever runs a command: a person, an agent, a watcher or the server itself."""

    role: Role = Role.ADMIN
    workspace_id: str | None = None
    """The one workspace that it sees. None for the server's owner, and for the server itself."""
    token_id: str | None = None
    token_name: str | None = None
    cause: Cause = Cause.USER
    task_id: str | None = None
    """For an agent, the task that it works on."""

    @property
    def is_a_person(self) -> bool:
        return self.cause is Cause.USER

    @property
    def is_owner(self) -> bool:
        return self.workspace_id is None

    @property
    def stored(self) -> StoredActor:
        return StoredActor(
            cause=self.cause, token_id=self.token_id, token_name=self.token_name, task_id=self.task_id
        )

    def sees(self, row_id: str) -> bool:
        """Whether the row with this id is in a workspace that the actor may read."""
        workspace_id = workspace_of(row_id)
        return workspace_id is not None and (self.is_owner or workspace_id == self.workspace_id)

    def require(self, role: Role) -> None:
        if _RANK[self.role] < _RANK[role]:
            message = f"A {self.role} token cannot do this. Use a token whose role is {role} or higher."
            raise Refusal(Code.FORBIDDEN, message)

    def require_owner(self, act: str, *field: str) -> None:
        if not self.is_owner:
            raise owner_only(act, *field)


def owner_only(act: str, *field: str) -> Refusal:
    return Refusal(Code.FORBIDDEN, f"Only the server's owner can {act}. Use the owner's token.", *field)


OWNER = Actor()
SERVER = Actor(cause=Cause.WORKFLOW)
WATCHER = Actor(cause=Cause.WATCHER)


class Token(Row, frozen=True, kw_only=True):
    """A secret's hash, with the workspace and the role that it gives access to."""

    workspace_id: str
    name: str
    role: Role
    secret_hash: str
    created_at: Micros
    task_id: str | None = None
    """The task of an agent's token, which lasts while a runner holds its session."""

    @property
    def actor(self) -> Actor:
        cause = Cause.AGENT if self.task_id else Cause.USER
        return Actor(
            role=self.role,
            workspace_id=self.workspace_id,
            token_id=self.id,
            token_name=self.name,
            cause=cause,
            task_id=self.task_id,
        )


tokens = table_of(
    Token,
    "tokens",
    "token",
    sa.Index("tokens_by_secret", "secret_hash", unique=True),
    sa.Index("tokens_by_workspace", "workspace_id"),
)


def new_secret() -> str:
    return f"wl_{secrets.token_urlsafe(32)}"


def hash_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
