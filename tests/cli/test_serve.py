"""`wipline serve` as a real process: its options, its token, and how it fails and stops."""

import asyncio
import signal
import socket
import stat
from importlib.metadata import version

import psutil
import pytest
from websockets.exceptions import ConnectionClosed

from support.board import Board, step
from support.client import OWNER_TOKEN
from support.postgres import free_port
from support.programs import client_of, complaint_of
from support.streams import events_document, over_sse

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["serve", "--prot", "80"], "--prot"),
        (["serve", "--port", "eighty"], "--port"),
        (["serve", "--port", "65536"], "--port"),
        (["serve", "--port"], "--port"),
        (["serve", "--allow-origin", "example.com/board"], "--allow-origin"),
        (["serve", "--demo", "--data-dir", "mine"], "--data-dir"),
        (["serve", "--demo", "--no-agents"], "--no-agents"),
        (["serve", "--agent-url", "http://[::::]"], "--agent-url"),
        (["serve", "--drain-seconds", "-1"], "--drain-seconds"),
        (["serve", "--log-format", "xml"], "--log-format"),
        (["worker"], "A worker needs PostgreSQL"),
        (["worker", "--database-url", "sqlite:///home/board.db"], "A worker needs PostgreSQL"),
        (["sreve"], "sreve"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
async def test_a_wrong_option_is_one_line_that_names_it(wipline, home, arguments, named):
    assert named in await complaint_of(wipline(*arguments))
    assert list(home.iterdir()) == []


async def test_a_wrong_variable_is_one_line_that_names_it(wipline):
    assert "WIPLINE_PORT" in await complaint_of(wipline("serve", WIPLINE_PORT="eighty"))


async def test_a_database_url_given_without_its_option_is_not_repeated_with_its_password(wipline):
    assert "hunter2" not in await complaint_of(wipline("serve", "postgres://me:hunter2@127.0.0.1/board"))


async def test_a_port_in_use_is_one_line(wipline):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]

        complaint = await complaint_of(wipline("serve", "--port", port))

    assert f"127.0.0.1:{port}: Address already in use. Change --port" in complaint


async def test_a_data_folder_that_cannot_be_used_is_one_line(wipline, tmp_path):
    (tmp_path / "file").touch()

    assert "--data-dir" in await complaint_of(wipline("serve", "--data-dir", tmp_path / "file" / "data"))


async def test_a_file_that_is_not_a_database_is_one_line_and_is_left_as_it_was(wipline, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("Not a database.\n" * 100)

    assert "not a database" in await complaint_of(wipline("serve", "--database-url", "sqlite:///notes.txt"))
    assert notes.read_text() == "Not a database.\n" * 100


@pytest.mark.parametrize("path", ["file/board.db", "home"])
async def test_a_sqlite_path_that_cannot_be_a_file_is_one_line(wipline, tmp_path, path):
    (tmp_path / "file").touch()

    assert "--database-url" in await complaint_of(wipline("serve", "--database-url", f"sqlite:///{path}"))


async def test_a_second_server_on_one_sqlite_file_is_one_line_and_the_first_goes_on(wipline):
    async with wipline("serve", WIPLINE_TOKEN=OWNER_TOKEN) as first, client_of(first) as client:
        assert "Another server is using" in await complaint_of(wipline("serve"))
        assert await (await Board.new(client)).steps("Todo")


async def test_the_owners_token_is_kept_in_a_private_file_and_used_again(wipline, home):
    async with wipline("serve") as server, client_of(server) as client:
        (token_file,) = home.rglob("owner-token")
        token = token_file.read_text().strip()
        board = await Board.new(client.with_token(token))
        ended = await server.end(signal.SIGTERM)

    assert str(token_file) in ended.output
    assert token not in ended.output + ended.errors
    assert stat.S_IMODE(token_file.stat().st_mode) == 0o600
    assert stat.S_IMODE(token_file.parent.stat().st_mode) == 0o700
    async with wipline("serve") as server, client_of(server, token) as client:
        assert await client.query("{ workspaces { id } }") == {"workspaces": [{"id": board.id}]}


async def test_a_token_is_never_written_to_a_file_that_others_can_read(wipline, tmp_path):
    token_file = tmp_path / "owner-token"
    token_file.touch()
    token_file.chmod(0o644)

    async with wipline("serve", "--data-dir", tmp_path) as server:
        await server.line()

    assert (token_file.read_text()[:3], stat.S_IMODE(token_file.stat().st_mode)) == ("wl_", 0o600)


async def test_each_option_can_be_a_variable(wipline, home, tmp_path, scripted):
    port = free_port()
    variables = {
        "WIPLINE_HOST": "localhost",
        "WIPLINE_PORT": port,
        "WIPLINE_TOKEN": OWNER_TOKEN,
        "WIPLINE_DATA_DIR": tmp_path / "data",
        "WIPLINE_WORK_DIR": "~/work",
        "WIPLINE_DATABASE_URL": f"sqlite:///{tmp_path}/board.db",
        "WIPLINE_ALLOW_ORIGIN": "https://one.example HTTPS://Two.example/",
    }
    async with wipline("serve", **variables) as server, client_of(server) as client:
        board = await Board.new(client)
        await board.profile(scripted.command)
        await board.steps(step("Build", auto_start=True))
        await board.create()
        turn = await scripted.next_turn()
        health = await client.http.get(f"{client.url}/health", headers={"Origin": "https://two.example"})

    assert client.url == f"http://localhost:{port}"
    assert health.headers["access-control-allow-origin"] == "https://two.example"
    assert turn.cwd.startswith(str(home / "work"))
    assert (tmp_path / "board.db").exists()
    assert [each.name for each in (tmp_path / "data").iterdir()] == ["address"]


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
async def test_a_signal_closes_subscriptions_ends_agents_and_exits_cleanly(
    wipline, cluster, scripted, signal_number
):
    database_url = await cluster.new_database() if cluster else ""
    async with (
        wipline(
            "serve", "--drain-seconds", 0, WIPLINE_TOKEN=OWNER_TOKEN, WIPLINE_DATABASE_URL=database_url
        ) as server,
        client_of(server) as client,
    ):
        board = await Board.new(client)
        await board.profile(scripted.command)
        await board.steps(step("Build", auto_start=True))
        cursor = await board.cursor()
        async with (
            board.events(cursor, kinds=["TASK_CREATED"]) as subscription,
            over_sse(client, events_document(), id=board.id, after=cursor) as stream,
        ):
            await board.create()
            turn, *_ = await scripted.next_turn(), await subscription.next(), await stream.next()

            ended = await server.end(signal_number)

            assert (ended.status, ended.errors) == (0, "")
            with pytest.raises(ConnectionClosed, match="service restart"):
                await subscription.next()
            assert "complete" not in await stream.rest()
    assert not psutil.pid_exists(turn.pid)


@pytest.mark.slow
async def test_subscribers_that_have_stopped_reading_cannot_keep_the_server_from_stopping(wipline):
    async with wipline("serve", WIPLINE_TOKEN=OWNER_TOKEN) as server, client_of(server) as client:
        board = await Board.new(client)
        await board.steps("Todo")
        document = events_document("... on TaskEvent { task { description } }")
        variables = {"id": board.id, "after": await board.cursor()}
        await board.bulk_create([board.task_input(description="x" * 500_000) for _ in range(60)], "id")
        async with (
            client.subscribe(document, **variables) as subscription,
            over_sse(client, document, **variables) as stream,
        ):
            assert await subscription.next() == await stream.next()

            ended = await server.end(signal.SIGTERM)

    assert (ended.status, ended.errors) == (0, "")


@pytest.mark.parametrize("arguments", [[], ["--help"], ["serve", "--help"]], ids=" ".join)
async def test_help_does_not_import_the_server(wipline, arguments):
    async with wipline(*arguments, PYTHONPROFILEIMPORTTIME=1) as program:
        ended = await program.end()

    imported = {line.rpartition("|")[2].strip() for line in ended.errors.splitlines()}
    assert (ended.status, "serve" in ended.output, "wipline.cli" in imported) == (0, True, True)
    assert not imported & {"wipline.server", "wipline.domain", "sqlalchemy", "strawberry", "uvicorn"}


async def test_the_version_is_printed(wipline):
    async with wipline("--version") as program:
        assert await program.end() == (0, f"{version('wipline')}\n", "")


async def test_a_server_starts_without_the_libraries_that_only_agents_need(wipline):
    async with wipline("serve", PYTHONPROFILEIMPORTTIME=1) as server:
        # Read all along, since the list is longer than a pipe holds.
        listing = asyncio.create_task(server.process.stderr.read())
        await server.line()
        server.process.terminate()
        imported = {line.rpartition("|")[2].strip() for line in (await listing).decode().splitlines()}

    assert ("strawberry" in imported, imported & {"acp", "mcp"}) == (True, set())
