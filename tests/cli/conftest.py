import asyncio
import json
import os
import pty
import shlex
import sys
from contextlib import asynccontextmanager, suppress

import pytest

from support.client import OWNER_TOKEN
from support.programs import PATIENCE_SECONDS, complaint_of, started

PROGRAM = (sys.executable, "-m", "wipline")


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def wipline(tmp_path, home):
    """Starts the command for a user with an empty home folder, on any free port unless told otherwise."""

    def start(*arguments, **variables):
        defaults = {"HOME": home, "XDG_DATA_HOME": home / "data", "WIPLINE_PORT": 0}
        return started(*PROGRAM, *arguments, cwd=tmp_path, **defaults | variables)

    return start


@pytest.fixture
def user(client, tmp_path, home):
    return User(tmp_path, HOME=home, XDG_DATA_HOME=home, WIPLINE_URL=client.url, WIPLINE_TOKEN=OWNER_TOKEN)


@pytest.fixture
def installed_agents(scripted, tmp_path, monkeypatch):
    """Scripted agents under the presets' names, so that no real agent can start."""
    for name in ("claude-agent-acp", "codex-acp"):
        scripted.install(tmp_path / "bin", name, monkeypatch)
    return scripted


class User:
    """Types command lines, without the leading `wipline`, into a shell."""

    def __init__(self, folder, **variables):
        self.folder, self.variables = folder, variables

    def starts(self, line, **variables):
        script = f"exec {shlex.join(PROGRAM)} {line}"
        return started("sh", "-c", script, cwd=self.folder, **self.variables | variables)

    async def tries(self, line, **variables):
        async with self.starts(line, **variables) as program:
            return await program.end()

    async def runs(self, line, **variables):
        ended = await self.tries(line, **variables)
        assert (ended.status, ended.errors) == (0, ""), line
        return ended.output

    async def reads(self, line, **variables):
        return json.loads(await self.runs(f"{line} --json", **variables))

    async def is_refused(self, line, **variables):
        return await complaint_of(self.starts(line, **variables))

    @asynccontextmanager
    async def at_a_terminal(self, line):
        ours, theirs = pty.openpty()
        device = os.ttyname(theirs)
        size = {"TERM": "xterm", "COLUMNS": 120, "LINES": 40}
        try:
            async with self.starts(f"{line} <{device} >{device} 2>&1", **size) as program:
                yield Terminal(ours, program)
        finally:
            asyncio.get_running_loop().remove_reader(ours)
            os.close(ours)
            os.close(theirs)


class Terminal:
    def __init__(self, descriptor, program):
        self._descriptor, self.program = descriptor, program
        self._screen = asyncio.StreamReader()
        asyncio.get_running_loop().add_reader(descriptor, self._read)

    def _read(self):
        with suppress(OSError):
            self._screen.feed_data(os.read(self._descriptor, 2**16))

    async def until(self, text):
        return (await asyncio.wait_for(self._screen.readuntil(text.encode()), PATIENCE_SECONDS)).decode()

    async def answer(self, question, answer):
        shown = await self.until(question)
        os.write(self._descriptor, f"{answer}\n".encode())
        return shown

    async def status(self):
        return (await self.program.end()).status
