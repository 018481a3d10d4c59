"""Reads a watch's source, and says what a poll would make of it."""

from wipline.domain.commands.intake import Intake
from wipline.domain.commands.polls import FindWatch
from wipline.domain.commands.previews import PlanPoll, Preview, PreviewItems
from wipline.domain.commands.watches import CreateWatch
from wipline.domain.core.actors import Actor
from wipline.domain.model.items import Item
from wipline.plugins import Failed
from wipline.runtime.context import RunnerContext
from wipline.runtime.threads import PluginThreads
from wipline.runtime.watches.polling import Polling, summed_up
from wipline.runtime.watches.reports import Batch

MOST_READ = 5_000


class Previewer:
    def __init__(self, context: RunnerContext) -> None:
        self._context = context
        self._writer = context.writer
        self._threads = PluginThreads()

    async def preview(self, actor: Actor, watch: CreateWatch | FindWatch) -> Preview:
        items: list[Item] = []

        async def collect(batch: Batch) -> Intake:
            if len(items) >= MOST_READ:
                raise Failed(f"A preview reads only the first {MOST_READ:,} items.")
            items.extend(batch.items)
            return Intake()

        poll = await self._writer.dry_run(actor, PlanPoll(watch))
        end = await Polling(poll, collect, self._context).run(self._threads)
        preview = await self._writer.dry_run(actor, PreviewItems(watch, items))
        preview.problems = [*filter(None, [end.error]), *summed_up(preview.problems)]
        preview.notes = end.notes
        return preview
