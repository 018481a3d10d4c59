"""What wipline.internals.acp relies on."""

import asyncio

from wipline.internals.acp import Connection


class Transport:
    """The three methods that the library asks of a transport."""

    def __init__(self):
        self.sent, self.incoming = asyncio.Queue(), asyncio.Queue()
        self.send, self.receive = self.sent.put, self.incoming.get
        self.is_closed = False

    async def close(self):
        self.is_closed = True


async def test_a_connection_takes_our_transport_and_passes_plain_json_both_ways():
    async def echo(method, params, is_notification):
        return [method, params, is_notification]

    transport = Transport()
    connection = Connection(echo, transport)

    asking = asyncio.create_task(connection.send_request("ours", {"a": 1}))
    request = await transport.sent.get()
    await transport.incoming.put({"jsonrpc": "2.0", "id": request["id"], "result": {"in no schema": 2}})
    assert (request["params"], await asking) == ({"a": 1}, {"in no schema": 2})

    await transport.incoming.put({"jsonrpc": "2.0", "id": 7, "method": "theirs", "params": {"b": 3}})
    assert (await transport.sent.get())["result"] == ["theirs", {"b": 3}, False]

    await connection.send_notification("note", {})
    assert "id" not in await transport.sent.get()

    await connection.close()
    assert transport.is_closed
