"""Calls a server through each interface. A call is timed, checked, and noted as covered."""

import asyncio
import json
import os
import secrets
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import count
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

import httpx2
import psutil
from websockets.asyncio.client import connect
from websockets.typing import Subprotocol

from benchmarks.sweep import coverage
from benchmarks.sweep.filling import Landmarks, Size
from benchmarks.sweep.stopwatch import Stopwatch
from tests.support.agents import Agents
from tests.support.postgres import free_port

PATIENCE_SECONDS = 600
WEBHOOK_VARIABLE = "SWEEP_WEBHOOK_SECRET"


class Failed(Exception):
    """A call did not do what it was asked."""


def expect(is_so: object, what: object) -> None:
    if not is_so:
        raise Failed(str(what)[:1_000])


class Probe:
    """In each call, `shape` says what is special about it, and `showing` is text that its answer needs."""

    def __init__(
        self,
        size: Size,
        ids: Landmarks,
        folder: Path,
        database_url: str,
        stopwatch: Stopwatch,
        agents: Agents,
        empty_database: Callable[[], Awaitable[str]],
    ) -> None:
        self.size, self.ids, self.folder, self.stopwatch, self.agents = size, ids, folder, stopwatch, agents
        self.empty_database = empty_database
        self.covered: set[str] = set()
        self.token, self.url = secrets.token_urlsafe(), f"http://127.0.0.1:{free_port()}"
        self.environment = {name: value for name, value in os.environ.items() if "WIPLINE_" not in name} | {
            "WIPLINE_TOKEN": self.token,
            "WIPLINE_URL": self.url,
            "WIPLINE_RATE_LIMIT": "0",
            "WIPLINE_DATA_DIR": str(folder / "data"),
            "WIPLINE_DATABASE_URL": database_url,
            WEBHOOK_VARIABLE: f"whsec_{secrets.token_hex(24)}",
        }
        self.http = httpx2.AsyncClient(
            base_url=self.url,
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=PATIENCE_SECONDS,
            limits=httpx2.Limits(keepalive_expiry=1),
            trust_env=False,
        )
        self._numbers = count(1)
        self._mutations: dict[str, str] = {}

    def fresh(self, name: str) -> str:
        return f"{name} no. {next(self._numbers)}."

    @contextmanager
    def timing(self, operation: str, shape: str = "") -> Iterator[None]:
        name = f"{operation}: {shape}" if shape else operation
        try:
            with self.stopwatch.timing(name):
                yield
        except Failed as failure:
            raise Failed(f"{name}: {failure}") from None
        self.covered.add(operation)

    @asynccontextmanager
    async def running(
        self, *arguments: str, stdin: int = DEVNULL, stderr: int | None = None
    ) -> AsyncIterator[asyncio.subprocess.Process]:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "wipline", *arguments),
            env=self.environment,
            stdin=stdin,
            stdout=PIPE,
            stderr=stderr,
        )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                process.terminate()
            await process.communicate()

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        async with self.http, self.running("serve", "--port", self.url.rpartition(":")[2]) as server:
            with self.timing("wipline serve", "until it answers"):
                self.stopwatch.servers.append(psutil.Process(server.pid))
                expect(server.stdout and await server.stdout.readline(), "It did not start.")
                expect((await self.http.get("/health")).is_success, "It is not healthy.")
            module = (await self.http.get("/static/mutations.js")).text
            self._mutations = json.loads(module[module.index("{") : module.rindex("}") + 1])
            yield

    async def read(self, document: str, /, **variables: object) -> Any:
        """The one root field, untimed."""
        answer = await self.http.post("/graphql", json={"query": document, "variables": variables})
        expect(answer.is_success, answer.text)
        return _root_of(answer.json())

    async def until(self, document: str, is_there: Callable[[Any], object]) -> Any:
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not is_there(found := await self.read(document)):
                await asyncio.sleep(0.05)
        return found

    async def query(self, shape: str, document: str, showing: str) -> Any:
        with self.timing("mutation" if document.startswith("mutation") else "query", shape):
            found = await self.read(document)
            _expect_showing(json.dumps(found), showing)
        self.covered |= coverage.fields_in(document)
        return found

    async def mutate(self, mutation: str, shape: str = "", /, **arguments: object) -> Any:
        """Sends the document that the board's own forms send."""
        with self.timing(f"mutation {mutation}", shape):
            payload = await self.read(self._mutations[mutation], **arguments)
            expect(payload["errors"] == [], payload["errors"])
        self.covered |= coverage.fields_in(self._mutations[mutation])
        return payload

    async def create(self, noun: str, shape: str = "", /, **input: object) -> str:
        return str((await self.mutate(f"{noun}Create", shape, input=input))[noun]["id"])

    async def subscribe(self, shape: str, document: str, results: int, showing: str) -> None:
        """Over server-sent events, until it has had so many results."""
        request: dict[str, Any] = {"json": {"query": document}, "headers": {"Accept": "text/event-stream"}}
        with self.timing("subscription", shape):
            async with self.http.stream("POST", "/graphql", **request) as answer:
                async for line in answer.aiter_lines():
                    if line.startswith("data: {"):
                        _root_of(json.loads(line.removeprefix("data: ")))
                        if not (results := results - 1):
                            break
            expect(not results, f"The stream ended {results} results early.")
            _expect_showing(line, showing)
        self.covered |= coverage.fields_in(document)

    async def subscribe_by_socket(self, shape: str, document: str, results: int) -> None:
        address, protocol = f"ws{self.url.removeprefix('http')}/graphql", Subprotocol("graphql-transport-ws")
        with self.timing("socket /graphql", shape):
            async with connect(address, subprotocols=[protocol], proxy=None, ping_interval=None) as socket:
                greeting = {"type": "connection_init", "payload": {"authorization": f"Bearer {self.token}"}}
                await socket.send(json.dumps(greeting))
                await socket.recv()
                await socket.send(
                    json.dumps({"id": "1", "type": "subscribe", "payload": {"query": document}})
                )
                while results:
                    message = json.loads(await socket.recv())
                    expect(message["type"] in ("next", "ping"), message)
                    if message["type"] == "next":
                        _root_of(message["payload"])
                        results -= 1

    async def fetch(
        self,
        path: str,
        shape: str = "",
        showing: str = "",
        status: int = 200,
        method: str = "GET",
        **more: Any,
    ) -> None:
        with self.timing(f"route {coverage.route_of(path)}", shape):
            answer = await self.http.request(method, path, **more)
            expect(answer.status_code == status, f"{answer.status_code} {answer.text}")
            _expect_showing(answer.headers.get("location", answer.text), showing)

    async def tool(self, tool: str, shape: str, showing: str, token: str = "", /, **arguments: object) -> Any:
        with self.timing(f"tool {tool}", shape):
            result = await self.mcp("tools/call", {"name": tool, "arguments": arguments}, token)
            expect(not result["isError"], result)
            _expect_showing(json.dumps(result["structuredContent"]), showing)
        return result["structuredContent"]

    async def mcp(self, method: str, params: object, token: str = "") -> Any:
        answer = await self.http.post(
            "/mcp",
            json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params},
            headers={
                "Accept": "application/json, text/event-stream",
                "Authorization": f"Bearer {token or self.token}",
            },
        )
        expect(answer.is_success and "result" in answer.json(), answer.text)
        return answer.json()["result"]

    async def command(
        self, command: str, *arguments: str, shape: str = "", showing: str, workspace: str | None = "Main"
    ) -> str:
        options = ["--workspace", workspace] if workspace else []
        with self.timing(f"wipline {command}", shape):
            async with self.running(*command.split(), *arguments, *options, stderr=PIPE) as process:
                printed, complaint = (each.decode() for each in await process.communicate())
            expect(process.returncode == 0, complaint)
            _expect_showing(printed, showing)
        return printed


def _root_of(answer: dict[str, Any]) -> Any:
    expect("errors" not in answer, answer.get("errors"))
    root, *_ = answer["data"].values()
    expect(root is not None, "It found nothing.")
    return root


def _expect_showing(answer: str, text: str) -> None:
    expect(text in answer, f"{text!r} is not in: {answer}")
