"""Creates, changes and deletes watches."""

import re
from itertools import chain, count
from typing import Any

from wipline.domain.commands.connections import default_connection_id
from wipline.domain.commands.polls import restart_polling
from wipline.domain.core import limits
from wipline.domain.core.catalog import Family, WatcherTraits, check_plugin
from wipline.domain.core.command import UNSET, Command, Unset
from wipline.domain.core.events import EventKind, Topic
from wipline.domain.core.refusals import invalid, within
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.items import check_template
from wipline.domain.model.sessions import LaunchRequest
from wipline.domain.model.tasks import Priority
from wipline.domain.model.watches import Connection, Watch, WatchChange
from wipline.domain.model.workflows import Workflow
from wipline.domain.operations import launches, leases
from wipline.domain.operations.layout import step_or_start

LONGEST_INTERVAL = 366 * 24 * 60 * 60
USUAL_NAME = 80
"""The most characters in a name that the server chooses, before its number."""


class CreateWatch(Command[Watch], frozen=True):
    about = Workflow
    workflow_id: str
    kind: str
    settings: Any
    step_id: str | None = None
    interval_seconds: int = 60
    connection_id: str | None = None
    max_inflight: int = 0
    trusted_authors: tuple[str, ...] = ()
    trust_all: bool = False
    launch: LaunchRequest | None = None
    priority: Priority = Priority.NONE
    prompt_template: str | None = None
    webhook_secret_variable: str | None = None
    paused: bool = False
    name: str = ""

    def run(self, tx: Transaction) -> Watch:
        return _save(
            tx, Watch(id=tx.new_id(), workspace_id=tx.workspace_id, **self.given(*self.__struct_fields__))
        )


class UpdateWatch(Command[Watch], frozen=True):
    about = Watch
    id: str
    settings: Any = UNSET
    step_id: str | Unset | None = UNSET
    interval_seconds: int | Unset = UNSET
    connection_id: str | Unset | None = UNSET
    max_inflight: int | Unset = UNSET
    trusted_authors: tuple[str, ...] | Unset = UNSET
    trust_all: bool | Unset = UNSET
    launch: LaunchRequest | Unset | None = UNSET
    priority: Priority | Unset = UNSET
    prompt_template: str | Unset | None = UNSET
    webhook_secret_variable: str | Unset | None = UNSET
    paused: bool | Unset = UNSET
    name: str | Unset = UNSET

    def run(self, tx: Transaction) -> Watch:
        before = tx.get(Watch, self.id)
        watch = replace(before, **self.given(*self.__struct_fields__))
        is_another_list = (watch.settings, watch.connection_id) != (before.settings, before.connection_id)
        return _save(tx, restart_polling(tx, watch, is_another_list=is_another_list))


class DeleteWatch(Command[None], frozen=True):
    """Deletes a watch, and keeps its tasks."""

    about = Watch
    id: str

    def run(self, tx: Transaction) -> None:
        watch = tx.get(Watch, self.id)
        tx.delete(watch)
        leases.revoke(tx, self.id)
        tx.record(WatchChange(kind=EventKind.WATCH_CHANGED, watch=watch, deleted=True))
        tx.wake(Topic.WATCHES)


def _save(tx: Transaction, watch: Watch) -> Watch:
    _check(tx, watch)
    traits = tx.catalog.watcher(watch.kind)
    _check_for_its_kind(tx, watch, traits)
    watch = replace(watch, name=limits.check_name(_name_for(tx, watch, traits)))
    if watch.connection_id is None and traits.default_connection:
        watch = replace(watch, connection_id=default_connection_id(tx, traits.default_connection))
    tx.put(watch)
    tx.record(WatchChange(kind=EventKind.WATCH_CHANGED, watch=watch))
    tx.wake(Topic.WATCHES)
    return watch


def _name_for(tx: Transaction, watch: Watch, traits: WatcherTraits) -> str:
    """Returns the name that a person gave a watch, or else its usual name, numbered if that is taken."""
    name, usual = watch.name.strip(), _usual_name(watch, traits)
    before = tx.find(Watch, watch.id)
    # A name that the server chose would be untrue once something else is watched.
    is_outdated = (
        before is not None
        and name == before.name
        and (earlier := _usual_name(before, traits)) != usual
        and re.fullmatch(rf"{re.escape(earlier)}( \(\d+\))?", name)
    )
    if name and not is_outdated:
        return name
    others = tx.select_by(Watch, "workspace_id", tx.workspace_id)
    taken = {other.name for other in others if other.id != watch.id}
    return next(each for each in chain([usual], (f"{usual} ({n})" for n in count(2))) if each not in taken)


def _usual_name(watch: Watch, traits: WatcherTraits) -> str:
    """Returns the kind and what it watches, such as `github-issue: acme/shop`."""
    subject = next(filter(None, map(watch.settings.get, traits.named_by)), "")
    subject = ", ".join(map(str, subject)) if isinstance(subject, list) else str(subject)
    return limits.cut(" ".join(f"{watch.kind}: {subject}".split()) if subject else watch.kind, USUAL_NAME)


def _check(tx: Transaction, watch: Watch) -> None:
    check_plugin(tx.catalog, Family.WATCHER, watch.kind, watch.settings)
    step_or_start(tx, watch.workflow_id, watch.step_id)
    if watch.connection_id is not None:
        tx.get(Connection, watch.connection_id, "connection_id")
    limits.check_range(watch.interval_seconds, 1, LONGEST_INTERVAL, "interval_seconds")
    limits.check_range(watch.max_inflight, 0, limits.POSITION, "max_inflight")
    limits.check_count(watch.trusted_authors, limits.LIST, "trusted_authors")
    for author in watch.trusted_authors:
        limits.check_name(author, limits.NAME, "trusted_authors")
    if watch.launch and watch.launch.attachments:
        raise invalid("A watch's launch cannot have attachments. Leave them out.", "launch", "attachments")
    launches.check_request(tx, watch.launch)


def _check_for_its_kind(tx: Transaction, watch: Watch, traits: WatcherTraits) -> None:
    check_template(watch.prompt_template or "", traits.facts)
    if traits.needs_connection and watch.connection_id is None:
        raise invalid(f"A {watch.kind} watch needs a connection to its service. Name one.", "connection_id")
    if traits.follows_pull_requests and watch.step_id is None:
        raise invalid("Name the step that a task moves to when its pull request is merged.", "step_id")
    field, variable = "webhook_secret_variable", watch.webhook_secret_variable
    before = tx.find(Watch, watch.id)
    if variable is None:
        if not traits.polls:
            if before is None:
                tx.actor.require_owner(
                    f"add a {watch.kind} watch, since it names an environment variable", field
                )
            raise invalid(
                f"A {watch.kind} watch needs a secret to check signatures. Name its variable.", field
            )
    elif not traits.takes_webhooks:
        raise invalid(f"A {watch.kind} watch takes no webhooks. Leave this out.", field)
    elif before is None or before.webhook_secret_variable != variable:
        tx.actor.require_owner("name an environment variable", field)
        limits.check_variable(variable, field)
        with within(field):
            tx.catalog.check_webhook_secret(watch.kind, variable)
