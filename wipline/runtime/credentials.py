"""Finds the actor that a secret belongs to."""

import hmac

from wipline.domain.core.actors import OWNER, Actor, Token, hash_of
from wipline.domain.core.events import Notice, Topic
from wipline.domain.core.rows import fetch_where
from wipline.domain.core.storage.database import Database


class Credentials:
    """Looks tokens up by their hash, and caches them until any token changes."""

    def __init__(self, database: Database, owner_secret: str) -> None:
        self._database = database
        self._owner_hash = hash_of(owner_secret)
        self._actors: dict[str, Actor] = {}

    def on_notice(self, notice: Notice) -> None:
        if Topic.TOKENS in notice.topics:
            self._actors = {}

    def is_cached(self, secret_hash: str) -> bool:
        """Whether the secret is known to be good, with no read."""
        return secret_hash in self._actors or hmac.compare_digest(secret_hash, self._owner_hash)

    async def actor_with(self, secret_hash: str) -> Actor | None:
        if hmac.compare_digest(secret_hash, self._owner_hash):
            return OWNER
        # If a token is revoked during the read, this is no longer the dictionary in use.
        actors = self._actors
        if secret_hash not in actors:
            for token in await self._database.read(fetch_where, Token, "secret_hash", [secret_hash]):
                actors[secret_hash] = token.actor
        return actors.get(secret_hash)
