"""The README's lines for overnight reviews, on a Wipline installed as users install it."""

import re
from itertools import accumulate

import pytest

from support.board import Board
from support.client import OWNER_TOKEN
from support.github import GitHubStandIn
from support.installs import CHECKOUT, built_wheel, new_environment
from support.programs import client_of, run, started
from support.real_agents.model import say

_TURNS = """query($id: ID!) { workspace(id: $id) { tasks { nodes {
    sessions { turns { state startedAt endedAt } } } } } }"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder with a `.venv`, as the README has."""
    folder = tmp_path_factory.mktemp("installed")
    (folder / ".venv").symlink_to(new_environment(folder, built_wheel(folder)).parent)
    return folder


# Three are enough to make one wait, and the README's own agent has all seven.
@pytest.mark.parametrize(
    ("agent", "count"), [("claude-code", 7), ("codex", 3), ("gemini", 3)], indirect=["agent"]
)
async def test_pull_requests_get_pending_reviews_two_at_a_time(
    installed, agent, count, node_modules, tmp_path, monkeypatch
):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    serve, init = re.search(
        r"(.*wipline serve) &\n(.*overnight-review.*)", (CHECKOUT / "README.md").read_text()
    ).groups()
    replies = {}

    def reply_to(request):
        number = re.search(r"/pull/(\d+)", request.text)[1]
        script = [agent.run("git log -1"), agent.board_tool("signal_step_complete"), say(f"Review {number}")]
        return next(replies.setdefault(number, iter(script)))

    agent.model.otherwise = reply_to
    with GitHubStandIn(node_modules) as github:
        pulls = github.add(count)
        user = {"cwd": installed, "XDG_DATA_HOME": tmp_path / "data", "WIPLINE_TOKEN": OWNER_TOKEN}
        async with (
            started("sh", "-c", f"exec {serve}", WIPLINE_PORT=0, GITHUB_TOKEN=github.token, **user) as server,
            client_of(server) as client,
        ):
            # `init` takes this profile over, so the agent cannot try its makers' hosts.
            board = await Board.new(client)
            await board.profile(preset=agent.preset, sandbox="AUTO", sandboxWritePaths=[])
            line = f"{init.replace('claude-code', agent.preset)} --github-url {github.url}"
            ended = await run("sh", "-c", line, **user)
            assert ended.status == 0, ended.errors

            async def all_are_over():
                return all(task.completedAt or task.error for task in await board.tasks())

            await board.until(all_are_over)
            tasks = (await client.query(_TURNS, id=board.id))["workspace"]["tasks"]["nodes"]
            server.process.terminate()
            await server.end()

    assert re.search(r"\d+\.\d+\.\d+ starts, and", ended.output)
    reviews = [
        [(review.state, f"Review {pull.number}" in review.comments[0].body) for review in pull.reviews]
        for pull in pulls
    ]
    assert reviews == [[("PENDING", True)]] * count
    turns = [turn for task in tasks for session in task["sessions"] for turn in session["turns"]]
    assert [turn["state"] for turn in turns] == ["DONE"] * count
    changes = sorted((turn[end], by) for turn in turns for end, by in (("startedAt", 1), ("endedAt", -1)))
    assert max(accumulate(by for _, by in changes)) <= 2
    assert "Review 2/2" in ended.output
