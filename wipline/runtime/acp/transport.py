"""Carries lines of JSON to and from an agent's process, which may write anything, at any rate."""

import asyncio
import json
import re
from collections.abc import Callable
from typing import Any

import msgspec

from wipline.runtime.agents.processes import AgentFailed, AgentProcess

MEGABYTE = 2**20
MAX_LINE_BYTES = 64 * MEGABYTE
# These count afresh from the start of each turn, and from its end.
MAX_BYTES = 256 * MEGABYTE
MAX_LINES = 250_000
MAX_NOTED_LINES = 100

LAST_OUTPUT_SECONDS = 1
QUOTED_LENGTH = 200

_SUSPECT_ESCAPE = re.compile(rb"\\u(?:0000|d[89a-f])", re.I)
_ESCAPE = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\u0000|\\ud[89a-f]\w\w", re.I)


def protocol_error(output: bytes) -> AgentFailed:
    """Returns the failure for output that is not the protocol, with the start of that output."""
    return AgentFailed(f"The agent wrote something that is not the Agent Client Protocol: {_quoted(output)}")


def _quoted(output: bytes) -> str:
    return repr(output[:QUOTED_LENGTH].decode(errors="replace").strip())


class Transport:
    """A transport for the protocol's library that limits an agent's output and reports the lines that it
    skips.

    The library's own does neither.
    """

    def __init__(
        self, process: AgentProcess, on_failure: Callable[[AgentFailed], None], on_skip: Callable[[str], None]
    ) -> None:
        self._on_skip = on_skip
        self._process = process
        self._on_failure = on_failure
        self._buffer = bytearray()
        self.reset_limits()

    def reset_limits(self) -> None:
        self._bytes_read = 0
        self._lines_read = 0
        self._skipped: list[str] = []

    async def send(self, message: dict[str, Any]) -> None:
        # It does not wait for the agent to read, or one that has stopped reading could not be cancelled.
        if not self._process.stdin.is_closing():
            self._process.stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any] | None:
        try:
            while True:
                # Lets the message before this one take effect, and other sessions have their share.
                await asyncio.sleep(0)
                line = self._process.without_secrets((await self._read_line()).strip())
                if line and (message := self._message_in(line)):
                    return message
        except AgentFailed as failure:
            self._on_failure(failure)
            return None

    async def close(self) -> None:
        self._buffer.clear()

    def _message_in(self, line: bytes) -> dict[str, Any] | None:
        if message := _parse(line):
            return message
        # A log line with no end of its own runs into the message that follows it.
        start = line.find(b'{"jsonrpc"')
        message = _parse(line[start:]) if start > 0 else None
        self._skip(f"Skipped output that is not the protocol: {_quoted(line[:start] if message else line)}")
        return message

    def _skip(self, note: str) -> None:
        if len(self._skipped) < MAX_NOTED_LINES:
            self._skipped.append(note)
            self._on_skip(note)

    async def _drop_long_line(self) -> None:
        """Skips a line that is too long if it is an update, and fails otherwise.

        Only an update can be done without: the agent waits for an answer to all else, or we do.
        """
        if b'"session/update"' not in self._buffer[:QUOTED_LENGTH]:
            raise AgentFailed(f"The agent wrote a line of more than {MAX_LINE_BYTES // MEGABYTE} MB.")
        self._skip(f"Skipped an update of more than {MAX_LINE_BYTES // MEGABYTE} MB.")
        while (end := self._buffer.find(b"\n")) < 0:
            self._count(len(self._buffer), lines=0)
            self._buffer = bytearray(await self._read_more())
        self._count(end)
        del self._buffer[: end + 1]

    async def _read_line(self) -> bytes:
        searched = 0
        while (end := self._buffer.find(b"\n", searched, MAX_LINE_BYTES + 1)) < 0:
            searched = len(self._buffer)
            if searched > MAX_LINE_BYTES:
                await self._drop_long_line()
                return b""
            self._buffer += await self._read_more()
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        self._count(len(line))
        return line

    async def _read_more(self) -> bytes:
        if chunk := await self._read_chunk():
            return chunk
        raise AgentFailed(await self._describe_exit())

    async def _read_chunk(self) -> bytes:
        read = asyncio.create_task(self._process.stdout.read(2**16))
        try:
            # A child that keeps the agent's output open would hide that the agent has exited.
            await asyncio.wait([read, self._process.exited], return_when=asyncio.FIRST_COMPLETED)
            if not read.done():
                await asyncio.wait([read], timeout=LAST_OUTPUT_SECONDS)
            return read.result() if read.done() else b""
        except OSError:
            return b""
        finally:
            read.cancel()

    def _count(self, size: int, lines: int = 1) -> None:
        self._lines_read += lines
        self._bytes_read += size
        if self._lines_read > MAX_LINES:
            raise AgentFailed(f"The agent flooded its output with more than {MAX_LINES:,} messages.")
        if self._bytes_read > MAX_BYTES:
            raise AgentFailed(f"The agent flooded its output with more than {MAX_BYTES // MEGABYTE} MB.")

    async def _describe_exit(self) -> str:
        words = (await self._process.describe_exit()).replace("\0", "\ufffd")
        if rest := self._process.without_secrets(bytes(self._buffer)).strip():
            return f"{words} Its output ended with {_quoted(rest)}"
        return " ".join([words, *self._skipped[-1:]])


def _parse(line: bytes) -> dict[str, Any] | None:
    """Returns the message in a line, or None if it can be skipped because nobody waits for it or for its
    answer.
    """
    try:
        message = msgspec.json.decode(_storable(line))
    except (ValueError, RecursionError):
        return None
    match message:
        case {"jsonrpc": "2.0", "method": "session/update", "params": {"update": {"sessionUpdate": str()}}}:
            pass
        case {"jsonrpc": "2.0", "method": str(method)} if method != "session/update":
            pass
        case {"jsonrpc": "2.0", "id": _, "result": _} if "method" not in message:
            pass
        case {"jsonrpc": "2.0", "id": _, "error": {"code": int(), "message": str(text)}}:
            if message["id"] is None:
                # It answers no request, so the one that it could not read would wait for ever.
                raise AgentFailed(f"The agent could not read a request: {text[:QUOTED_LENGTH]}")
        case {"jsonrpc": "2.0", "id": _}:
            raise protocol_error(line)
        case _:
            return None
    parsed: dict[str, Any] = message
    return parsed


def _storable(line: bytes) -> bytes:
    """Replaces the escapes of NUL and of half a surrogate pair, which tools print and a database cannot
    store.
    """
    if not _SUSPECT_ESCAPE.search(line):
        return line
    return _ESCAPE.sub(lambda escape: escape[1] or rb"\ufffd", line)
