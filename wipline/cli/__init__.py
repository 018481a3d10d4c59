"""The `wipline` command. The server is imported only by the commands that need it, so that help is quick."""

import atexit
import gc
import io
import os
import re
import sys
from typing import Annotated

import typer

from wipline.cli.client import options
from wipline.cli.client.discovery import find_server
from wipline.cli.client.options import DEFAULT_DATA_DIR
from wipline.cli.client.output import print_to_stderr
from wipline.cli.commands import (
    board,
    events,
    folders,
    init,
    insights,
    maintenance,
    profiles,
    queues,
    repositories,
    restores,
    servers,
    tasks,
    tokens,
    watches,
    workflows,
)

# Plain help, because Rich's takes longer to import than all the rest.
app = typer.Typer(pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def wipline(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """A work board for coding agents that never takes on more than it can finish."""
    if context.invoked_subcommand is None:
        from importlib.metadata import version

        print(version("wipline") if show_version else context.get_help())


app.add_typer(servers.app)
app.add_typer(maintenance.app)
app.add_typer(restores.app)
app.command()(init.init)
app.command()(board.board)
app.command()(insights.insights)
app.command()(events.events)
app.add_typer(tasks.app, name="task")
app.add_typer(queues.app, name="queue")
app.add_typer(profiles.app, name="profile")
app.add_typer(repositories.app, name="repository")
app.add_typer(folders.app, name="folder")
app.add_typer(watches.app, name="watch")
app.add_typer(workflows.app, name="workflow")
app.add_typer(tokens.app, name="token")


@app.command("mcp")
def mcp_over_stdio(url: options.Url = None, data_dir: options.DataDir = DEFAULT_DATA_DIR) -> None:
    """Offer the server's MCP tools on standard input and output."""
    server = find_server(url, data_dir)
    if not server.may_use_proxy:
        os.environ["no_proxy"] = "*"
    from wipline.cli.mcp import bridge

    bridge(server.url, server.token)


@app.command()
def plugins() -> None:
    """List the installed plugins, what each provides, and why one did not load."""
    from wipline.plugins.registry import Plugins

    load_results = Plugins().load_results
    for result in load_results:
        print(f"{result.name} ({result.package})")
        for family, kinds in result.kinds.items():
            print(f"  {family}: {', '.join(kinds)}")
        if result.problem:
            print(f"  did not load: {result.problem}")
    if any(result.problem for result in load_results):
        raise typer.Exit(1)


def main() -> None:
    """Runs the `wipline` command, and prints any failure as one line on standard error."""
    # Or Python would search all that was imported for garbage, often, and take it apart at the end. That is
    # a third of a short command's time.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A title must not end a listing just because the terminal's encoding lacks one of its letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(app(standalone_mode=False, prog_name="wipline"))
    except typer.TyperException as error:
        # A misplaced argument is quoted, and it may be a database URL.
        message = re.sub(r"://\S*@", "://...@", error.format_message())
        print_to_stderr("wipline: " + re.sub(r"\s*\n\s*", " ", message))
        sys.exit(error.exit_code)
    except typer.Abort:
        sys.exit("wipline: Nothing was changed.")
