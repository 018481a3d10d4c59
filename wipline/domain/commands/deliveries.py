"""Begins and ends the delivery of a page of events to a listener."""

from wipline.domain.commands.reports import LeaseReport
from wipline.domain.core import limits
from wipline.domain.core.command import Command
from wipline.domain.core.events import EventKind, Topic
from wipline.domain.core.ids import Micros, wall_clock
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.leases import LeaseKey
from wipline.domain.model.listeners import Listener, ListenerChange
from wipline.domain.operations import leases, restores


class BeginDelivery(Command[tuple[Listener, LeaseKey] | None], frozen=True):
    """Leases a listener for one page of events. Answers None if it is not due, or another server has it."""

    about = Listener
    id: str
    lease_length: Micros

    def run(self, tx: Transaction) -> tuple[Listener, LeaseKey] | None:
        restores.require_resumed(tx)
        listener = tx.get(Listener, self.id)
        if listener.paused or listener.due_at > wall_clock() or leases.is_held(tx, self.id):
            return None
        # Another server may have delivered the rest since this one looked.
        if listener.delivered_up_to == tx.last_event:
            return None
        return listener, leases.take(tx, self.id, self.lease_length)


class SaveCursor(LeaseReport[None], frozen=True):
    """Saves how far a slow delivery has got, so that little is repeated if it is cut off."""

    delivered_up_to: int

    def run(self, tx: Transaction) -> None:
        tx.put(replace(tx.get(Listener, self.id), delivered_up_to=self.delivered_up_to))


class EndDelivery(LeaseReport[None], frozen=True):
    """Saves how far the listener got, and when it should be tried again if it failed."""

    delivered_up_to: int
    error: str | None = None
    failures: int = 0
    wait: Micros = 0

    def run(self, tx: Transaction) -> None:
        before = tx.get(Listener, self.id)
        leases.end(tx, self.id)
        listener = replace(
            before,
            delivered_up_to=self.delivered_up_to,
            last_error=self.error and limits.cut(self.error, limits.ERROR),
            failures=self.failures,
            due_at=wall_clock() + self.wait if self.wait else 0,
        )
        tx.put(listener)
        if listener.last_error != before.last_error:
            tx.record(ListenerChange(kind=EventKind.LISTENER_CHANGED, listener=listener))
        tx.wake(Topic.LISTENERS)
