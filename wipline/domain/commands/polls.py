"""Begins and ends a poll: who runs it, what it is told, and when the next one is due."""

import msgspec

from wipline.domain.commands.intake import fault_of, require_unpaused, unfinished_external_ids
from wipline.domain.commands.pull_requests import followed_by
from wipline.domain.commands.reports import LeaseReport
from wipline.domain.core import limits
from wipline.domain.core.catalog import Family
from wipline.domain.core.command import Command
from wipline.domain.core.events import EventKind, Topic
from wipline.domain.core.ids import SECOND, Micros, wall_clock
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.watches import Connection, PollCounts, Watch, WatchChange, back_off
from wipline.domain.operations import leases, restores

LONGEST_RETRY_AFTER = 24 * 60 * 60


class Poll(msgspec.Struct, frozen=True):
    """All that a runner needs to poll a watch."""

    watch: Watch
    connection: Connection | None
    unfinished: list[str]
    pull_requests: list[str]
    fence: int = 0
    """The fence of its lease on the watch. A preview has none."""


def poll_of(tx: Transaction, watch: Watch) -> Poll:
    restores.require_resumed(tx)
    connection = tx.get(Connection, watch.connection_id) if watch.connection_id else None
    is_installed = watch.kind in tx.catalog.kinds(Family.WATCHER)
    follows = is_installed and tx.catalog.watcher(watch.kind).follows_pull_requests
    pull_requests = list(followed_by(tx, watch)) if follows else []
    return Poll(watch, connection, unfinished_external_ids(tx, watch.id), pull_requests)


class FindWatch(Command[Watch], frozen=True):
    """Answers with the watch, if the caller may have it polled. It changes nothing."""

    about = Watch
    id: str

    def run(self, tx: Transaction) -> Watch:
        restores.require_resumed(tx)
        return tx.get(Watch, self.id)


class BeginPoll(Command[Poll | None], frozen=True):
    """Leases a watch for one poll. With `only_if_due`, answers None if it is not due or is taken."""

    about = Watch
    id: str
    only_if_due: bool
    lease_length: Micros

    def run(self, tx: Transaction) -> Poll | None:
        watch = tx.get(Watch, self.id)
        now = wall_clock()
        require_unpaused(watch)
        if self.only_if_due and (watch.next_poll_at > now or leases.is_held(tx, self.id)):
            return None
        poll = poll_of(tx, replace(watch, next_poll_at=now, is_polling=True, hastened_to=None))
        tx.put(poll.watch)
        return replace(poll, fence=leases.take(tx, self.id, self.lease_length)[1])


class PollSoon(Command[None], frozen=True):
    """Brings the next poll forward for a webhook. A burst makes one poll, and none cuts a back-off short."""

    about = Watch
    id: str
    delay: Micros

    def run(self, tx: Transaction) -> None:
        watch, soon = tx.get(Watch, self.id), wall_clock() + self.delay
        if watch.is_polling:
            tx.put(replace(watch, hastened_to=watch.hastened_to or soon))
        elif soon < watch.next_poll_at and not watch.failures:
            tx.put(replace(watch, next_poll_at=soon))
            tx.wake(Topic.WATCHES)


class EndPoll(LeaseReport[None], frozen=True):
    """Records how a poll ended, and sets the time of the next."""

    error: str | None
    source_failed: bool
    retry_after: float
    counts: PollCounts | None
    """What the poll found. None for a watch that only takes webhooks, whose poll only checks it."""
    again_in: float | None = None
    notes: tuple[str, ...] = ()

    def run(self, tx: Transaction) -> None:
        before = tx.get(Watch, self.id)
        leases.end(tx, self.id)
        # With no item to refuse, the poll itself would not have met it.
        fault = fault_of(tx, before)
        error = fault or self.error
        failures = before.failures + 1 if self.source_failed or fault else 0
        wait = max(back_off(before.interval_seconds, failures), min(self.retry_after, LONGEST_RETRY_AFTER))
        if not failures and self.again_in is not None:
            wait = min(wait, max(1, self.again_in))
        due_at = wall_clock() + int(wait * SECOND)
        watch = replace(
            before,
            is_polling=False,
            failures=failures,
            # A poll that failed may not have come as far as the cause of a note.
            notes=before.notes if failures and not self.notes else self.notes,
            next_poll_at=due_at if failures else min(due_at, before.hastened_to or due_at),
        )
        if self.counts is not None:
            watch = replace(watch, last_counts=self.counts, last_polled_at=tx.now())
        if self.counts is not None or failures or before.failures:
            watch = replace(watch, last_error=error and limits.cut(error, limits.ERROR))
        save_health(tx, watch)
        tx.wake(Topic.WATCHES)


def save_health(tx: Transaction, watch: Watch) -> None:
    before = tx.get(Watch, watch.id)
    is_news = (watch.last_error, watch.notes) != (before.last_error, before.notes)
    tx.put(watch)
    if is_news:
        tx.record(WatchChange(kind=EventKind.WATCH_CHANGED, watch=watch))


def restart_polling(tx: Transaction, watch: Watch, *, is_another_list: bool) -> Watch:
    """Overtakes any poll under way, and returns the watch due at once, for the caller to save."""
    leases.revoke(tx, watch.id)
    # A checkpoint in one list means nothing in another.
    checkpoint_json = None if is_another_list else watch.checkpoint_json
    notes = () if is_another_list else watch.notes
    return replace(watch, notes=notes, next_poll_at=0, is_polling=False, checkpoint_json=checkpoint_json)


class RecordWebhook(Command[None], frozen=True):
    """Records how a webhook went, as the health of a watch that has nothing to poll."""

    about = Watch
    id: str
    counts: PollCounts
    error: str | None

    def run(self, tx: Transaction) -> None:
        before = tx.get(Watch, self.id)
        error = self.error and limits.cut(self.error, limits.ERROR)
        save_health(
            tx,
            replace(before, last_polled_at=tx.now(), last_counts=self.counts, last_error=error, failures=0),
        )
