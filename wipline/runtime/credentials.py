"""Finds the actor that a secret belongs to, and whether a browser has signed out."""

import hmac

import sqlalchemy as sa

from wipline.domain.core.actors import OWNER, Actor, Token, hash_of
from wipline.domain.core.events import Notice, Topic
from wipline.domain.core.ids import NO_WORKSPACE
from wipline.domain.core.refusals import Code, Refusal
from wipline.domain.core.rows import fetch_by_id, fetch_where
from wipline.domain.core.storage.database import Database
from wipline.domain.core.workspaces import Workspace
from wipline.domain.model.sign_outs import EVERY_SIGN_IN, SignOut, new_sign_in_id

SIGN_INS_CACHED = 10_000


class TokenPaused(Refusal):
    """Refuses a restored token whose workspace has not been resumed. It fits a WebSocket's close frame."""

    def __init__(self) -> None:
        message = (
            "This token is paused, because its workspace was restored from a backup. "
            "Ask the server's owner to resume it."
        )
        super().__init__(Code.FORBIDDEN, message)


class Credentials:
    """Looks tokens up by their hash, and caches them until any token changes. Sign-ins are cached too."""

    def __init__(self, database: Database, owner_secret: str) -> None:
        self._database = database
        self._owner_hash = hash_of(owner_secret)
        self._actors: dict[str, Actor] = {}
        self._signed_out: dict[str, bool] = {}

    def on_notice(self, notice: Notice) -> None:
        if Topic.TOKENS in notice.topics:
            self._actors = {}
        if notice.workspace_id in (None, NO_WORKSPACE):
            self._signed_out = {}

    def is_cached(self, secret_hash: str) -> bool:
        """Whether the secret is known to be good, with no read."""
        return secret_hash in self._actors or hmac.compare_digest(secret_hash, self._owner_hash)

    async def actor_with(self, secret_hash: str, sign_in_id: str | None = None) -> Actor | None:
        """Returns the secret's actor, unless it came in the cookie of a sign-in that has ended.

        Raises TokenPaused for a restored token that the owner has not yet let in.
        """
        if sign_in_id and await self.has_signed_out(sign_in_id):
            return None
        if hmac.compare_digest(secret_hash, self._owner_hash):
            return OWNER
        # If a token is revoked during the read, this is no longer the dictionary in use.
        actors = self._actors
        if secret_hash not in actors:
            for token, workspace in await self._database.read(_tokens_with, secret_hash):
                if workspace and workspace.pauses_token(token.id):
                    raise TokenPaused
                actors[secret_hash] = token.actor
        return actors.get(secret_hash)

    async def new_sign_in_id(self) -> str:
        (last_restore,) = await self._database.read(fetch_by_id, SignOut, [EVERY_SIGN_IN])
        return new_sign_in_id(last_restore)

    async def has_signed_out(self, sign_in_id: str) -> bool:
        if len(self._signed_out) > SIGN_INS_CACHED:
            self._signed_out = {}
        # As with tokens, a sign-out during the read replaces the dictionary.
        known = self._signed_out
        if sign_in_id not in known:
            found = await self._database.read(fetch_where, SignOut, "id", [sign_in_id, EVERY_SIGN_IN])
            known[sign_in_id] = any(each.ends(sign_in_id) for each in found)
        return known[sign_in_id]


def _tokens_with(connection: sa.Connection, secret_hash: str) -> list[tuple[Token, Workspace | None]]:
    found = fetch_where(connection, Token, "secret_hash", [secret_hash])
    workspaces = fetch_by_id(connection, Workspace, [token.workspace_id for token in found]) if found else []
    return list(zip(found, workspaces, strict=True))
