"""Clients that do little while the clock runs, since they share the machine with the server."""

import asyncio
from contextlib import AsyncExitStack
from typing import Any, Self

import msgspec
from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.typing import Subprotocol
from websockets.uri import parse_uri

from benchmarks.measuring import WorkNotDone, expect
from benchmarks.servers import HOST, Server

MOST_BYTES_BUFFERED = 2**26

_TASK = "task { id title workflowStepId wipAdmitted queuedForStepId }"
_CREATE = f"""mutation($input: TaskCreateInput!) {{
  taskCreate(input: $input) {{ {_TASK} errors {{ code message }} }}
}}"""
_SUBSCRIBE = f"""subscription($workspaceId: ID!) {{
  events(workspaceId: $workspaceId) {{
    cursor kind occurredAt
    ... on TaskEvent {{ {_TASK} stepCounts {{ stepId admittedCount queuedCount }} }}
  }}
}}"""


class _Connection:
    def __init__(self, server: Server, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._server = server
        self._reader = reader
        self._writer = writer

    @classmethod
    async def to(cls, server: Server, stack: AsyncExitStack) -> Self:
        reader, writer = await asyncio.open_connection(HOST, server.port, limit=MOST_BYTES_BUFFERED)
        stack.callback(writer.close)
        return cls(server, reader, writer)


class Caller(_Connection):
    """One HTTP connection that is kept alive."""

    async def create(self, title: str) -> None:
        made = await self.change(_CREATE, input=self._input(title))
        expect("The title", made["task"]["title"], title)
        self._server.created += 1

    async def refusals_of_a_create(self) -> list[str]:
        answer = await self.query(_CREATE, input=self._input("Refused"))
        return [error["code"] for error in answer["errors"]]

    async def change(self, document: str, **variables: object) -> Any:
        payload = await self.query(document, **variables)
        expect("Refusals", payload["errors"], [])
        return payload

    async def query(self, document: str, **variables: object) -> Any:
        """The value of its one root field."""
        answer = await self.post("/graphql", {"query": document, "variables": variables})
        expect("Errors", answer.get("errors"), None)
        (value,) = answer["data"].values()
        return value

    async def post(self, path: str, message: object, headers: str = "") -> Any:
        return msgspec.json.decode(await self.post_bytes(path, msgspec.json.encode(message), headers))

    async def post_bytes(self, path: str, body: bytes, headers: str = "") -> bytes:
        return await self._ask(f"POST {path}", body, headers)

    async def get(self, path: str) -> bytes:
        return await self._ask(f"GET {path}", b"", "")

    def _input(self, title: str) -> dict[str, str]:
        return {"workflowId": self._server.workflow_id, "stepId": self._server.step_id, "title": title}

    async def _ask(self, what: str, body: bytes, headers: str) -> bytes:
        head = (
            f"{what} HTTP/1.1\r\nHost: {HOST}:{self._server.port}\r\n"
            f"Authorization: Bearer {self._server.secret}\r\n{headers}"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        self._writer.write(head.encode() + body)
        answer_head = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        length = int(answer_head.partition(b"content-length:")[2].partition(b"\r\n")[0])
        answer = await self._reader.readexactly(length)
        if not answer_head.startswith(b"http/1.1 2"):
            raise WorkNotDone(f"{what}: {answer_head.splitlines()[0].decode()}: {answer[:200]!r}")
        return answer


class Subscriber(_Connection):
    """Speaks graphql-transport-ws. It only collects bytes, and decodes them after the clock has stopped."""

    async def subscribe(self) -> None:
        address = parse_uri(f"ws://{HOST}:{self._server.port}/graphql")
        self._protocol = ClientProtocol(address, subprotocols=[Subprotocol("graphql-transport-ws")])
        self._undecoded: list[bytes] = []
        self._protocol.send_request(self._protocol.connect())
        self._writer.writelines(self._protocol.data_to_send())
        self._protocol.receive_data(await self._reader.readuntil(b"\r\n\r\n"))
        expect("The handshake's error", self._protocol.handshake_exc, None)
        self._send({"type": "connection_init", "payload": {"authorization": f"Bearer {self._server.secret}"}})
        await self.collect_until("connection_ack")
        operation = {"query": _SUBSCRIBE, "variables": {"workspaceId": self._server.workspace_id}}
        self._send({"id": "1", "type": "subscribe", "payload": operation})

    def answer_pings(self, stack: AsyncExitStack) -> None:
        """For one that stays long enough to be dropped for its silence. It can no longer give `events`."""
        socket, self._reader = self._reader, asyncio.StreamReader()
        self._protocol.receive_data(b"".join(self._undecoded))

        async def relay() -> None:
            try:
                while data := await socket.read(MOST_BYTES_BUFFERED):
                    self._protocol.receive_data(data)
                    self._writer.writelines(self._protocol.data_to_send())
                    self._reader.feed_data(data)
            finally:
                self._reader.feed_eof()

        stack.callback(asyncio.create_task(relay()).cancel)

    async def collect_until(self, text: str) -> None:
        self._undecoded.append(await self._reader.readuntil(f'"{text}"'.encode()))

    def events(self) -> list[dict[str, Any]]:
        """Those that were collected, but for the last, which was read only as far as the awaited text."""
        self._protocol.receive_data(b"".join(self._undecoded))
        frames = (each for each in self._protocol.events_received() if isinstance(each, Frame))
        _ack, *messages = (msgspec.json.decode(each.data) for each in frames if each.opcode is Opcode.TEXT)
        return [message["payload"]["data"]["events"] for message in messages]

    def _send(self, message: object) -> None:
        self._protocol.send_text(msgspec.json.encode(message))
        self._writer.writelines(self._protocol.data_to_send())
