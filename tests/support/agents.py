"""The test's end of the scripted agents: it sees each start and prompt, and says what happens next."""

import asyncio
import json
import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path


def in_time(awaitable):
    return asyncio.wait_for(awaitable, 30)


class _Process:
    def __init__(self, writer):
        self.writer = writer
        self.answers = asyncio.Queue()
        self.ended = asyncio.Event()

    def tell(self, **order):
        if not self.writer.is_closing():
            self.writer.write(json.dumps(order).encode() + b"\n")


class Turn:
    """Has the agent's `prompt`, further `blocks`, `pid`, `cwd`, `environment`, `arguments`, `mode`,
    its own id for the `session`, the id that it `resumed`, and the `mcp_servers` that it was given."""

    def __init__(self, facts, process):
        vars(self).update(facts)
        self._process = process
        self.cancelled = asyncio.Event()
        self.tell = process.tell

    async def answer_to(self, **order):
        self.tell(**order)
        return await self.next_answer()

    async def next_answer(self):
        return await in_time(self._process.answers.get())

    async def call(self, tool, **arguments):
        """Has the agent call one of the board's tools. Answers with the result's structured content."""
        return await self.answer_to(tool=tool, arguments=arguments)

    def say(self, text):
        self.tell(update={"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}})

    def finish(self, reason="end_turn"):
        self.tell(finish=reason)

    async def process_ended(self):
        """Its children share its socket, so this waits for them too."""
        await in_time(self._process.ended.wait())


class Agents:
    """Add --resumes, --ignores-cancel, --no-plan-mode or --no-http to `command` for agents of those kinds."""

    def __init__(self):
        self.started = []
        """The process id of each agent that was started."""
        self.turns = []
        self.may_start = asyncio.Event()
        """Clear it to keep agents from getting ready for their prompt."""
        self.may_start.set()
        self._unclaimed = asyncio.Queue()
        self._starts = asyncio.Queue()
        self._processes = {}
        self._connected = []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._meet, "127.0.0.1", 0, limit=2**26)
        script = Path(__file__).with_name("scripted_agent.py")
        self.command = [sys.executable, "-IS", str(script), str(self._server.sockets[0].getsockname()[1])]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for process in self._connected:
            process.writer.close()

    def install(self, folder, name, monkeypatch):
        """Puts the agent on PATH under a name. In a sandbox, it reaches the test as it would a model."""
        python, options, script, port = self.command
        folder.mkdir(exist_ok=True)
        (link := folder / f"{name}.py").symlink_to(script)
        (folder / name).write_text(f"#!/bin/sh\nexec {shlex.join([python, options, str(link), port])}\n")
        (folder / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("CODEX_HOME", str(folder))
        (folder / "config.toml").write_text(f'openai_base_url = "http://127.0.0.1:{port}"')

    @property
    def prompts(self):
        return [turn.prompt for turn in self.turns]

    async def next_start(self):
        return await in_time(self._starts.get())

    async def start_ended(self, process_id):
        await in_time(self._processes[process_id].ended.wait())

    async def next_turn(self):
        return await in_time(self._unclaimed.get())

    async def next_turns(self, count):
        """Sorted by prompt."""
        return sorted([await self.next_turn() for _ in range(count)], key=lambda turn: turn.prompt)

    async def _meet(self, reader, writer):
        process, turn = _Process(writer), None
        self._connected.append(process)
        starting = asyncio.create_task(self._let_start(process))
        # A process that is killed with an order unread resets its socket.
        with suppress(ConnectionError):
            async for line in reader:
                match json.loads(line):
                    case {"started": process_id}:
                        self._processes[process_id] = process
                        self.started.append(process_id)
                        self._starts.put_nowait(process_id)
                        process.answers.put_nowait("started")
                    case {"prompt": _} as facts:
                        self.turns.append(turn := Turn(facts, process))
                        self._unclaimed.put_nowait(turn)
                    case {"cancelled": True}:
                        turn.cancelled.set()
                    case answer:
                        process.answers.put_nowait(answer)
        starting.cancel()
        process.ended.set()

    async def _let_start(self, process):
        await process.answers.get()
        await self.may_start.wait()
        process.tell(start=True)
