"""The commands that run a server or a worker."""

import gc
import os
import re
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit

import typer

from wipline.cli.client.options import DEFAULT_DATA_DIR

if TYPE_CHECKING:
    from wipline.server.settings import Settings

DEFAULT_PORT = 8420
RATE_LIMIT = 1_000
"""The default of `Settings.rate_limit`, repeated so that a client command does not import the server."""
DRAIN_SECONDS = 5
"""How long turns may go on after a stop signal. With the ending of agents, it fits Docker's 10 seconds."""

app = typer.Typer()


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


Host = Annotated[str, typer.Option(envvar="WIPLINE_HOST", help="The address to listen on.")]
Port = Annotated[int, typer.Option(envvar="WIPLINE_PORT", min=0, max=65535, help="0 takes any free port.")]
WorkDir = Annotated[
    Path | None,
    typer.Option(envvar="WIPLINE_WORK_DIR", help="Where agents work.", show_default="DATA_DIR-work"),
]
AgentUrl = Annotated[
    str | None,
    typer.Option(envvar="WIPLINE_AGENT_URL", help="Where agents call the API, if they cannot reach --host."),
]
RateLimit = Annotated[
    int,
    typer.Option(envvar="WIPLINE_RATE_LIMIT", min=0, help="Requests a second for each token. 0 is no limit."),
]
DrainSeconds = Annotated[
    int,
    typer.Option(
        envvar="WIPLINE_DRAIN_SECONDS",
        min=0,
        max=86_400,
        help="How long running turns may go on after SIGTERM or Ctrl-C.",
    ),
]
Format = Annotated[
    LogFormat, typer.Option(envvar="WIPLINE_LOG_FORMAT", help="With json, no sign-in link is printed.")
]


def _days(variable: str, meaning: str) -> Any:
    return typer.Option(
        envvar=variable, min=1, max=36_500, metavar="DAYS", help=meaning, show_default="for good"
    )


@app.command()
def serve(
    context: typer.Context,
    host: Host = "127.0.0.1",
    port: Port = DEFAULT_PORT,
    data_dir: Annotated[
        Path, typer.Option(envvar="WIPLINE_DATA_DIR", help="Holds the owner's token and the SQLite database.")
    ] = DEFAULT_DATA_DIR,
    database_url: Annotated[
        str | None,
        typer.Option(envvar="WIPLINE_DATABASE_URL", help="A PostgreSQL URL, to use in place of SQLite."),
    ] = None,
    work_dir: WorkDir = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(
            envvar="WIPLINE_ALLOW_ORIGIN", help="Another site whose pages may call the API. Repeatable."
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(envvar="WIPLINE_ALLOW_HOST", help="Another name to answer to. Repeatable."),
    ] = None,
    no_agents: Annotated[
        bool,
        typer.Option("--no-agents", envvar="WIPLINE_NO_AGENTS", help="Leave agents to `wipline worker`."),
    ] = False,
    agent_url: AgentUrl = None,
    rate_limit: RateLimit = RATE_LIMIT,
    drain_seconds: DrainSeconds = DRAIN_SECONDS,
    log_format: Format = LogFormat.TEXT,
    keep_events: Annotated[int | None, _days("WIPLINE_KEEP_EVENTS", "Delete older events.")] = None,
    keep_transcripts: Annotated[
        int | None, _days("WIPLINE_KEEP_TRANSCRIPTS", "Delete older transcripts of sessions that have ended.")
    ] = None,
    demo: Annotated[
        bool, typer.Option("--demo", envvar="WIPLINE_DEMO", help="Show the main job on a throwaway board.")
    ] = False,
) -> None:
    """Run the server. The owner's token is WIPLINE_TOKEN, or else is made and kept in the data folder."""
    if demo:
        for name in ("data_dir", "database_url", "work_dir", "no_agents", "agent_url"):
            if (source := context.get_parameter_source(name)) and source.name == "COMMANDLINE":
                raise typer.BadParameter(f"--demo sets itself up, so it takes no --{name.replace('_', '-')}.")
    origins = [_url(origin, "--allow-origin") for origin in allow_origin or ()]
    names = list(map(_host_name, allow_host or ()))
    common = _settings(host, port, data_dir, database_url, work_dir, agent_url, rate_limit)

    from wipline.cli import serving
    from wipline.runtime.retention import Retention
    from wipline.runtime.roles import ProcessRoles

    settings = replace(
        common,
        allowed_origins=origins,
        allowed_hosts=[*common.allowed_hosts, *names],
        retention=Retention(event_days=keep_events, transcript_days=keep_transcripts),
        roles=ProcessRoles.BOARD if no_agents else ProcessRoles.ALL,
    )
    serving.run(settings, drain_seconds, as_json=log_format is LogFormat.JSON, as_demo=demo)


@app.command()
def worker(
    database_url: Annotated[
        str | None, typer.Option(envvar="WIPLINE_DATABASE_URL", help="The servers' PostgreSQL URL.")
    ] = None,
    work_dir: WorkDir = None,
    data_dir: Annotated[Path, typer.Option(envvar="WIPLINE_DATA_DIR", hidden=True)] = DEFAULT_DATA_DIR,
    host: Host = "127.0.0.1",
    port: Port = 0,
    agent_url: AgentUrl = None,
    rate_limit: RateLimit = RATE_LIMIT,
    drain_seconds: DrainSeconds = DRAIN_SECONDS,
    log_format: Format = LogFormat.TEXT,
) -> None:
    """Run agents and jobs for the servers on one PostgreSQL. It needs no owner's token."""
    common = _settings(host, port, data_dir, database_url, work_dir, agent_url, rate_limit)

    from wipline.cli import serving
    from wipline.runtime.roles import ProcessRoles

    serving.run(
        replace(common, roles=ProcessRoles.AGENTS), drain_seconds, as_json=log_format is LogFormat.JSON
    )


def _settings(
    host: str,
    port: int,
    data_dir: Path,
    database_url: str | None,
    work_dir: Path | None,
    agent_url: str | None,
    rate_limit: int,
) -> "Settings":
    agent_url = agent_url and _url(agent_url, "--agent-url")
    # Until the server is up. Collections would take a sixth of its start, and find next to nothing.
    gc.disable()
    from wipline.server.settings import Settings

    return Settings(
        host=host,
        port=port,
        data_dir=data_dir.expanduser(),
        database_url=database_url,
        work_dir=work_dir and work_dir.expanduser(),
        # Never options, since every user of a machine can read a command line.
        owner_token=os.environ.get("WIPLINE_TOKEN", "").strip(),
        metrics_token=os.environ.get("WIPLINE_METRICS_TOKEN", "").strip(),
        allowed_hosts=[str(urlsplit(agent_url).hostname)] if agent_url else [],
        rate_limit=rate_limit,
        agent_url=agent_url,
    )


def _host_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]+", text.strip()):
        raise typer.BadParameter(f"{text!r} is not like board.example.com.", param_hint="--allow-host")
    return text.strip()


def _url(text: str, option: str) -> str:
    url = text.strip().removesuffix("/").lower()
    if re.fullmatch(r"https?://([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?", url):
        with suppress(ValueError):
            if urlsplit(url).port != 0:
                return url
    raise typer.BadParameter(f"{text!r} is not like https://example.com.", param_hint=option)
