"""`wipline serve --demo` runs made-up reviews through a limited step, on a board that is thrown away."""

import sys
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from wipline.cli.demo import watcher
from wipline.domain.commands.profiles import CreateProfile
from wipline.domain.commands.watches import CreateWatch
from wipline.domain.commands.workflows import CreateWorkflow
from wipline.domain.commands.workspaces import CreateWorkspace
from wipline.domain.core.actors import OWNER, new_secret
from wipline.domain.core.events import Cause, Change, EventKind
from wipline.domain.core.rows import fetch_where
from wipline.domain.model.sessions import SessionChange, SessionState
from wipline.domain.model.step_settings import ActionPlan, StepPlan
from wipline.domain.model.tasks import TaskChange
from wipline.domain.model.workflows import ActionKind, Step
from wipline.runtime.roles import ProcessRoles
from wipline.server.serving import Server
from wipline.server.settings import Settings

__all__ = ["run_demo", "temporary_settings", "watcher"]

LIMIT = 2


@contextmanager
def temporary_settings(settings: Settings) -> Iterator[Settings]:
    """Yields the settings with a new token and a data folder that is deleted afterwards."""
    with TemporaryDirectory(prefix="wipline-demo-") as folder:
        data_dir = Path(folder, "data")
        yield replace(
            settings,
            data_dir=data_dir,
            database_url=None,
            work_dir=None,
            owner_token=new_secret(),
            roles=ProcessRoles.ALL,
            agent_url=None,
        )


async def run_demo(server: Server, settings: Settings) -> None:
    """Sets the board up, then prints what happens on it until every task is reviewed."""
    print(f"Wipline is serving {server.url}/graphql")
    print(f"This is a demonstration, and nothing is kept. Its token is {settings.owner_token}", flush=True)
    installation = server.installation
    review, _ = await _set_up(server)
    print(f"Open the board: {server.sign_in_link}\n", flush=True)
    printer = _EventPrinter(review)
    async with aclosing(installation.feeds.follow(review.workspace_id, 0, 0)) as pages:
        async for page in pages:
            for event in page:
                printer.print_change(event.change)
            if printer.finished == len(watcher.TITLES):
                break
    print(
        "\nAll are reviewed. Move cards back to Review on the board to see it again, or stop with Ctrl-C.",
        flush=True,
    )


async def _set_up(server: Server) -> list[Step]:
    writer = server.installation.writer
    workspace = await writer.run(OWNER, CreateWorkspace.named("Demonstration"))
    agent = (sys.executable, "-P", str(Path(__file__).with_name("agent.py")))
    await writer.run(OWNER, CreateProfile(workspace.id, "Demonstration agent", command=agent))
    review = StepPlan(
        "Review",
        wip_limit=LIMIT,
        on_enter=(ActionPlan(ActionKind.AUTO_START_AGENT),),
        on_turn_complete=(ActionPlan(ActionKind.MOVE_TO_NEXT),),
    )
    workflow = await writer.run(
        OWNER, CreateWorkflow(workspace.id, "Reviews", [review, StepPlan("Done", completes_task=True)])
    )
    await writer.run(OWNER, CreateWatch(workflow.id, watcher.DemoReviews.kind, {}))
    return await server.installation.database.read(fetch_where, Step, "workflow_id", [workflow.id])


class _EventPrinter:
    """Prints a line for each event that shows the limit at work."""

    def __init__(self, review: Step) -> None:
        self.finished = 0
        self._review = review
        self._titles: dict[str, str] = {}
        self._load = ""

    def print_change(self, change: Change) -> None:
        if isinstance(change, TaskChange):
            self._print_task_change(change)
        elif isinstance(change, SessionChange) and change.session.state is SessionState.RUNNING:
            self._print_line(change.session.task_id, "agent started")
        elif isinstance(change, SessionChange) and change.session.error:
            self._print_line(change.session.task_id, change.session.error)

    def _print_task_change(self, change: TaskChange) -> None:
        task = change.task
        self._titles[task.id] = task.title
        for counts in change.step_counts:
            if counts.step_id == self._review.id:
                self._load = f"Review {counts.admitted_count}/{LIMIT}, {counts.queued_count} queued"
        if change.kind is EventKind.TASK_CREATED:
            self._print_line(task.id, "admitted" if task.wip_admitted else "Queued for Review")
        elif change.cause is Cause.WIP_PULL:
            self._print_line(task.id, "promoted")
        elif change.kind is EventKind.TASK_MOVED and task.completed_at:
            self.finished += 1
            self._print_line(task.id, "reviewed, moved to Done")

    def _print_line(self, task_id: str, what: str) -> None:
        title = "".join(filter(str.isprintable, self._titles[task_id]))
        print(f"{self._load}  {title:<34} {what}", flush=True)
