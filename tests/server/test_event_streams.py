"""How a stream of server-sent events begins, is kept alive and ends."""

import pytest
from sse_starlette import EventSourceResponse

from support.board import Board
from support.streams import events_document, over_sse


@pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)
async def test_a_quiet_stream_is_not_buffered_and_is_kept_alive_with_comments(board, monkeypatch):
    assert EventSourceResponse.DEFAULT_PING_INTERVAL == 15
    monkeypatch.setattr(EventSourceResponse, "DEFAULT_PING_INTERVAL", 0.01)
    client, body = board.client, {"query": events_document(), "variables": {"id": board.id}}
    headers = {"Authorization": f"Bearer {client.token}", "Accept": "text/event-stream"}

    async with client.http.stream("POST", f"{client.url}/graphql", json=body, headers=headers) as response:
        assert (await anext(response.aiter_lines())).startswith(":")

    assert response.headers["content-type"] == "text/event-stream; charset=utf-8"
    assert response.headers["cache-control"] == "no-cache, no-transform"
    assert response.headers["x-accel-buffering"] == "no"


@pytest.mark.parametrize("cluster", ["postgres"], indirect=True)
async def test_stopping_a_server_ends_its_streams_and_not_those_of_another_in_the_process(servers, caplog):
    board, other = await Board.new(await servers.start()), await servers.start()
    variables = {"id": board.id, "after": await board.cursor()}
    await board.steps("Todo")
    # Stopping a server closes its client too, so the stream is read by the one that stays.
    other.http = board.client.http

    async with (
        over_sse(board.client, events_document(), **variables) as staying,
        over_sse(other, events_document(), **variables) as ending,
    ):
        assert await staying.next() == await ending.next()
        await other.stop()
        assert "complete" not in await ending.rest()

        await board.create()
        latest = await board.cursor()
        while (await staying.next())["cursor"] != latest:
            pass

    assert not caplog.records
