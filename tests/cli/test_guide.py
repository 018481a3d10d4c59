"""docs/cli.md, from top to bottom."""

import re
import signal
from pathlib import Path

import pytest

from support.board import Board

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)]

GUIDE = (Path(__file__).parents[2] / "docs" / "cli.md").read_text()
LINES = "".join(re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)).splitlines()


async def test_every_command_of_the_guide_runs_in_order(user, client, installed_agents):
    (user.folder / "screenshot.png").write_bytes(b"\x89PNG")
    *ending, watch, follow = [line.removeprefix("wipline ") for line in LINES]
    for line in ending:
        await user.runs(line)
        if line.startswith("init"):
            board = Board(client, (await client.query("{ workspaces { id } }"))["workspaces"][0]["id"])
        elif line.startswith("task move"):
            (await installed_agents.next_turn()).tell(ask={"title": "Run the tests", "kind": "execute"})
            (task,) = await board.tasks()
            await board.until_sessions(task, "NEEDS_ANSWER")
        elif line.startswith(("queue send-now", "task start")):
            await installed_agents.next_turn()
        elif line.startswith("task cancel"):
            await board.until_sessions(task, "IDLE")

    assert installed_agents.prompts[1:] == [
        "Add a test.",
        f"{installed_agents.prompts[0]}\n\nTry another way.",
    ]
    async with user.starts(watch) as live:
        assert "Implement 0/2" in await live.until("[Live]\n")
        assert await live.end(signal.SIGINT) == (130, "", "")
    async with user.starts(f"{follow} --after {board.id}.0") as events:
        assert "workspace changed" in await events.line()
