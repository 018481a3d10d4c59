"""`/metrics`, `/ready` and the log."""

import asyncio
import json
import re
import signal
import sys
from pathlib import Path
from urllib.parse import quote

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.board import Board, refused, step
from support.client import OWNER_TOKEN, Client, mutation_document
from support.postgres import Cluster, find_binaries
from support.programs import PATIENCE_SECONDS, started
from support.sessions import launch_failed
from support.turns import busy_session
from support.watches import (
    Plugin,
    Source,
    connect,
    create_watch,
    polled_watch,
    recording_service,
    until_error,
)
from wipline.domain.commands.edits import Edit
from wipline.domain.commands.steps import UpdateStep
from wipline.domain.core.actors import OWNER
from wipline.plugins import Failed


async def scrape(client, token=OWNER_TOKEN):
    return await client.http.get(f"{client.url}/metrics", headers={"Authorization": f"Bearer {token}"})


async def figures(client, token=OWNER_TOKEN):
    """Scrapes the metrics, keyed by each sample's name followed by its labels' values."""
    families = text_string_to_metric_families((await scrape(client, token)).raise_for_status().text)
    return {
        " ".join([sample.name.removeprefix("wipline_"), *sample.labels.values()]): sample.value
        for family in families
        for sample in family.samples
    }


async def test_metrics_tell_what_the_server_and_the_board_are_doing(scripted, servers):
    board = await Board.new(await servers.start(Plugin(Source(Failed("The source is down.")))))
    await board.profile(scripted.command)
    await board.steps(step("Work", limit=2, auto_start=True))
    broken = await board.profile(["/no/such/agent"])
    await launch_failed(board, await board.create(launch={"agentProfileId": broken}))
    await busy_session(scripted, board)
    await board.create(3)
    with refused("INVALID"):
        await board.create(title="")
    await polled_watch(board)

    async with board.events(f"{board.id}.0") as events:
        await events.next()
        now = await figures(board.client)

    expected = {
        "commands_total CreateWorkspace OK": 1,
        "agent_failures_total start": 3,
        "agent_failures_total turn": 0,
        "turns_running": 1,
        "sessions_held": 1,
        "tasks_admitted": 2,
        "tasks_queued": 3,
        "tasks_needing_attention FAILURE": 1,
        "watches_failing": 1,
        "listeners_failing": 0,
        "hosts": 1,
        "turns_due": 0,
        "database_up": 1,
        "events_total": int((await board.cursor()).rpartition(".")[2]),
    }
    assert {name: now[name] for name in expected} == expected
    assert [count for name, count in now.items() if name.endswith(" INVALID")] == [1]
    commands = sum(count for name, count in now.items() if name.startswith("commands_total"))
    assert 0 < now["commits_total"] < commands == now["command_seconds_bucket +Inf"]
    assert now["subscriptions"] >= 1
    assert not [name for name in now if board.id in name]
    documented = re.findall(r"`wipline_(\w+)", (Path(__file__).parents[2] / "docs" / "server.md").read_text())
    ours = {
        re.sub(r"_(bucket|count|sum)$", "", name.split()[0])
        for name in now
        if not name.startswith("process_")
    }
    assert ours == set(documented)


@pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)
async def test_metrics_name_the_command_that_was_asked_for_and_not_what_wraps_it(servers):
    board = await Board.new(await servers.start())
    (todo,) = await board.steps("Todo")
    writer = board.client.installation.writer
    arguments = {"workflow_id": board.workflow_id, "title": "By MCP"}
    call = {"name": "create_task", "arguments": arguments}

    await board.client.http.post(
        f"{board.client.url}/mcp",
        json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
        headers={"Authorization": f"Bearer {OWNER_TOKEN}", "Accept": "application/json, text/event-stream"},
    )
    edit = Edit(UpdateStep(str(todo), {"name": "Next"}), {})
    await writer.run(OWNER, edit)
    await writer.dry_run(OWNER, edit)

    now = await figures(board.client)
    counted = ("CreateTask OK", "UpdateStep OK", "UpdateStep DRY_RUN")
    assert [now.get(f"commands_total {each}") for each in counted] == [1, 1, 1]


@pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)
async def test_metrics_are_for_the_owner_and_for_a_token_that_opens_nothing_else(servers):
    board = await Board.new(await servers.start(metrics_token="for-prometheus"))
    admin = (await board.as_a("ADMIN")).client.token

    answers = [await scrape(board.client, token) for token in (OWNER_TOKEN, "for-prometheus", admin, "x")]

    assert [answer.status_code for answer in answers] == [200, 200, 401, 401]
    assert (await board.client.http.get(f"{board.client.url}/metrics")).status_code == 401
    assert (await board.client.with_token("for-prometheus").post("{ workspaces { id } }")).status_code == 401


PASSWORD = "the/database's p@ssword"
TOKEN = "the-owners-own-token"
SERVICE_SECRET = "the-services-secret"

SERVER_WITH_A_LEAKY_FAULT = """
import logging, os, warnings
from urllib.parse import unquote
from wipline.cli import main
from wipline.domain.commands.workspaces import UpdateWorkspace

def run(self, tx):
    everything = f"{self.name} {os.environ['WIPLINE_TOKEN']} {unquote(os.environ['WIPLINE_DATABASE_URL'])}"
    logging.getLogger("alembic").warning("From a library: %s", everything)
    warnings.warn(everything)
    raise RuntimeError(everything)

UpdateWorkspace.run = run
main()
"""


async def until_ready(client, status):
    async with asyncio.timeout(PATIENCE_SECONDS):
        while (
            answer := await client.http.get(f"{client.url}/ready", headers={"Host": "any"})
        ).status_code != status:
            await asyncio.sleep(0.05)
    return answer.json()


async def test_through_failures_and_an_outage_the_log_is_json_with_no_secret_and_readiness_follows(
    postgres, tmp_path
):
    with Cluster(find_binaries()) as cluster, recording_service(lambda path: SERVICE_SECRET) as service:
        url = cluster.url().replace("wipline@", f"wipline:{quote(PASSWORD, safe='')}@")
        variables = {
            "WIPLINE_TOKEN": TOKEN,
            "WIPLINE_DATABASE_URL": url,
            "SENTRY_KEY_OF_OURS": SERVICE_SECRET,
        }
        options = ("--port", 0, "--data-dir", tmp_path / "data", "--log-format", "json")
        async with started(
            sys.executable, "-c", SERVER_WITH_A_LEAKY_FAULT, "serve", *options, **variables
        ) as server:
            first_line = await asyncio.wait_for(server.process.stderr.readline(), PATIENCE_SECONDS)
            client = Client(json.loads(first_line)["url"], TOKEN)
            async with client.http:
                board = await Board.new(client)
                await board.steps("Work")
                member = (await board.as_a("MEMBER")).client.token
                connection = await connect(board, service.url, "SENTRY_KEY_OF_OURS")
                settings = {"organization": "ours"}
                await until_error(
                    board,
                    await create_watch(board, kind="sentry", connectionId=connection, settings=settings),
                )
                await board.profile(["sh", "-c", "echo $WIPLINE_AGENT_TOKEN >&2"])
                await board.until_task(await board.create(launch={}), lambda now: now.launch["error"])
                rename = mutation_document("workspaceUpdate", "", ("id", "input"))
                assert "INTERNAL" in (await client.post(rename, id=board.id, input={"name": member})).text
                _, raw = await asyncio.open_connection(*client.url.removeprefix("http://").split(":"))
                raw.write(f"NOT HTTP {member}\r\n\r\n".encode())
                assert await until_ready(client, 200) == {"status": "ok"}

                cluster.stop()
                assert await until_ready(client, 503) == {"status": "database unavailable"}
                assert (await client.http.get(f"{client.url}/health")).status_code == 200
                assert (await figures(client, TOKEN))["database_up"] == 0
                await client.with_token(f"{member}x").post("{ workspaces { id } }")
                cluster.start()
                await until_ready(client, 200)
                raw.close()
            ended = await server.end(signal.SIGTERM)

    printed = first_line.decode() + ended.errors
    lines = [json.loads(line) for line in printed.splitlines()]
    assert (ended.status, ended.output) == (0, "")
    assert all({"event", "level", "timestamp"} <= line.keys() for line in lines)
    assert {"A poll failed", "An agent failed", "A request failed"} <= {line["event"] for line in lines}
    assert {"alembic", "py.warnings", "uvicorn.error"} <= {line.get("logger") for line in lines}
    assert "RuntimeError: [secret] [secret] postgres://[secret]@" in printed
    for secret in (TOKEN, PASSWORD, quote(PASSWORD, safe=""), SERVICE_SECRET, "wl_", "ticket="):
        assert secret not in printed
