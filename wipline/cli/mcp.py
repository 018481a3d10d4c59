"""Serves MCP on the standard streams, by passing each message to a server's `/mcp`.

It reads no more of a message than HTTP's headers need, so it starts without the SDK.
"""

import asyncio
import base64
import codecs
import json
import os
import sys
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2

from wipline.cli.client.discovery import is_loopback

CONNECT_SECONDS = 10
LAST_ANSWERS_SECONDS = 30

_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
_PARSE_ERROR = -32700
_INTERNAL_ERROR = -32603


def bridge(url: str, token: str) -> None:
    """Relays MCP between the standard streams and the server at `url`, until the input ends."""
    asyncio.run(_serve(f"{url.rstrip('/')}/mcp", token))


async def _serve(address: str, token: str) -> None:
    lines: asyncio.Queue[bytes] = asyncio.Queue()
    threading.Thread(target=_read, args=(asyncio.get_running_loop(), lines), daemon=True).start()
    async with httpx2.AsyncClient(
        headers={
            "Authorization": f"Bearer {token}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
        },
        # An answer can take as long as a person does.
        timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        trust_env=not is_loopback(urlsplit(address).hostname or ""),
    ) as http:
        relay = _Relay(http, address)
        while line := await lines.get():
            if message := line.removeprefix(codecs.BOM_UTF8).strip():
                relay.receive(message)
        await relay.finish()


def _read(loop: asyncio.AbstractEventLoop, lines: asyncio.Queue[bytes]) -> None:
    # Not sys.stdin: a thread that holds its lock would abort the interpreter's exit after an interrupt.
    with suppress(RuntimeError), os.fdopen(sys.stdin.fileno(), "rb", closefd=False) as stream:
        for line in stream:
            loop.call_soon_threadsafe(lines.put_nowait, line)
        loop.call_soon_threadsafe(lines.put_nowait, b"")


class _Relay:
    """Posts each message to the server, many at a time, and writes each answer as it comes."""

    def __init__(self, http: httpx2.AsyncClient, address: str) -> None:
        self._http = http
        self._address = address
        self._agreed_version: str | None = None
        self._in_flight: dict[asyncio.Task[None], object] = {}

    def receive(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            _write(_error(None, _PARSE_ERROR, "Send one JSON-RPC message on each line, in UTF-8."))
            return
        match message:
            case {"method": "notifications/cancelled", "params": {"requestId": cancelled_id}}:
                # A server without sessions learns of it from the closed connection.
                for task, request_id in self._in_flight.items():
                    if request_id == cancelled_id:
                        task.cancel()
            case _:
                fields = message if isinstance(message, dict) else {"id": None}
                task = asyncio.create_task(self._forward(line, fields))
                self._in_flight[task] = fields.get("id")
                task.add_done_callback(self._in_flight.pop)

    async def finish(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(LAST_ANSWERS_SECONDS):
                await asyncio.gather(*self._in_flight, return_exceptions=True)

    async def _forward(self, line: bytes, message: dict[str, Any]) -> None:
        answer = await self._post(line, message)
        match message, answer:
            case {"method": "initialize"}, {"result": {"protocolVersion": str(version)}}:
                self._agreed_version = version
        if answer and "id" in message:
            # A refusal of the token or of the size comes before the server has read the id.
            _write(answer | {"id": message["id"]})

    async def _post(self, line: bytes, message: dict[str, Any]) -> dict[str, Any] | None:
        try:
            response = await self._http.post(self._address, content=line, headers=self._headers_for(message))
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            reason = str(error) or type(error).__name__
            return _error(None, _INTERNAL_ERROR, f"Wipline did not answer at {self._address}: {reason}")
        if response.status_code == httpx2.codes.ACCEPTED:
            return None
        with suppress(ValueError):
            if isinstance(answer := response.json(), dict) and "jsonrpc" in answer:
                return answer
        said = f"{response.status_code} {response.text[:200].strip()}"
        return _error(None, _INTERNAL_ERROR, f"{self._address} answered {said}")

    def _headers_for(self, message: dict[str, Any]) -> dict[str, str]:
        params = message.get("params")
        params = params if isinstance(params, dict) else {}
        meta = params.get("_meta")
        version = meta.get(_VERSION_KEY) if isinstance(meta, dict) else None
        headers = {
            "Mcp-Protocol-Version": version or self._agreed_version,
            "Mcp-Method": message.get("method"),
            "Mcp-Name": params.get("name") or params.get("uri"),
        }
        return {name: _encode_header(value) for name, value in headers.items() if isinstance(value, str)}


def _encode_header(text: str) -> str:
    if text.isascii() and text.isprintable() and text == text.strip():
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="


def _error(request_id: object, code: int, message: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


def _write(message: dict[str, Any]) -> None:
    with suppress(BrokenPipeError):
        print(json.dumps(message), flush=True)
