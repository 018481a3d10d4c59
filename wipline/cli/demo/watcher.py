"""A watcher whose source is a fixed list of made-up pull requests."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from wipline.plugins import PollContext, Watcher, WorkItem, hookimpl

TITLES = (
    "Retry failed uploads",
    "Fix the off-by-one in paging",
    "Add a dark theme",
    "Cache the price list",
    "Drop the unused index",
    "Check addresses at sign-up",
    "Speed up the search",
)


@dataclass
class NoSettings:
    pass


class DemoReviews(Watcher[NoSettings]):
    kind = "demo-review"
    settings_type = NoSettings

    async def poll(self, settings: NoSettings, context: PollContext) -> AsyncIterator[WorkItem]:
        for number, title in enumerate(TITLES, 1):
            yield WorkItem(
                external_id=f"demo:{number}",
                title=f"#{number} {title}",
                description="A made-up pull request, for the demonstration.",
                url=f"https://example.com/pull/{number}",
                trusted=True,
            )


@hookimpl
def wipline_watchers() -> list[DemoReviews]:
    return [DemoReviews()]
