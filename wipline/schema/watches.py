"""Defines the GraphQL types for watches and their connections."""

from typing import Any

import strawberry
from strawberry import ID
from strawberry.scalars import JSON

from wipline.domain.commands.previews import PreviewedTask
from wipline.domain.model.tasks import Priority
from wipline.domain.model.watches import SignIn, Watch as WatchRow
from wipline.runtime.watches.next_runs import next_run_at
from wipline.schema.context import Info
from wipline.schema.fields import field, resolved
from wipline.schema.scalars import DateTime


@strawberry.type(
    description="A service that watches and repositories sign in to. Its secret is never stored."
)
class Connection:
    id: ID = field("Its id.")
    name: str = field("Its name.")
    url: str = field("The service's address.")
    secret_variable: str | None = field("The server's environment variable that holds the secret.")
    sign_in: SignIn = field("How the secret is sent.")
    username: str | None = field("For BASIC, the user that the secret belongs to.")
    header: str | None = field("For HEADER, the header's name.")


@strawberry.type(description="The start that a watch asks for, for each of its tasks.")
class WatchLaunch:
    agent_profile_id: ID | None = field("The profile. Null for the step's, else the workspace's default.")
    executor_profile_id: ID | None = field("The executor profile. Null for the agent profile's.")
    prompt: str | None = field("The prompt. Null for the task's title and description.")
    instructions: str | None = field("What is added after that.")
    plan_mode: bool = field("Whether the agent is asked for plan mode.")


@strawberry.type(description="What became of the items of one poll.")
class PollCounts:
    seen: int = field("All that the source reported.")
    created: int = field("Those that made a task, or brought one back.")
    held_back: int = field("Those that found no room, and will come again.")
    invalid: int = field("Those that could not be used.")


@strawberry.type(description="Polls a source, and makes a task of each item.")
class Watch:
    id: ID = field("Its id.")
    kind: str = field("The kind of watcher.")
    workflow_id: ID = field("The workflow that its tasks go to.")
    step_id: ID | None = field("The step that its tasks go to. Null for the start step.")
    settings: JSON = field("The watcher's settings.")
    interval_seconds: int = field("The time between polls.")
    connection_id: ID | None = field("The service that it signs in to.")
    max_inflight: int = field("The most unfinished tasks that it may have. 0 is unlimited.")
    trusted_authors: list[str] = field("Authors whose items need no approval.")
    trust_all: bool = field("Whether no item needs approval.")
    launch: WatchLaunch | None = field("The start that it asks for, whether or not the step does.")
    priority: Priority = field("The priority of its tasks.")
    prompt_template: str | None = field("Makes each task's description from its item.")
    webhook_secret_variable: str | None = field("The server's variable that its webhooks are signed with.")
    webhook_path: str | None = field("Where on this server its webhooks are posted. Null if it takes none.")
    paused: bool = field("Whether it takes nothing in.")
    failures: int = field("Polls in a row that have failed.")
    last_counts: PollCounts | None = field(
        "What its last poll found, or with nothing to poll, its last delivery."
    )
    last_polled_at: DateTime | None = field(
        "When its last poll ended, or with nothing to poll, its last delivery came."
    )
    last_error: str | None = field("What went wrong in that poll or delivery.")
    notes: list[str] = field("What its source left out or would not show, and what to do. It still works.")

    @resolved(str, "Its name.")
    def name(root: WatchRow) -> str:
        return root.name or root.kind

    @resolved(DateTime | None, "When a schedule next makes a task. Null for other kinds, and while paused.")
    def next_run_at(root: WatchRow, info: Info) -> int | None:
        return next_run_at(info.context.installation.plugins, root)

    @resolved(DateTime | None, "When it is next polled. Null while it is paused, due or being polled.")
    def next_poll_at(root: WatchRow) -> int | None:
        return None if root.paused or root.is_polling else root.next_poll_at or None


def _of_the_task(name: str, graphql_type: Any, description: str) -> Any:
    def read(root: PreviewedTask) -> Any:
        return getattr(root.task, name)

    return resolved(graphql_type, description)(read)


@strawberry.type(description="A task that a poll would create, or bring back.")
class ForeseenTask:
    external_id = _of_the_task("external_id", str, "Its item's id.")
    title = _of_the_task("title", str, "Its title.")
    description: str = field("Its description, from the prompt template if there is one.")
    url = _of_the_task("url", str | None, "Its item's page.")
    workflow_step_id = _of_the_task("step_id", ID, "The column that it would be in.")
    queued_for_step_id = _of_the_task("queued_for_step_id", ID | None, "The step that it would wait for.")
    needs_approval = _of_the_task("needs_approval", bool, "Whether it would wait for taskApprove.")


@strawberry.type(description="What a poll would do now.")
class WatchPreview:
    tasks: list[ForeseenTask] = field("The first 200 tasks that it would create or bring back.")
    is_cut: bool = field("Whether it stopped at those, with items left.")
    known: int = field("Items that would make no task: they have had one, or are closed.")
    held_back: int = field("Items that would find no room.")
    problems: list[str] = field("What the watch's lastError would say.")
    notes: list[str] = field("What the watch's notes would say.")
