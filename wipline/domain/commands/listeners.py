"""Creates, changes and deletes listeners. Their settings name addresses, so only the owner does."""

from typing import Any

from wipline.domain.core import limits
from wipline.domain.core.catalog import Family, check_plugin
from wipline.domain.core.command import UNSET, Command, Unset
from wipline.domain.core.events import EventKind, Topic, number_in
from wipline.domain.core.refusals import invalid
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.listeners import Listener, ListenerChange
from wipline.domain.operations import leases


class CreateListener(Command[Listener], frozen=True):
    workspace_id: str
    kind: str
    settings: Any
    event_kinds: tuple[EventKind, ...] | None = None
    secret_variable: str | None = None
    paused: bool = False
    after: str | None = None

    def run(self, tx: Transaction) -> Listener:
        fields = self.given("workspace_id", "kind", *_SETTINGS)
        return _save(tx, Listener(id=tx.new_id(), delivered_up_to=tx.last_event, **fields), self.after)


class UpdateListener(Command[Listener], frozen=True):
    """Changes a listener, stops any delivery under way, and ends its back-off."""

    about = Listener
    id: str
    settings: Any = UNSET
    event_kinds: tuple[EventKind, ...] | Unset | None = UNSET
    secret_variable: str | Unset | None = UNSET
    paused: bool | Unset = UNSET
    after: str | None = None

    def run(self, tx: Transaction) -> Listener:
        leases.revoke(tx, self.id)
        return _save(tx, replace(tx.get(Listener, self.id), due_at=0, **self.given(*_SETTINGS)), self.after)


class DeleteListener(Command[None], frozen=True):
    about = Listener
    id: str

    def run(self, tx: Transaction) -> None:
        tx.actor.require_owner("delete a listener")
        listener = tx.get(Listener, self.id)
        tx.delete(listener)
        leases.revoke(tx, self.id)
        tx.record(ListenerChange(kind=EventKind.LISTENER_CHANGED, listener=listener, deleted=True))
        tx.wake(Topic.LISTENERS)


_SETTINGS = ("settings", "event_kinds", "secret_variable", "paused")


def _save(tx: Transaction, listener: Listener, after: str | None) -> Listener:
    tx.actor.require_owner("say where a workspace's events go")
    check_plugin(tx.catalog, Family.LISTENER, listener.kind, listener.settings)
    if listener.secret_variable is not None:
        limits.check_variable(listener.secret_variable, "secret_variable")
    elif tx.catalog.listener_needs_secret(listener.kind):
        raise invalid(f"A {listener.kind} listener needs a secret. Name its variable.", "secret_variable")
    if after is not None:
        listener = replace(listener, delivered_up_to=number_in(after, tx.workspace_id, tx.last_event))
    listener = replace(listener, event_kinds=tuple(dict.fromkeys(listener.event_kinds or ())) or None)
    tx.put(listener)
    tx.record(ListenerChange(kind=EventKind.LISTENER_CHANGED, listener=listener))
    tx.wake(Topic.LISTENERS)
    return listener
