"""`wipline workflow` imports, exports and applies workflow files, and changes steps."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wipline.cli.client import options
from wipline.cli.client.api import Json, given
from wipline.cli.client.failures import Failure
from wipline.cli.client.files import read_text
from wipline.cli.client.interactive import confirm, confirm_delete
from wipline.cli.client.invocation import Group, Invocation
from wipline.cli.client.output import lines_of, print_json, print_lines, print_to_stderr, print_yaml, table
from wipline.cli.commands import folders

app = Group("Keep workflows in files, and change their steps.")

File = Annotated[Path, Argument(help="A workflow file, or - for stdin.")]

_STEP = "id name wipLimit pullFromStepId backPressureStepId backPressureAt admittedCount queuedCount"
_OUTCOME = "workflows { id name } unsupported diff"
_APPLY = "workflowApply(workspaceId: ID!, document: String!, dryRun: Boolean!)"


@app.client_command("list")
def list_workflows(cli: Invocation) -> None:
    """List the workflows, with their steps."""
    workflows = cli.names.listed("workflows", f"id name workspaceId steps {{ {_STEP} }}")
    workspaces = {each["id"]: each["name"] for each in cli.names.workspaces}
    rows = [
        (
            each["id"],
            workspaces[each["workspaceId"]],
            each["name"],
            " > ".join(_describe_step(cli, step) for step in each["steps"]),
        )
        for each in workflows
    ]
    cli.show(workflows, table(("ID", "WORKSPACE", "NAME", "STEPS"), rows))


@app.client_command()
def export(
    cli: Invocation,
    workflow: Annotated[str | None, Argument(help="Its name or id, if there are several.")] = None,
) -> None:
    """Print a workflow as a file."""
    id = cli.names.workflow(workflow)["id"]
    found = cli.api.get("workflow", "query($id: ID!) { workflow(id: $id) { id name export } }", id=id)
    if cli.as_json:
        print_json(found)
    else:
        print_yaml(found["export"])


@app.client_command("import")
def import_file(cli: Invocation, file: File) -> None:
    """Create the workflows in a file."""
    outcome = cli.api.mutate(
        "workflowImport(workspaceId: ID!, document: String!)",
        _OUTCOME,
        document=read_text(file),
        workspaceId=cli.names.workspace()["id"],
    )
    _warn_of_unsupported(outcome)
    cli.show(outcome, [f"Imported {each['name']} ({each['id']})." for each in outcome["workflows"]])


@app.client_command()
def apply(
    cli: Invocation,
    file: File,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would change.")] = False,
    yes: options.Yes = False,
) -> None:
    """Show what a file would change, then update the live workflow in place."""
    arguments = {"document": read_text(file), "workspaceId": cli.names.workspace()["id"]}
    preview = cli.api.mutate(_APPLY, _OUTCOME, dryRun=True, **arguments)
    _warn_of_unsupported(preview)
    if dry_run or not preview["diff"]:
        cli.show(preview, lines_of(preview["diff"] or "Nothing changes."))
        return
    if not cli.as_json:
        print_lines(lines_of(preview["diff"]))
    elif not yes:
        print_to_stderr(*lines_of(preview["diff"]))
    confirm("Apply these changes?", yes)
    outcome = cli.api.mutate(_APPLY, _OUTCOME, dryRun=False, **arguments)
    lines = [f"Applied {each['name']} ({each['id']})." for each in outcome["workflows"]]
    if outcome["diff"] != preview["diff"]:
        lines += ["It had been changed meanwhile, so this was applied:", *lines_of(outcome["diff"])]
    cli.show(outcome, lines)


@app.client_command()
def step(
    cli: Invocation,
    step: Annotated[str, Argument(help="Its name or id.")],
    workflow: options.Workflow = None,
    limit: Annotated[int | None, Option(help="The most admitted tasks. 0 is unlimited.")] = None,
    feeder: Annotated[str | None, Option(help="The step that it pulls from.")] = None,
    no_feeder: Annotated[bool, Option("--no-feeder", help="Pull from no step.")] = False,
    back_pressure: Annotated[
        str | None, Option(help="A later step whose queue stops admission here.")
    ] = None,
    back_pressure_at: Annotated[int | None, Option(help="How many queued there stop it. 0 ends it.")] = None,
) -> None:
    """Change a step's limit, feeder or back-pressure."""
    if no_feeder and feeder is not None:
        raise Failure("Give --feeder or --no-feeder, not both.")
    workflow_id = cli.names.workflow(workflow)["id"]
    input = given(wipLimit=limit, pullFromStepId=cli.names.step_id(workflow_id, feeder))
    if back_pressure_at == 0:
        input["backPressureStepId"] = None
    else:
        later_id = cli.names.step_id(workflow_id, back_pressure)
        input |= given(backPressureStepId=later_id, backPressureAt=back_pressure_at)
    if no_feeder:
        input["pullFromStepId"] = None
    changed = cli.api.update("step", str(cli.names.step_id(workflow_id, step)), _STEP, **input)
    load = f"{changed['admittedCount']} admitted, {changed['queuedCount']} queued"
    cli.show(changed, [f"{_describe_step(cli, changed)}: {load}"])


@app.client_command()
def delete(
    cli: Invocation,
    workflow: Annotated[str, Argument(help="Its name or id.")],
    with_tasks: Annotated[bool, Option("--with-tasks", help="Delete its tasks too.")] = False,
    yes: options.Yes = False,
) -> None:
    """Delete a workflow with its steps and watches."""
    found = cli.names.workflow(workflow)
    question = f"Delete {found['name']} with its watches{' and all its tasks' if with_tasks else ''}?"
    confirm_delete(cli.api, found["id"], question, yes)
    cli.api.mutate("workflowDelete(id: ID!, deleteTasks: Boolean!)", id=found["id"], deleteTasks=with_tasks)
    kept = folders.after_clean_up(cli, found["workspaceId"]) if with_tasks else []
    lines = [f"Deleted {found['name']}.", *map(folders.describe, kept)]
    cli.show({"id": found["id"], "keptFolders": kept}, lines)


def _warn_of_unsupported(outcome: Json) -> None:
    print_to_stderr(*(f"wipline: Not supported, and left out: {each}" for each in outcome["unsupported"]))


def _describe_step(cli: Invocation, step: Json) -> str:
    notes = [f"limit {step['wipLimit']}"] if step["wipLimit"] else []
    notes += [f"fed by {cli.names.name_of(step['pullFromStepId'])}"] if step["pullFromStepId"] else []
    if later_id := step["backPressureStepId"]:
        notes.append(f"stops at {step['backPressureAt']} queued for {cli.names.name_of(later_id)}")
    return f"{step['name']} ({', '.join(notes)})" if notes else str(step["name"])
