"""`wipline init` takes an empty server to a working board, and says what to do next."""

import shlex
from typing import Annotated

from typer import Option

from wipline.cli.client.api import Json
from wipline.cli.client.failures import Failure, Unreachable
from wipline.cli.client.invocation import Invocation, client_command
from wipline.cli.client.output import lines_of, print_lines
from wipline.cli.commands.board import read_board
from wipline.cli.commands.init.apply import Applied, apply_plan
from wipline.cli.commands.init.options import Options, build_plan
from wipline.cli.commands.watches import notes_on, poll_now

RETRY_SECONDS = 0.1

_UNAPPROVED = (
    "query($id: ID!, $filter: TaskFilter) { workspace(id: $id) { tasks(filter: $filter) { totalCount } } }"
)


@client_command
def init(
    cli: Invocation,
    options: Options,
    wait: Annotated[float, Option(min=0, help="Seconds to wait for a server that is starting.")] = 30,
) -> None:
    """Set up a workspace, an agent and a workflow. Running it again makes nothing twice."""
    _wait_for_the_server(cli, wait)
    plan = build_plan(options, cli.api, cli.names.wanted_workspace)
    applied = apply_plan(cli.api, plan)
    watches = [
        watch | {"lastError": None, "notes": []} if watch["paused"] else poll_now(cli.api, watch["id"])
        for watch in applied.watches
    ]
    board, lines = read_board(cli, applied.workflow_id)
    cli.show(
        {
            "workspaceId": applied.workspace_id,
            "agentProfile": applied.profile,
            "agentCheck": applied.check,
            "workflow": board,
            "watches": watches,
        },
        [
            *lines,
            "",
            plan.template["summary"],
            *_about_checks(plan.template, applied),
            *notes_on(watches),
            *_advice(cli, applied),
        ],
    )
    if errors := [
        f"The {each['name']} watch failed: {each['lastError']}" for each in watches if each["lastError"]
    ]:
        raise Failure(" ".join(errors))


def _wait_for_the_server(cli: Invocation, seconds: float) -> None:
    import stamina

    # Its own hooks would print a line for each try.
    stamina.instrumentation.set_on_retry_hooks(())
    attempts = None if seconds else 1
    for attempt in stamina.retry_context(
        Unreachable, attempts, seconds or None, wait_initial=RETRY_SECONDS, wait_jitter=0, wait_exp_base=1
    ):
        if attempt.num == 2 and not cli.as_json:
            print_lines(["Waiting for Wipline to start."])
        with attempt:
            cli.api.query("{ __typename }")


def _about_checks(template: Json, applied: Applied) -> list[str]:
    if not template["takesACheck"]:
        return []
    repository = applied.repositories[0] if applied.repositories else {}
    command = repository.get("checkCommand")
    lines = [
        f"The check is: {command}" if command else "Nothing is checked. Run this again with --check COMMAND."
    ]
    if template["merges"] and repository.get("localBase"):
        lines.append("Approved work is merged into the local base branch, and nothing is pushed.")
    elif template["merges"] and repository.get("path"):
        local = shlex.join(["wipline", "repository", "update", repository["name"], "--local-base"])
        lines.append(f"Approved work is pushed to the base if there is a remote. To keep it local: {local}")
    return lines


def _advice(cli: Invocation, applied: Applied) -> list[str]:
    if applied.profile["otherTools"] == "ASK":
        permissions = "waits for `wipline task answer` when it needs permission. --unattended changes that"
    else:
        permissions = "works unattended"
    if applied.profile["sandbox"] == "OFF":
        permissions += ". Its sandbox is off"
    lines = [*lines_of(applied.check["message"]), f"The agent {applied.profile['name']} {permissions}."]
    filter = {"workflowId": applied.workflow_id, "needsApproval": True}
    if count := cli.api.query(_UNAPPROVED, id=applied.workspace_id, filter=filter)["tasks"]["totalCount"]:
        lines.append(f"Waiting for `wipline task approve`: {count}")
    if not applied.watches:
        lines.append(f"Add a task with: wipline task create --workflow {applied.workflow_id} TITLE")
    live = ["wipline", "board", "--watch", "--workflow", applied.workflow_id]
    return [
        *lines,
        f"The board is at {cli.api.server().url}/workflows/{applied.workflow_id}",
        f"See it live with: {shlex.join(live)}",
    ]
