"""examples/wallboard.py, as a real process."""

import signal
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from support.board import step
from support.programs import complaint_of, started
from wipline.server.operations import Operations

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)]

WALLBOARD = Path(__file__).parents[2] / "examples" / "wallboard.py"
CLEAR_SCREEN = "\x1b[H\x1b[2J"


def wallboard(client, *options):
    return started(sys.executable, WALLBOARD, "--url", client.url, *options, WIPLINE_TOKEN=client.token)


async def screen_with(text, program):
    """The lines of the first screen from now on that shows `text`."""
    printed = await program.until(text)
    while not printed.endswith(("[Live]\n", "[Reconnecting]\n")):
        printed += await program.until("\n")
    return printed.rpartition(CLEAR_SCREEN)[2].splitlines()


@pytest.fixture
def pages_fetched(monkeypatch):
    """The wallboard's queries of the board, on any server."""
    fetched, execute = [], Operations.execute

    async def noting(operations, operation):
        if "hasNextPage" in operation.document.node.loc.source.body:
            fetched.append(operation)
        return await execute(operations, operation)

    monkeypatch.setattr(Operations, "execute", noting)
    return fetched


async def test_it_keeps_the_queue_in_the_servers_order_from_events_alone(board, pages_fetched):
    _, review, done = await board.steps("Backlog", step("Review", limit=1, pull_from="Backlog"), "Done")
    first, _, archived, deleted, raised = await board.create(5, into=review)

    async with wallboard((await board.as_a("VIEWER")).client) as program:
        assert "  Review 1/1, 4 queued" in await screen_with("[Live]\n", program)
        await board.archive(archived)
        await board.delete(deleted)
        await board.update(raised, priority="HIGH")
        await board.bulk_move(await board.create(2, into=done), to=review)
        await board.move(first, to=done)
        await board.update_step(done, name="Shipped")

        assert await screen_with("Shipped", program) == [
            "Flow",
            "  Backlog 0",
            "  Review 1/1, 3 queued",
            "    * Task 06",
            *(f"    - {task.title}" for task in await board.queued_for(review)),
            "  Shipped 1",
            "    * Task 01",
            "[Live]",
        ]
        assert (await program.end(signal.SIGINT))[::2] == (0, "")
    assert len(pages_fetched) == 1


async def test_it_follows_workflows_steps_and_agents(board, agents):
    await board.steps("Old")
    old = board.workflow_id

    async with wallboard(board.client) as program:
        await screen_with("[Live]\n", program)
        build, last = await board.steps(step("Build", auto_start=True), "Last")
        await board.client.mutate("workflowDelete", id=old)
        await board.update_step(last, position=0)
        await board.create(into=build)

        screen = await screen_with("agent running", program)

    assert screen == ["Flow", "  Last 0", "  Build 1", "    * Task 01 (agent running)", "[Live]"]


async def test_it_reads_every_page_of_a_large_board(board, pages_fetched):
    await board.steps(step("Review", limit=2))
    await board.bulk_create([board.task_input() for _ in range(1_005)], "id")

    async with wallboard(board.client) as program:
        screen = await screen_with("[Live]\n", program)

    assert (screen[1], screen[-2]) == ("  Review 2/2, 1003 queued", "    and 993 more")
    assert len(pages_fetched) == 2


async def test_it_reconnects_and_gets_what_it_missed_without_fetching_again(servers, board, pages_fetched):
    await board.steps("Todo")
    port = urlsplit(board.client.url).port

    async with wallboard(board.client) as program:
        await board.create(title="Before")
        await screen_with("Before", program)
        await board.client.stop()
        assert "    * Before" in await screen_with("[Reconnecting]\n", program)

        out_of_its_reach = await servers.start()
        await board.through(out_of_its_reach).create(title="Meanwhile")
        await out_of_its_reach.stop()
        await board.through(await servers.start(port=port)).create(title="After")

        screen = await screen_with("After", program)

    assert screen == ["Flow", "  Todo 3", "    * Before", "    * Meanwhile", "    * After", "[Live]"]
    assert len(pages_fetched) == 1


async def test_control_characters_never_reach_the_terminal(board):
    hostile = "a\x1b]0;title\x07\x9b2J\r\n\x08\u202ez"
    await board.steps(f"Step {hostile}")
    await board.create(title=f"Queried {hostile}")

    async with wallboard(board.client) as program:
        printed = await program.until("[Live]\n")
        await board.create(title=f"Followed {hostile} end")
        printed += await program.until(" end")

    lines = printed.replace(CLEAR_SCREEN, "").split("\n")
    assert all(line.isprintable() for line in lines)
    assert lines[-1] == "    * Followed a ]0;title  2J    z end"


async def test_it_stops_with_a_reason_when_its_token_is_revoked(board):
    await board.steps("Todo")
    viewer = await board.as_a("VIEWER")

    async with wallboard(viewer.client) as program:
        await screen_with("[Live]\n", program)
        await board.create()
        await screen_with("Task 01", program)
        await board.client.mutate("tokenRevoke", id=viewer.token_id)
        ended = await program.end()

    assert (ended.status, ended.errors.count("\n")) == (1, 1)
    assert "revoked" in ended.errors


async def test_a_wrong_token_workspace_or_address_is_one_line(board):
    client = board.client

    assert "valid token" in await complaint_of(wallboard(client.with_token("wrong")))
    assert "Team" in await complaint_of(wallboard(client, "--workspace", "Taem"))
    assert "give --url" in await complaint_of(wallboard(client, "--url", f"{client.url}/elsewhere"))


async def test_a_limited_feeder_counts_the_slots_of_the_tasks_parked_in_it(board):
    _, review = await board.steps(step("Backlog", limit=2), step("Review", limit=1, pull_from="Backlog"))
    await board.create(3, into=review)

    async with wallboard(board.client) as program:
        assert "  Backlog 2/2" in await screen_with("[Live]\n", program)
