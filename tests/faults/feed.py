"""A watcher of a numbered feed. It goes on from its checkpoint, so one saved too soon loses an item."""

from pydantic import BaseModel

from wipline.plugins import Checkpoint, Watcher, WorkItem, hookimpl, json_of

OVERLAP = 2
"""So many items are reported again, as by a source whose cursor is coarse."""


class FeedSettings(BaseModel, frozen=True):
    url: str


class FeedWatcher(Watcher[FeedSettings]):
    kind = "feed"
    settings_type = FeedSettings

    async def poll(self, settings, context):
        after = max((context.place or 0) - OVERLAP, 0)
        names = json_of(await context.http.get(settings.url, params={"after": after}))
        for number, name in enumerate(names, after + 1):
            yield WorkItem(external_id=f"feed:{name}", title=name, trusted=True)
            yield Checkpoint(number)


@hookimpl
def wipline_watchers():
    return [FeedWatcher()]
