"""The base classes of the commands with which a runner reports on work that it holds a lease for."""

from wipline.domain.core.command import Command, T
from wipline.domain.core.refusals import Code, Refusal
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.sessions import Session, Turn
from wipline.domain.operations import leases


class LeaseReport(Command[T], frozen=True):
    """A report from the holder of a lease. It is refused once that lease has ended."""

    id: str
    fence: int

    def authorize(self, tx: Transaction) -> None:
        if not leases.is_held(tx, self.id, self.fence):
            raise Refusal(Code.STALE, "This runner no longer holds the lease.")


class SessionReport(LeaseReport[T], frozen=True):
    """A report from the runner that holds a session's lease. Each is safe to send twice."""

    def session(self, tx: Transaction) -> Session:
        return tx.get(Session, self.id)

    def turn(self, tx: Transaction, turn_id: str | None = None) -> Turn | None:
        """The session's present turn, if it is the one that is meant."""
        present_id = self.session(tx).turn_id
        return tx.get(Turn, present_id) if present_id and turn_id in (None, present_id) else None
