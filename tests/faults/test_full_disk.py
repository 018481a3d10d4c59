"""SQLite with no room to write."""

import pytest
import sqlalchemy as sa
from faults import disks
from faults.fleet import Server

from support.board import Board

CREATE = "mutation ($input: TaskCreateInput!) { taskCreate(input: $input) { task { id } } }"
NO_MORE_PAGES = "PRAGMA max_page_count = 1"
NO_ROOM = "The server's disk is full or takes no writes, so nothing was changed."


@pytest.fixture
async def server(tmp_path):
    async with Server("server", tmp_path, None) as server:
        await server.start()
        yield server


async def assert_refused_for_want_of_room(board):
    (error,) = (await board.client.post(CREATE, input=board.task_input())).json()["errors"]
    assert error["extensions"] == {"code": "DISK_FULL"}
    assert error["message"].startswith(NO_ROOM)


@pytest.mark.skipif(not disks.CAN_LIMIT_FILES, reason="This system cannot limit another process's files.")
async def test_a_full_disk_refuses_writes_clearly_and_still_serves_reads_until_there_is_room(server):
    board = await Board.new(server.client)
    await board.steps("Todo")
    before = await board.create()

    with disks.file_size_limit(server):
        # More than there are connections, since each failed commit costs one.
        for _ in range(10):
            await assert_refused_for_want_of_room(board)
        assert await board.tasks() == [before]
    after = await board.create()

    assert await board.tasks() == [before, after]


@pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)
@pytest.mark.usefixtures("servers")
async def test_a_database_that_cannot_grow_is_refused_the_same_way_over_mcp(board):
    """The limit on pages gives SQLITE_FULL, as ENOSPC does, and here in the middle of the transaction."""
    await board.steps("Todo")
    client, large = board.client, "x" * 500_000
    database = client.installation.database
    sa.event.listen(database.engine, "checkout", lambda each, *_: each.execute(NO_MORE_PAGES).close())
    await database.write(lambda each: each.exec_driver_sql(NO_MORE_PAGES).close())
    arguments = {"workflow_id": board.workflow_id, "title": "Large", "description": large}
    call = {"name": "create_task", "arguments": arguments}

    answer = await client.http.post(
        f"{client.url}/mcp",
        json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call},
        headers={"Authorization": f"Bearer {client.token}", "Accept": "application/json, text/event-stream"},
    )

    assert answer.json()["result"]["structuredContent"]["code"] == "DISK_FULL"
    assert await board.tasks() == []
