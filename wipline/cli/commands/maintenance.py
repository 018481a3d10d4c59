"""The `backup`, `restore` and `doctor` commands. They open the database, so they need no running server."""

from pathlib import Path
from typing import Annotated

import typer

from wipline.cli.client.failures import Failure
from wipline.cli.client.options import DEFAULT_DATA_DIR, DataDir

DatabaseUrl = Annotated[
    str | None, typer.Option(envvar="WIPLINE_DATABASE_URL", help="PostgreSQL, in place of the data folder.")
]

app = typer.Typer()


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="A file that does not exist yet.")],
    data_dir: DataDir = DEFAULT_DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Write the whole database to one file. Servers can go on serving."""
    from wipline.cli import backups

    backups.back_up(file, _database(data_dir, database_url))


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file that `wipline backup` wrote.")],
    data_dir: DataDir = DEFAULT_DATA_DIR,
    database_url: DatabaseUrl = None,
    as_is: Annotated[
        bool,
        typer.Option(
            "--as-is", help="For a move: no server has run since the backup. Pause nothing, and keep cursors."
        ),
    ] = False,
) -> None:
    """Fill an empty database from a backup. Each workspace stays paused until you resume it."""
    from wipline.cli import backups

    backups.restore(file, _database(data_dir, database_url), as_is)


@app.command()
def doctor(
    data_dir: DataDir = DEFAULT_DATA_DIR,
    database_url: DatabaseUrl = None,
    no_agents: Annotated[
        bool,
        typer.Option(
            "--no-agents", envvar="WIPLINE_NO_AGENTS", help="Leave out git, agents and repositories."
        ),
    ] = False,
    worker: Annotated[bool, typer.Option("--worker", help="Leave out watches and listeners.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """Check the database, plugins, git, sandbox, agents and credentials. Run it as the server is run."""
    from wipline.cli.doctor import run_checks
    from wipline.runtime.roles import ProcessRoles

    roles = ProcessRoles.AGENTS if worker else ProcessRoles.BOARD if no_agents else ProcessRoles.ALL
    if failures := run_checks(data_dir, _database(data_dir, database_url), roles, as_json=as_json):
        raise Failure(f"{failures} of the checks failed.")


def _database(data_dir: Path, database_url: str | None) -> str:
    from wipline.server.settings import Settings

    return Settings(data_dir=data_dir.expanduser(), database_url=database_url).database()
