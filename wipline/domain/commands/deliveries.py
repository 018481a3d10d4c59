"""A server's claim of a listener that is behind, and its report of how far the listener got."""

from wipline.domain.core import limits
from wipline.domain.core.command import Command
from wipline.domain.core.events import EventKind, Topic
from wipline.domain.core.ids import Micros, wall_clock
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.listeners import Listener, ListenerChange


class BeginDelivery(Command[Listener | None], frozen=True):
    """Answers None if another server has it."""

    about = Listener
    id: str
    lease: Micros

    def run(self, tx: Transaction) -> Listener | None:
        listener = tx.get(Listener, self.id)
        if listener.paused or listener.due_at > wall_clock():
            return None
        return tx.put(replace(listener, due_at=wall_clock() + self.lease, fence=listener.fence + 1))


class KeepDelivery(Command[bool], frozen=True):
    """Answers False if the listener is no longer this server's."""

    about = Listener
    id: str
    fence: int
    delivered_up_to: int
    lease: Micros

    def run(self, tx: Transaction) -> bool:
        listener = tx.get(Listener, self.id)
        if listener.fence == self.fence:
            tx.put(replace(listener, delivered_up_to=self.delivered_up_to, due_at=wall_clock() + self.lease))
        return listener.fence == self.fence


class EndDelivery(Command[None], frozen=True):
    about = Listener
    id: str
    fence: int
    delivered_up_to: int
    error: str | None
    failures: int
    wait: Micros

    def run(self, tx: Transaction) -> None:
        before = tx.get(Listener, self.id)
        if before.fence != self.fence:
            return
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
