"""Defines the GraphQL types that say who did what."""

import strawberry
from strawberry import ID

from wipline.domain.core.events import Cause, StoredActor
from wipline.domain.model.acts import Act as ActRow, ActKind
from wipline.domain.queries.acts import HistoryPage
from wipline.schema.context import Loaders
from wipline.schema.fields import field, resolved
from wipline.schema.pages import Page, PageInfo, check_page
from wipline.schema.scalars import DateTime


@strawberry.type(description="Who did something, as they were at the time.")
class Actor:
    cause: Cause = field("Whether it was a person, an agent, a watcher or the workflow.")
    token_id: ID | None = field("The token that was used. It may have been revoked since.")
    token_name: str | None = field("That token's name. Null for the owner's, which has none.")
    task_id: ID | None = field("For an agent's token, the task that the agent worked on.")

    @resolved(bool, "Whether it was the owner's token.")
    def is_owner(root: StoredActor) -> bool:
        return root.is_owner


@strawberry.type(description="One entry of a task's history.")
class Act:
    kind: ActKind = field("What was done.")
    detail: str | None = field("What it was about, as its kind says. It is cut at 300 characters.")
    actor: Actor = field("Who did it.")
    occurred_at: DateTime = field("When.")


@strawberry.type(description="A page of a task's history.")
class ActConnection:
    nodes: list[Act] = field("The acts on this page.")
    page_info: PageInfo = field("Where the page ends.")


async def history_page(load: Loaders, task_id: str, first: int, after: str | None) -> Page[ActRow]:
    """Loads a page of a task's history, newest first."""
    wanted = HistoryPage(task_id, check_page(first, after, "[0-9a-f-]+"), first + 1)
    return Page(await load.history_page.load(wanted), first, lambda act: act.id)
