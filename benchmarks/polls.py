"""A poll of many items, beside the same tasks made by one bulk create."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from time import perf_counter
from types import SimpleNamespace

from benchmarks import templates
from benchmarks.board import Board, expect_stored, new_board
from benchmarks.measuring import Trial, expect
from benchmarks.results import Figures
from wipline.domain.commands.tasks import CreateTask, CreateTasks
from wipline.domain.commands.watches import CreateWatch
from wipline.domain.core.actors import OWNER
from wipline.domain.queries.log import last_events
from wipline.plugins import PollContext, Watcher, WorkItem, hookimpl

ITEMS = 10_000


@dataclass
class _NoSettings:
    pass


class _Source(Watcher[_NoSettings]):
    kind = "benchmark"
    settings_type = _NoSettings
    count = 0

    async def poll(self, settings: _NoSettings, context: PollContext) -> AsyncIterator[WorkItem]:
        for number in range(self.count):
            yield WorkItem(external_id=f"item:{number}", title=f"Task {number}", trusted=True)


async def beside_a_bulk_create(trial: Trial) -> Figures:
    """The bulk create is the command alone, so it is not charged for its GraphQL."""
    source, count = _Source(), trial.size(ITEMS)
    async with new_board(trial, SimpleNamespace(wipline_watchers=hookimpl(lambda: [source]))) as board:
        writer = board.installation.writer
        watch = await writer.run(
            OWNER, CreateWatch(board.ids.workflow_id, source.kind, {}, interval_seconds=3600)
        )
        await _poll(board, watch.id)
        source.count = count
        seconds, _ = await _poll(board, watch.id)
        seconds_again, events_again = await _poll(board, watch.id)
    await expect_stored(trial, created=count)
    expect("Events from a poll that found nothing new", events_again, 0)

    other = await templates.empty_beside(trial)
    async with new_board(other) as board:
        start, workflow_id = perf_counter(), board.ids.workflow_id
        creates = [CreateTask(workflow_id, f"Task {n}", external_id=f"item:{n}") for n in range(count)]
        await board.installation.writer.run(OWNER, CreateTasks(creates))
        bulk_seconds = perf_counter() - start
    await expect_stored(other, created=count)
    return {"A poll": count / seconds, "One bulk create": count / bulk_seconds, "again": seconds_again * 1e3}


async def _poll(board: Board, watch_id: str) -> tuple[float, int]:
    """Its seconds, and how many events it made."""
    database, workspace_id = board.installation.database, board.ids.workspace_id
    before, start = await database.read(last_events, workspace_id), perf_counter()
    expect(
        "The poll's error", (await board.installation.scheduler.poll_now(OWNER, watch_id)).last_error, None
    )
    seconds = perf_counter() - start
    return seconds, (await database.read(last_events, workspace_id))[workspace_id] - before[workspace_id]
