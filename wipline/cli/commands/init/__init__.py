"""`wipline init`: from nothing to a working board."""

import shlex
import time
from typing import Annotated

from typer import Option

from wipline.cli.client.api import Json
from wipline.cli.client.failures import Failure, Unreachable
from wipline.cli.client.invocation import Invocation, client_command
from wipline.cli.client.output import lines_of, print_lines
from wipline.cli.commands import profiles
from wipline.cli.commands.board import read_board
from wipline.cli.commands.init.apply import Made, make
from wipline.cli.commands.init.options import Options, completed
from wipline.cli.commands.watches import WATCH

RETRY_SECONDS = 0.1

_UNAPPROVED = (
    "query($id: ID!, $filter: TaskFilter) { workspace(id: $id) { tasks(filter: $filter) { totalCount } } }"
)


@client_command
def init(
    cli: Invocation,
    template: Annotated[str | None, Option(help="Such as implement or overnight-review.")] = None,
    agent: profiles.Agent = None,
    command: profiles.Command = None,
    model: profiles.Model = None,
    unattended: profiles.Unattended = None,
    name: Annotated[str | None, Option(help="The workflow's name. Otherwise the template's.")] = None,
    repository: Annotated[str | None, Option(help="A git repository to work in: a path or a URL.")] = None,
    github_repository: Annotated[str | None, Option(help="The one to watch, as OWNER/NAME.")] = None,
    github_url: Annotated[str | None, Option(help="The address of GitHub Enterprise.")] = None,
    wait: Annotated[float, Option(min=0, help="Seconds to wait for a server that is starting.")] = 30,
) -> None:
    """Set up a workspace, an agent and a workflow. Running it again makes nothing twice."""
    _wait_for_the_server(cli, wait)
    options = Options(
        workspace=cli.names.wanted_workspace,
        template=template,
        preset=agent,
        command=command,
        model=model,
        unattended=unattended,
        name=name,
        repository=repository,
        github_repository=github_repository,
        github_url=github_url and github_url.rstrip("/"),
    )
    options = completed(options, cli.api)
    made = make(cli.api, options)
    watches = [_polled(cli, watch) for watch in made.watches]
    board, lines = read_board(cli, made.workflow_id)
    cli.show(
        {
            "workspaceId": made.workspace_id,
            "agentProfile": made.profile,
            "agentCheck": made.check,
            "workflow": board,
            "watches": watches,
        },
        [*lines, "", options.summary, *_advice(cli, made)],
    )
    if errors := [
        f"The {each['kind']} watch failed: {each['lastError']}" for each in watches if each["lastError"]
    ]:
        raise Failure(" ".join(errors))


def _wait_for_the_server(cli: Invocation, seconds: float) -> None:
    deadline, has_said_so = time.monotonic() + seconds, cli.as_json
    while True:
        try:
            cli.api.query("{ __typename }")
            return
        except Unreachable:
            if time.monotonic() >= deadline:
                raise
        if not has_said_so:
            print_lines(["Waiting for Wipline to start."])
            has_said_so = True
        time.sleep(RETRY_SECONDS)


def _polled(cli: Invocation, watch: Json) -> Json:
    if watch["paused"]:
        return watch | {"lastError": None}
    polled: Json = cli.api.mutate("watchPoll(id: ID!)", f"watch {{ {WATCH} }}", id=watch["id"])["watch"]
    return polled


def _advice(cli: Invocation, made: Made) -> list[str]:
    if made.profile["otherTools"] == "ASK":
        manner = "waits for `wipline task answer` when it needs permission. --unattended changes that"
    else:
        manner = "works unattended"
    lines = [*lines_of(made.check["message"]), f"The agent {made.profile['name']} {manner}."]
    filter = {"workflowId": made.workflow_id, "needsApproval": True}
    if count := cli.api.query(_UNAPPROVED, id=made.workspace_id, filter=filter)["tasks"]["totalCount"]:
        lines.append(f"Waiting for `wipline task approve`: {count}")
    if not made.watches:
        lines.append(f"Add a task with: wipline task create --workflow {made.workflow_id} TITLE")
    live = ["wipline", "board", "--watch", "--workflow", made.workflow_id]
    return [
        *lines,
        f"The board is at {cli.api.server().url}/workflows/{made.workflow_id}",
        f"See it live with: {shlex.join(live)}",
    ]
