"""`wipline task` creates, finds, moves and starts tasks."""

from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wipline.cli.client import options
from wipline.cli.client.api import PAGE, Json, given
from wipline.cli.client.files import attachments, text_or_file
from wipline.cli.client.interactive import confirm
from wipline.cli.client.invocation import Group, Invocation
from wipline.cli.client.output import in_words, lines_of, print_to_stderr, table
from wipline.cli.commands import answers, history, reviews, sessions
from wipline.cli.commands.cards import CARD, cards, state_text, time_until

app = Group("Create, find, move and run tasks.")

Description = Annotated[str | None, Option(help="With the title, the agent's prompt.")]
DescriptionFile = Annotated[Path | None, Option(help="Read the description from a file, or - for stdin.")]
Other = Annotated[str, Argument(help="The title or id of the task that it waits for.")]
Cascade = Annotated[bool, Option("--cascade", help="Take its subtasks too.")]

_ONE, _MANY = f"task {{ {CARD} }}", f"tasks {{ {CARD} }}"
_DETAILS = f"""query($id: ID!) {{ task(id: $id) {{
  {CARD} description result url externalId parentId createdAt pullRequest {{ url state }}
  check {{ output }}
  spent {{ turns inputTokens outputTokens costs {{ amount currency }} }}
  dependsOn {{ id title }} workplace {{ folder branch notes keptBecause confinement refusedHosts }}
  sessions {{ id question {{ {sessions.QUESTION} }} }} }} }}"""
CHECK_LINES = 30
_CONFINEMENTS = {
    "SANDBOX": "confined",
    "WRAPPER": "none, behind a wrapper",
    "ATTENDED": "none, since it asks first",
    "OFF": "turned off",
}


@app.client_command()
def create(
    cli: Invocation,
    title: str,
    description: Description = None,
    description_file: DescriptionFile = None,
    workflow: options.Workflow = None,
    step: options.Step = None,
    priority: options.PriorityOption = None,
    parent: Annotated[str | None, Option(help="The task that it is a subtask of.")] = None,
    blocked_by: Annotated[list[str] | None, Option(help="A task that it depends on. Repeatable.")] = None,
    external_id: Annotated[str | None, Option(help="Sending it again makes no second task.")] = None,
    start: Annotated[bool, Option("--start", help="Start an agent, once it is admitted.")] = False,
) -> None:
    """Create a task. If its step is full, it queues."""
    above = {} if parent is None else cli.names.task(parent)
    workflow_id = cli.names.workflow(above.get("workflowId") if workflow is None else workflow)["id"]
    input = given(
        workflowId=workflow_id,
        stepId=cli.names.step_id(workflow_id, step),
        title=title,
        description=text_or_file(description, description_file),
        priority=priority and priority.name,
        parentId=above.get("id"),
        blockedBy=[cli.names.task(each, archived=None)["id"] for each in blocked_by or ()],
        externalId=external_id,
        launch={} if start else None,
    )
    _show(cli, cli.api.create("task", CARD, **input))


@app.client_command("search", hidden=True)
@app.client_command("list")
def search(
    cli: Invocation,
    words: Annotated[list[str] | None, Argument(help="Each must be in the title or description.")] = None,
    workflow: options.Workflow = None,
    step: options.Step = None,
    queued: Annotated[bool | None, Option("--queued/--not-queued", show_default=False)] = None,
    needs_approval: Annotated[bool, Option("--needs-approval")] = False,
    archived: Annotated[bool, Option("--archived", help="The archived, in place of the others.")] = False,
    limit: Annotated[int, Option(min=0, max=10**9, help="The most to list. 0 is all.")] = 100,
) -> None:
    """List tasks, or search them."""
    workflow_id = None if workflow is None and step is None else cli.names.workflow(workflow)["id"]
    filter = given(
        text=" ".join(words) if words else None,
        workflowId=workflow_id,
        stepId=workflow_id and cli.names.step_id(workflow_id, step),
        queued=queued,
        needsApproval=needs_approval or None,
        archived=archived,
    )
    found = cli.names.search(filter, CARD, min(limit + 1, PAGE) if limit else PAGE)
    tasks = list(islice(found, limit or None))
    cli.show(tasks, cards(tasks, cli.names))
    if next(found, None):
        print_to_stderr(f"wipline: These are the first {limit}. --limit 0 lists all.")


@app.client_command()
def show(cli: Invocation, task: options.Task) -> None:
    """Show a task, with its agent's question or result."""
    found = cli.api.get("task", _DETAILS, id=cli.names.task(task, archived=None)["id"])
    facts = {
        "Title": found["title"],
        "Id": found["id"],
        "Workflow": cli.names.name_of(found["workflowId"]),
        "Step": cli.names.name_of(found["workflowStepId"]),
        "State": state_text(found, cli.names),
        "Waiting": found["waitMessage"],
        "Starts": (start := found["estimatedStart"])
        and f"within {time_until(start['p85'])}, 85 times in 100",
        "Depends on": ", ".join(
            f'"{each["title"]}"{"" if each["id"] in found["blockedBy"] else " (finished)"}'
            for each in found["dependsOn"]
        ),
        "Priority": in_words(found["priority"]),
        "Spent": _spent_text(found["spent"]),
        "Parent": found["parentId"],
        "Source": found["url"],
        "Pull request": (found["pullRequest"] or {}).get("url"),
        "Conflicts": ", ".join(found["conflicts"]),
        "Folder": (workplace := found["workplace"] or {}).get("folder"),
        "Branch": workplace.get("branch"),
        "Sandbox": _CONFINEMENTS.get(workplace.get("confinement", "")),
        "Refused hosts": ", ".join(workplace.get("refusedHosts", ())),
    }
    lines = table((), [fact for fact in facts.items() if fact[1]])
    question = found["sessions"] and found["sessions"][-1]["question"]
    texts = {
        "Description": found["description"],
        "Notes": "\n".join(filter(None, (*workplace.get("notes", ()), workplace.get("keptBecause")))),
        "Error": found["error"],
        "Check": found["check"] and "\n".join(found["check"]["output"].splitlines()[-CHECK_LINES:]),
        "Question": question and answers.question_text(question),
        "Result": found["result"],
    }
    for heading, text in texts.items():
        lines += ["", heading, *lines_of(text, "  ")] if text else []
    cli.show(found, lines)


@app.client_command()
def move(cli: Invocation, task: options.Task, step: Annotated[str, Argument(help="Its name or id.")]) -> None:
    """Move a task. If the step is full, it queues there."""
    found = cli.names.task(task)
    input = {"taskId": found["id"], "stepId": cli.names.step_id(found["workflowId"], step)}
    _show(cli, cli.api.change("taskMove(input: TaskMoveInput!)", _ONE, input=input))


@app.client_command()
def update(
    cli: Invocation,
    task: options.Task,
    title: str | None = None,
    description: Description = None,
    description_file: DescriptionFile = None,
    priority: options.PriorityOption = None,
    held: Annotated[
        bool | None, Option("--hold/--release", show_default=False, help="Keep it from being pulled on.")
    ] = None,
    repository: Annotated[
        str | None, Option(help="Its repository's name or id, until it has started.")
    ] = None,
) -> None:
    """Change a task."""
    text = text_or_file(description, description_file)
    input = given(title=title, description=text, priority=priority and priority.name, held=held)
    input |= given(repositoryId=cli.names.id_in("repositories", "repository", repository))
    _show(cli, cli.api.update("task", cli.names.task(task)["id"], CARD, **input))


@app.client_command()
def archive(cli: Invocation, task: options.Task, cascade: Cascade = False) -> None:
    """Take a task off the board, and stop its agent."""
    id = cli.names.task(task)["id"]
    _show(cli, cli.api.change("taskArchive(id: ID!, cascade: Boolean!)", _MANY, id=id, cascade=cascade))


@app.client_command()
def unarchive(
    cli: Invocation,
    task: options.Task,
    undo: Annotated[bool, Option("--undo", help="Give it back its place, and not the last.")] = False,
) -> None:
    """Bring an archived task back."""
    id = cli.names.task(task, archived=True)["id"]
    if undo:
        _show(cli, cli.api.change("taskUndoArchive(taskIds: [ID!]!)", _MANY, taskIds=[id]))
    else:
        _show(cli, cli.api.change("taskUnarchive(id: ID!)", _MANY, id=id))


@app.client_command()
def delete(cli: Invocation, task: options.Task, cascade: Cascade = False, yes: options.Yes = False) -> None:
    """Delete a task and its sessions, for good."""
    found = cli.names.task(task, archived=None)
    confirm(f'Delete "{found["title"]}"{" and its subtasks" if cascade else ""} for good?', yes)
    cli.api.mutate("taskDelete(id: ID!, cascade: Boolean!)", id=found["id"], cascade=cascade)
    cli.show({"id": found["id"]}, [f'Deleted "{found["title"]}".'])


@app.client_command()
def start(
    cli: Invocation,
    task: options.Task,
    prompt: Annotated[str | None, Option(help="In place of its title and description.")] = None,
    instructions: Annotated[str | None, Option(help="Added after its title and description.")] = None,
    profile: Annotated[str | None, Option(help="An agent profile's name or id.")] = None,
    plan: Annotated[bool, Option("--plan", help="Ask the agent for plan mode.")] = False,
    attach: options.Attach = None,
) -> None:
    """Start a task's agent. With no option, try again what failed or was cancelled."""
    launch = given(
        prompt=prompt,
        instructions=instructions,
        agentProfileId=cli.names.id_in("agentProfiles", "agent profile", profile),
        planMode=plan or None,
        attachments=attachments(attach) or None,
    )
    id = cli.names.task(task)["id"]
    _show(cli, cli.api.change("taskStart(id: ID!, launch: LaunchInput)", _ONE, id=id, launch=launch or None))


@app.client_command()
def approve(cli: Invocation, task: options.Task, version: reviews.Version = None) -> None:
    """Release a task from an outsider, or a move that waits at a gate."""
    id = cli.names.task(task)["id"]
    _show(cli, cli.api.change("taskApprove(id: ID!, version: String)", _ONE, id=id, version=version))


@app.client_command()
def depend(cli: Invocation, task: options.Task, on: Other) -> None:
    """Block a task until another is completed, archived or deleted."""
    _change_dependency(cli, "taskDependencyAdd", task, on)


@app.client_command()
def undepend(cli: Invocation, task: options.Task, on: Other) -> None:
    """Let a task go on without another."""
    _change_dependency(cli, "taskDependencyRemove", task, on)


for command in (
    sessions.answer,
    sessions.cancel,
    sessions.reset,
    sessions.transcript,
    history.history,
    *reviews.COMMANDS,
):
    app.client_command()(command)


def _change_dependency(cli: Invocation, mutation: str, task: str, on: str) -> None:
    ids = {"taskId": cli.names.task(task)["id"], "dependsOnId": cli.names.task(on, archived=None)["id"]}
    _show(cli, cli.api.change(f"{mutation}(taskId: ID!, dependsOnId: ID!)", _ONE, **ids))


def _show(cli: Invocation, changed: Json | list[Json]) -> None:
    cli.show(changed, cards(changed if isinstance(changed, list) else [changed], cli.names))


def _spent_text(spent: Json) -> str:
    tokens = spent["inputTokens"] + spent["outputTokens"]
    parts = [
        spent["turns"] and f"{spent['turns']:,} {'turn' if spent['turns'] == 1 else 'turns'}",
        tokens and f"{tokens:,.0f} tokens",
        *(f"{cost['amount']:,.2f} {cost['currency']}" for cost in spent["costs"]),
    ]
    return ", ".join(filter(None, parts))
