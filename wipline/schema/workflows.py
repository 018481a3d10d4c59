"""Workflows and their steps."""

import asyncio
from typing import Annotated

import strawberry
from strawberry import ID
from strawberry.scalars import JSON

from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.tasks import Area, Task
from wipline.domain.model.workflow_files.writing import outline_of, text_of
from wipline.domain.model.workflows import ActionKind, Step as StepRow, Workflow as WorkflowRow
from wipline.domain.model.workplaces import Repository
from wipline.domain.queries import flow
from wipline.domain.queries.areas import AreaPage, Listing, as_on_the_board
from wipline.internals.strawberry import attributes_read
from wipline.schema.context import Context, Info, Loaders
from wipline.schema.fields import argument, field, resolved
from wipline.schema.flow import Flow, Since, Until
from wipline.schema.pages import After, First, check_page
from wipline.schema.step_settings import with_step_settings
from wipline.schema.tasks import TaskConnection, TaskPage


@strawberry.type(description="Something that a step does to a task.")
class Action:
    kind: ActionKind = field("What it does.")
    step_id: ID | None = field("For MOVE_TO_STEP, the step.")
    plugin: str | None = field("For PLUGIN, one of pluginActions.")
    settings: JSON | None = field("For PLUGIN, its settings.")


@strawberry.type(description="A column of the board.")
@with_step_settings("read", Action)
class Step:
    id: ID = field("Its id.")
    workflow_id: ID = field("Its workflow.")
    name: str = field("Its name, unique in the workflow.")
    position: int = field("Its position on the board, from 0.")
    backed_up: bool = field("Whether back-pressure is stopping admission now.")
    admitted_count: int = field("Tasks that are admitted here.")
    queued_count: int = field("Tasks queued for this step, here or in its feeder.")

    @resolved(int, "The size of its QueuePlaces: how many tasks it could admit now, even inside an event.")
    async def waiter_count(root: StepRow, info: Info) -> int:
        step = await info.context.load.row(StepRow, root.id)
        return await info.context.load.waiter_count(step) if step else 0

    @resolved(TaskConnection, "The cards in this column.")
    async def tasks(
        root: StepRow,
        info: Info,
        area: Annotated[Area | None, argument("Leave it out for the active cards, then the queued.")] = None,
        first: First = 100,
        after: After = None,
        newest_first: Annotated[
            bool, argument("List a completing step's latest completed first, unless it is a feeder.")
        ] = False,
    ) -> TaskPage:
        areas = [area] if area else list(Area)
        names = attributes_read(info, "nodes")
        return await column_page(
            info.context.load, root, areas, first, after, newest_first=newest_first, names=names
        )


async def column_page(
    load: Loaders,
    step: StepRow,
    areas: list[Area],
    first: int,
    after: str | None,
    *,
    newest_first: bool,
    names: frozenset[str] | None = None,
) -> TaskPage:
    counts = {Area.ACTIVE: step.active_count, Area.QUEUED: step.queued_here_count}
    after_area, _, after_key = check_page(first, after, rf"({'|'.join(areas)}):[0-9a-f]+").partition(":")
    listings = {each: Listing(step.id, each) for each in areas}
    if newest_first and step.completes_task:
        steps = await load.steps(step.workflow_id)
        listings = {each: as_on_the_board(step, each, steps) for each in areas}
    asked = [
        AreaPage(listings[each], after_key if each == after_area else "", first + 1)
        for each in areas
        if each >= after_area
    ]
    pages = await load.area_page_with(names).load_many(asked)
    found = [task for page in pages for task in page]

    def cursor_of(last: Task) -> str:
        is_in_the_first_area = len(pages[0]) >= min(first, len(found))
        listing = asked[0 if is_in_the_first_area else 1].listing
        return f"{listing.area}:{listing.key_of(last)}"

    return TaskPage(found, first, cursor_of, lambda: sum(counts[each] for each in areas))


@strawberry.type(description="A board: steps in order.")
class Workflow:
    id: ID = field("Its id.")
    workspace_id: ID = field("Its workspace.")
    name: str = field("Its name.")
    repository_id: ID | None = field("The repository for new tasks that name none.")

    @resolved(list[Step], "Its steps, in board order.")
    async def steps(root: WorkflowRow, info: Info) -> list[StepRow]:
        return await info.context.load.steps(root.id)

    @resolved(Flow, "How work has flowed through it.")
    async def flow(root: WorkflowRow, info: Info, since: Since = None, until: Until = None) -> flow.Flow:
        return await info.context.load.flow(root.id, since, until)

    @resolved(str, "The workflow as a YAML document that workflowImport reads.")
    async def export(root: WorkflowRow, info: Info) -> str:
        return await export_of(root, info.context)


async def export_of(workflow: WorkflowRow, context: Context) -> str:
    """Returns a workflow as a file."""
    rows = context.load.rows
    steps, profiles, repositories = await asyncio.gather(
        context.load.steps(workflow.id),
        rows(AgentProfile, "workspace_id", workflow.workspace_id),
        rows(Repository, "workspace_id", workflow.workspace_id),
    )
    names = {each.id: each.name for each in profiles} | {each.id: each.name for each in repositories}
    return await asyncio.to_thread(text_of, outline_of(workflow, steps, names))


@strawberry.type(description="A workflow to start from.")
class WorkflowTemplate:
    name: str = field("What to give to workflowFromTemplate.")
    summary: str = field("What it does.")
    unattended: bool = field("Whether it is made to run with nobody there, fed by watches on GitHub.")
    needs_github_repository: bool = field("Whether githubRepository must be given.")
    takes_a_check: bool = field("Whether it runs the repository's checkCommand.")
    merges: bool = field("Whether it merges approved work into the base, and so needs a repository.")
