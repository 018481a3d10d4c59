"""The base class of commands. Every change is one, whichever API it comes through."""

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
    """One change to a workspace. The writer calls `authorize`, and then `run`.

    Its first field is the id of a row of type `about`, which says whose workspace it runs in. The actor must
    have the role in `needs`. An agent is refused it unless `agent_rights` lists it.
    """

    about: ClassVar[type[Row]] = Workspace
    needs: ClassVar[Role] = Role.ADMIN

    def run(self, tx: Transaction) -> T:
        raise NotImplementedError

    def subject(self) -> tuple[str, tuple[str, ...]]:
        """Returns the id that the command is about, and the path of the field that gave it."""
        field = self.__struct_fields__[0]
        return getattr(self, field), (field,)

    def unwrapped(self) -> "Command[Any]":
        """Returns the change that was asked for: this command, unless it only wraps another."""
        return self

    def not_found_refusal(self) -> Refusal:
        """The refusal for a subject that is missing, or that the actor may not see."""
        return not_found(self.about.noun, *self.subject()[1])

    def authorize(self, tx: Transaction) -> None:
        if tx.actor.token_id is not None:
            # The token may have been revoked or demoted while the command waited.
            token = tx.find(Token, tx.actor.token_id)
            if token is None:
                raise self.not_found_refusal()
            tx.actor = token.actor
        if tx.find(self.about, self.subject()[0]) is None:
            raise self.not_found_refusal()
        tx.actor.require(self.needs)

    def given(self, *fields: str) -> dict[str, Any]:
        """Returns the values of these fields, leaving out any that is `UNSET`."""
        return {field: value for field in fields if (value := getattr(self, field)) is not UNSET}
