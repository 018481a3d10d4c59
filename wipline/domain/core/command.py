"""Every change is a command, and every way into Wipline runs the same ones."""

from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from wipline.domain.core.actors import Role, Token
from wipline.domain.core.refusals import Refusal, not_found
from wipline.domain.core.rows import Row
from wipline.domain.core.transaction import Transaction
from wipline.domain.core.workspaces import Workspace

T = TypeVar("T")

Unset = msgspec.UnsetType
UNSET = msgspec.UNSET
"""In an update, leaves the field as it is."""


class Command(msgspec.Struct, Generic[T], frozen=True):
    """Its first field is the id of a row of type `about`, which says whose workspace it runs in."""

    about: ClassVar[type[Row]] = Workspace
    needs: ClassVar[Role] = Role.ADMIN

    def run(self, tx: Transaction) -> T:
        raise NotImplementedError

    def subject(self) -> tuple[str, tuple[str, ...]]:
        """That id, and the field that gave it."""
        field = self.__struct_fields__[0]
        return getattr(self, field), (field,)

    def unseen(self) -> Refusal:
        return not_found(self.about.noun, *self.subject()[1])

    def authorize(self, tx: Transaction) -> None:
        if tx.actor.token_id is not None:
            # The token may have been revoked or demoted while the command waited.
            token = tx.find(Token, tx.actor.token_id)
            if token is None:
                raise self.unseen()
            tx.actor = token.actor
        if tx.find(self.about, self.subject()[0]) is None:
            raise self.unseen()
        tx.actor.require(self.needs)

    def given(self, *fields: str) -> dict[str, Any]:
        return {field: value for field in fields if (value := getattr(self, field)) is not UNSET}
