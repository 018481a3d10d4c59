"""`wipline board` prints a workflow's steps and cards, once or as they change."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing
from typing import Annotated

from typer import Option

from wipline.cli.client import options
from wipline.cli.client.api import PAGE, Json
from wipline.cli.client.failures import Unreachable
from wipline.cli.client.invocation import Invocation, client_command
from wipline.cli.client.names import Names
from wipline.cli.client.output import printable, table
from wipline.cli.commands.cards import CARD, state_text
from wipline.cli.commands.events import RECONNECT_SECONDS, current_cursor

ROWS = 10
REDRAW_SECONDS = 0.2

_BOARD = f"""query($id: ID!, $rows: Int!) {{ workflow(id: $id) {{ id name workspaceId steps {{
  id name wipLimit admittedCount queuedCount waiterCount
  active: tasks(area: ACTIVE, first: $rows, newestFirst: true) {{ totalCount nodes {{ {CARD} }} }}
  queued: tasks(area: QUEUED, first: $rows) {{ totalCount nodes {{ {CARD} }} }}
}} }} }}"""
_CHANGES = "subscription($id: ID!, $after: Cursor) { events(workspaceId: $id, after: $after) { cursor } }"


@client_command
def board(
    cli: Invocation,
    workflow: options.Workflow = None,
    watch: Annotated[bool, Option("--watch", help="Keep it up to date, until Ctrl-C.")] = False,
    rows: Annotated[int, Option(min=0, max=PAGE, help="The most cards of each area of a column.")] = ROWS,
) -> None:
    """Show each step, its load and its cards."""
    chosen = cli.names.workflow(workflow)
    if not watch:
        cli.show(*read_board(cli, chosen["id"], rows))
    elif sys.stdout.isatty() and not cli.as_json:
        _draw_in_place(_frames(cli, chosen, rows))
    else:
        for frame in _frames(cli, chosen, rows):
            cli.show(*frame)


def read_board(cli: Invocation, workflow_id: str, rows: int = ROWS) -> tuple[Json, list[str]]:
    """Reads a workflow's board, and returns it both as data and as lines to print."""
    workflow = cli.api.get("workflow", _BOARD, id=workflow_id, rows=rows)
    # Steps may have been added or renamed since the command began.
    names = Names(cli.api, workflow["workspaceId"])
    lines = [workflow["name"]]
    for step in workflow["steps"]:
        limit = f"/{step['wipLimit']}" if step["wipLimit"] else ""
        queued = f", {step['queuedCount']} queued" if step["queuedCount"] else ""
        if step["waiterCount"] != step["queuedCount"]:
            queued += f", {step['waiterCount']} in line"
        lines.append(f"  {step['name']} {step['admittedCount']}{limit}{queued}")
        for area in (step["active"], step["queued"]):
            shown = [(task["id"], task["title"], state_text(task, names)) for task in area["nodes"]]
            lines += [f"    {line}" for line in table((), shown)]
            if (more := area["totalCount"] - len(shown)) > 0 and shown:
                lines.append(f"    and {more} more")
    return workflow, lines


def _frames(cli: Invocation, workflow: Json, rows: int) -> Iterator[tuple[Json, list[str]]]:
    """Yields the board each time that it differs.

    It reads the whole board again after a change, so a burst costs one reading, and no order is kept here.
    """
    last: tuple[Json, list[str]] | None = None
    seen: Json = {}
    lines: list[str] = []
    while True:
        try:
            cursor = current_cursor(cli.api, workflow["workspaceId"])
            seen, lines = read_board(cli, workflow["id"], rows)
            if (frame := (seen | {"live": True}, [*lines, "[Live]"])) != last:
                yield (last := frame)
            with closing(cli.api.subscribe(_CHANGES, id=workflow["workspaceId"], after=cursor)) as changes:
                next(changes, None)
            time.sleep(REDRAW_SECONDS)
        except Unreachable:
            if (frame := (seen | {"live": False}, [*lines, "[Reconnecting]"])) != last:
                yield (last := frame)
            time.sleep(RECONNECT_SECONDS)


def _draw_in_place(frames: Iterator[tuple[Json, list[str]]]) -> None:
    from rich.live import Live
    from rich.text import Text

    with Live(auto_refresh=False, screen=True) as live:
        for _, (title, *lines, status) in frames:
            # The status goes first, since a short window cuts off the end.
            text = "\n".join(map(printable, [f"{title} {status}", *lines]))
            live.update(Text(text, no_wrap=True, overflow="ellipsis"), refresh=True)
