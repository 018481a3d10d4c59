"""Finds the actor that a secret belongs to, and whether a browser has signed out."""

import hmac

from wipline.domain.core.actors import OWNER, Actor, Token, hash_of
from wipline.domain.core.events import Notice, Topic
from wipline.domain.core.ids import NO_WORKSPACE
from wipline.domain.core.rows import fetch_where
from wipline.domain.core.storage.database import Database
from wipline.domain.model.sign_outs import EVERY_SIGN_IN, SignOut

SIGN_INS_CACHED = 10_000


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
        """Returns the secret's actor, unless it came in the cookie of a sign-in that has ended."""
        if sign_in_id and await self.has_signed_out(sign_in_id):
            return None
        if hmac.compare_digest(secret_hash, self._owner_hash):
            return OWNER
        # If a token is revoked during the read, this is no longer the dictionary in use.
        actors = self._actors
        if secret_hash not in actors:
            for token in await self._database.read(fetch_where, Token, "secret_hash", [secret_hash]):
                actors[secret_hash] = token.actor
        return actors.get(secret_hash)

    async def has_signed_out(self, sign_in_id: str) -> bool:
        if len(self._signed_out) > SIGN_INS_CACHED:
            self._signed_out = {}
        # As with tokens, a sign-out during the read replaces the dictionary.
        known = self._signed_out
        if sign_in_id not in known:
            found = await self._database.read(fetch_where, SignOut, "id", [sign_in_id, EVERY_SIGN_IN])
            known[sign_in_id] = any(each.ends(sign_in_id) for each in found)
        return known[sign_in_id]
