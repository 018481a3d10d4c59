"""Turns what a poll reports into tasks. An item and its task are written in the same transaction."""

from collections.abc import Sequence

import msgspec
import sqlalchemy as sa
from msgspec.structs import astuple

from wipline.domain.commands.pull_requests import take_news
from wipline.domain.commands.repositories import add_from_item
from wipline.domain.commands.task_controls import ApproveTask
from wipline.domain.commands.task_trees import ArchiveTask
from wipline.domain.commands.tasks import (
    CreateTask,
    check_external_id,
    prefetch_external_ids,
    set_description,
)
from wipline.domain.core import limits
from wipline.domain.core.command import Command
from wipline.domain.core.refusals import Code, Refusal, invalid
from wipline.domain.core.rows import replace
from wipline.domain.core.storage.lookups import looked_up
from wipline.domain.core.transaction import Transaction
from wipline.domain.engine.settling import settle
from wipline.domain.model.items import Item, News, description_of, trusts
from wipline.domain.model.messages import Origin
from wipline.domain.model.tasks import Source, Task, tasks
from wipline.domain.model.watches import SeenItem, Watch, seen_items
from wipline.domain.model.workflows import Step
from wipline.domain.operations import (
    admission,
    budgets,
    cards,
    launches,
    leases,
    message_queues,
    sessions,
    turns,
)
from wipline.domain.operations.layout import step_or_start

_IS_UNFINISHED = tasks.c.completed_at.is_(None) & tasks.c.archived_at.is_(None)
_UNFINISHED = (
    sa.select(seen_items.c.external_id)
    .where(seen_items.c.watch_id == sa.bindparam("watch"), ~seen_items.c.closed)
    .where(looked_up(_IS_UNFINISHED, tasks.c.id == seen_items.c.task_id))
    .order_by(seen_items.c.task_id)
)


class Intake(msgspec.Struct):
    """What became of a batch of items."""

    seen: int = 0
    task_ids: list[str] = []
    """The tasks that were created, or brought back."""
    held_back: int = 0
    """How many items found no room, and were left to be reported again."""
    problems: list[str] = []
    """A sentence for each item that was invalid."""


class TakeItems(Command[Intake], frozen=True):
    """Creates, updates or closes a task for each of a watch's items, and takes its pull requests' news."""

    about = Watch
    watch_id: str
    fence: int | None
    """The fence of the poll's lease. None for items that come from no poll."""
    items: Sequence[Item]
    checkpoint_json: str | None = None
    """The checkpoint after these items. It is saved only if none is held back."""
    news: Sequence[News] = ()

    def run(self, tx: Transaction) -> Intake:
        watch = tx.get(Watch, self.watch_id)
        _require_usable(tx, watch)
        self._read_ahead(tx)
        room = watch.max_inflight - self._count_in_flight(tx) if watch.max_inflight else None
        taker = _ItemTaker(tx, watch, room, is_polled=self.fence is not None)
        is_overtaken = self.fence is not None and not leases.is_held(tx, watch.id, self.fence)
        for item in self.items:
            # Its older view of a known item would undo what the newer poll has reported.
            if not (is_overtaken and tx.find(SeenItem, _seen_id(tx, item))):
                taker.take(item)
        take_news(tx, watch, self.news)
        if self.checkpoint_json is not None and not (taker.intake.held_back or is_overtaken):
            tx.put(replace(watch, checkpoint_json=self.checkpoint_json))
        return taker.intake

    def _count_in_flight(self, tx: Transaction) -> int:
        """Counts the watch's unfinished tasks, with those that it is about to take from a deleted one."""
        known = filter(None, (tx.find(SeenItem, _seen_id(tx, item)) for item in self.items))
        left = {seen.task_id for seen in known if not (seen.closed or tx.find(Watch, seen.watch_id))}
        inherited = [task for task_id in left if (task := tx.find(Task, task_id)) and not task.is_finished]
        return len(unfinished_external_ids(tx, self.watch_id)) + len(inherited)

    def _read_ahead(self, tx: Transaction) -> None:
        tx.prefetch(SeenItem, [_seen_id(tx, item) for item in self.items])
        seen = [tx.find(SeenItem, _seen_id(tx, item)) for item in self.items]
        tx.prefetch(Task, [record.task_id for record in seen if record])
        prefetch_external_ids(
            tx, [item.external_id for item, record in zip(self.items, seen, strict=True) if not record]
        )


def _require_usable(tx: Transaction, watch: Watch) -> None:
    """Refuses a broken watch, which must not pass for bad items: the checkpoint moves past those."""
    require_unpaused(watch)
    if fault := fault_of(tx, watch):
        raise invalid(fault)


def fault_of(tx: Transaction, watch: Watch) -> str | None:
    """Says why the watch can take no item. Earlier releases deleted a step from under its watches."""
    is_lost = watch.step_id and tx.find(Step, watch.step_id) is None
    return "The watch's step was deleted. Give the watch another step." if is_lost else None


def require_unpaused(watch: Watch) -> None:
    if watch.paused:
        raise invalid("The watch is paused. Resume it first.", "id")


def item_of(tx: Transaction, task: Task) -> SeenItem | None:
    """Returns the item that a watch made the task for. Any member can give a task an external id."""
    seen = tx.find(SeenItem, tx.derived_id(task.external_id)) if task.external_id else None
    return seen if seen and seen.task_id == task.id else None


def forget_items_of(tx: Transaction, watch_ids: Sequence[str], members: Sequence[Task]) -> None:
    """Lets a later watch make tasks again for the items of a deleted workflow's watches and tasks.

    A record stays if its task lives on elsewhere, or if a watch still follows it: that would undo the delete.
    """
    tx.prefetch(SeenItem, [tx.derived_id(task.external_id) for task in members if task.external_id])
    records = {seen.id: seen for task in members if (seen := item_of(tx, task))}
    records |= {seen.id: seen for seen in tx.select_by(SeenItem, "watch_id", *watch_ids)}
    tx.prefetch(Task, [seen.task_id for seen in records.values()])
    for seen in records.values():
        if not (tx.find(Task, seen.task_id) or tx.find(Watch, seen.watch_id)):
            tx.delete(seen)


def unfinished_external_ids(tx: Transaction, watch_id: str) -> list[str]:
    return list(tx.flush().scalars(_UNFINISHED, {"watch": watch_id}))


class _ItemTaker:
    """Takes one watch's items, one at a time."""

    def __init__(self, tx: Transaction, watch: Watch, room: int | None, *, is_polled: bool) -> None:
        self.tx = tx
        self.watch = watch
        self.room = room
        self.is_polled = is_polled
        self.intake = Intake()

    def take(self, item: Item) -> None:
        changes_before = self.tx.changes
        self.intake.seen += 1
        try:
            check_external_id(item.external_id)
            limits.check_text(item.revision or "", limits.URL, "revision")
            for text in filter(None, astuple(item.repository) if item.repository else ()):
                limits.check_text(text, limits.URL, "repository")
            if seen := self.tx.find(SeenItem, _seen_id(self.tx, item)):
                self._revisit(replace(item, revision=seen.revision) if item.revision is None else item, seen)
            elif not item.closed:
                self._create(item)
        except Refusal as refusal:
            if self.tx.changes != changes_before:
                raise
            if refusal.code is Code.CAPACITY_CONFLICT:
                self.intake.held_back += 1
            else:
                self.intake.problems.append(f"Item {limits.cut(item.external_id, 100)!r}: {refusal.message}")

    def _create(self, item: Item) -> None:
        if self.room is not None and self.room <= 0:
            self.intake.held_back += 1
            return
        creation = CreateTask(
            workflow_id=self.watch.workflow_id,
            step_id=self.watch.step_id,
            title=limits.cut(item.title.strip(), limits.TITLE),
            description=description_of(self.watch, item),
            external_id=item.external_id,
            url=item.url,
            priority=self.watch.priority,
            launch=self.watch.launch,
            needs_approval=not trusts(self.watch, item),
            source=_source_of(item),
        ).run(self.tx)
        self._record_item(item, creation.task)
        if creation.created:
            self.intake.task_ids.append(creation.task.id)
        self._use_room()

    def _revisit(self, item: Item, seen: SeenItem) -> None:
        task = self.tx.find(Task, seen.task_id)
        # Two watches can see one item at different revisions, so only the first follows it.
        is_anothers = seen.watch_id != self.watch.id and self.tx.find(Watch, seen.watch_id) is not None
        if task is None or is_anothers:
            return
        if item.closed:
            if not seen.closed:
                self._close(task)
                self.tx.put(replace(seen, closed=True))
            return
        is_new_request = item.revision != seen.revision or (seen.closed and not task.started)
        if is_new_request and task.is_finished:
            if self.room is not None and self.room <= 0:
                self.intake.held_back += 1
                return
            self._bring_back(item, task)
            self.intake.task_ids.append(task.id)
            self._use_room()
        else:
            cards.save(self.tx, replace(task, source_closed=False, source=_source_for(task, item)))
            if item.revision != seen.revision and task.started and task.session_id:
                if item.repository and not trusts(self.watch, item):
                    self._ask_for_approval_again(task.id)
                self._tell_of_revision(task.session_id)
            # A webhook vouches for its own text, and the task has that of an earlier one.
            is_untrusted = task.needs_approval and task.approval_reason is None
            if self.is_polled and is_untrusted and not task.is_finished and trusts(self.watch, item):
                ApproveTask(task.id).run(self.tx)
        self._record_item(item, task)

    def _close(self, task: Task) -> None:
        cards.save(self.tx, replace(task, source_closed=True))
        if not (task.started or task.is_finished):
            ArchiveTask(task.id).run(self.tx)
            settle(self.tx)

    def _bring_back(self, item: Item, task: Task) -> None:
        tx = self.tx
        if task.session_id:
            # The agent starts afresh, in a checkout of the new revision.
            turns.abort(tx, task.id)
            sessions.end(tx, task.session_id)
            task = tx.get(Task, task.id)
        task = replace(
            admission.leave(tx, launches.cancel(tx, budgets.refill(tx, task))),
            title=limits.cut(item.title.strip(), limits.TITLE) or task.title,
            archived_at=None,
            return_step_id=None,
            source_closed=False,
            started=False,
            begun_at=None,
            source=_source_for(task, item),
            automatic_moves=0,
            loop_guarded=False,
            error=None,
            needs_approval=not trusts(self.watch, item),
            approval_reason=None,
        )
        task = set_description(tx, task, description_of(self.watch, item))
        if self.watch.launch:
            task = launches.defer(tx, task, self.watch.launch)
        cards.save(
            tx, admission.arrive(tx, task, step_or_start(tx, self.watch.workflow_id, self.watch.step_id))
        )
        settle(tx)

    def _ask_for_approval_again(self, task_id: str) -> None:
        """Bars the task again: its next turn would open new code, which can configure its agent."""
        tx = self.tx
        if (turn := turns.current(tx, task_id)) and not turn.is_handed_over:
            turns.withdraw(tx, turn)
        task = replace(tx.get(Task, task_id), needs_approval=True, approval_reason=None)
        if task.step_id:
            task = admission.with_launch_deferred(task)
        if task.step_id and task.wip_admitted and (step := tx.get(Step, task.step_id)).can_have_a_queue:
            task = admission.queue(tx, task, step, step)
        cards.save(tx, task)

    def _tell_of_revision(self, session_id: str) -> None:
        # Nothing of the item's own text is repeated, since nobody has approved this revision of it.
        text = "The source of this task has asked for it again. Look at it afresh, and redo what has changed."
        message_queues.add(self.tx, session_id, text, Origin.AUTOMATION)
        settle(self.tx)

    def _record_item(self, item: Item, task: Task) -> None:
        seen = SeenItem(
            id=_seen_id(self.tx, item),
            workspace_id=self.tx.workspace_id,
            watch_id=self.watch.id,
            external_id=item.external_id,
            task_id=task.id,
            revision=item.revision or "",
        )
        if seen != self.tx.find(SeenItem, seen.id):
            self.tx.put(seen)
            if item.repository and item.repository.url and self.watch.connection_id:
                add_from_item(self.tx, item.repository.name, item.repository.url, self.watch.connection_id)

    def _use_room(self) -> None:
        if self.room is not None:
            self.room -= 1


def _source_of(item: Item) -> Source | None:
    named = item.repository
    return Source(None, named.name, named.base_branch, named.ref, item.revision or "") if named else None


def _source_for(task: Task, item: Item) -> Source | None:
    """Returns the code of an item that has a task. A repository that a person chose for that stays."""
    source, before = _source_of(item), task.source
    if source and before and before.is_chosen:
        return replace(before, base_branch=source.base_branch, ref=source.ref, revision=source.revision)
    return source or before


def _seen_id(tx: Transaction, item: Item) -> str:
    return tx.derived_id(item.external_id)
