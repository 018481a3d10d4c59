"""Shows what a watch would create. These commands run the real intake, so use them only in a dry run."""

from collections.abc import Sequence

import msgspec

from wipline.domain.commands.intake import TakeItems
from wipline.domain.commands.polls import Poll, poll_of
from wipline.domain.core.dry_runs import WrappingCommand
from wipline.domain.core.rows import replace
from wipline.domain.core.texts import read
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.items import Item
from wipline.domain.model.tasks import Task
from wipline.domain.model.watches import Watch

MOST_SHOWN = 200


class PreviewedTask(msgspec.Struct, frozen=True):
    task: Task
    description: str


class Preview(msgspec.Struct):
    tasks: list[PreviewedTask] = []
    known: int = 0
    held_back: int = 0
    problems: list[str] = []
    notes: tuple[str, ...] = ()
    is_cut: bool = False


class PlanPoll(WrappingCommand[Poll], frozen=True):
    """Answers with the poll for the watch that its inner command finds or creates."""

    def run(self, tx: Transaction) -> Poll:
        return poll_of(tx, self.inner.run(tx))


class PreviewItems(WrappingCommand[Preview], frozen=True):
    """Takes items for that watch, and answers with the tasks that they made."""

    items: Sequence[Item]

    def run(self, tx: Transaction) -> Preview:
        return _preview(tx, tx.put(replace(self.inner.run(tx), paused=False)), self.items)


def _preview(tx: Transaction, watch: Watch, items: Sequence[Item]) -> Preview:
    preview, made = Preview(), list[str]()
    for start in range(0, len(items), MOST_SHOWN):
        if len(made) >= MOST_SHOWN:
            preview.is_cut = True
            break
        intake = TakeItems(watch.id, None, items[start : start + MOST_SHOWN]).run(tx)
        made += intake.task_ids
        preview.known += intake.seen - len(intake.task_ids) - intake.held_back - len(intake.problems)
        preview.held_back += intake.held_back
        preview.problems += intake.problems
    tasks = [tx.get(Task, task_id) for task_id in made[:MOST_SHOWN]]
    preview.tasks = [
        PreviewedTask(task, read(tx, task.short_description, task.long_description_id)) for task in tasks
    ]
    preview.is_cut |= len(made) > MOST_SHOWN
    return preview
