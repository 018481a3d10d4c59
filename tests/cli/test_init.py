"""`wipline init`, against the GitHub stand-in."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from support.board import Board
from support.git import new_repository
from support.github import GitHubStandIn
from wipline.plugins import Service
from wipline.plugins.github.base import GitHubWatcher

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("cluster", ["sqlite"], indirect=True),
    pytest.mark.usefixtures("installed_agents"),
]

REVIEWS = "init --template overnight-review --agent claude-code"
EVERYTHING = """{ workspaces {
    id name defaultAgentProfileId agentProfiles { id preset allowedTools otherTools }
    workflows { id name repositoryId } connections { url } watches { id } repositories { id path }
} }"""


@pytest.fixture
def github(node_modules, monkeypatch):
    """It also takes the place of github.com, and the server has its token."""
    with GitHubStandIn(node_modules) as stand_in:
        service = Service(url=stand_in.url, secret_variable="GITHUB_TOKEN")
        monkeypatch.setattr(GitHubWatcher, "default_service", service)
        monkeypatch.setenv("GITHUB_TOKEN", stand_in.token)
        yield stand_in


async def the_workspace(client):
    (workspace,) = (await client.query(EVERYTHING))["workspaces"]
    return workspace


async def test_the_readmes_command_starts_two_reviews_and_says_how_to_watch_them(github, user, scripted):
    github.add(7)
    (command,) = re.findall(r"bin/wipline (init .*)", (Path(__file__).parents[2] / "README.md").read_text())

    output = await user.runs(command)

    assert "Review 2/2, 5 queued" in output
    first, second = await scripted.next_turns(2)
    assert "/pull/1" in first.prompt and "/pull/2" in second.prompt
    async with user.starts(output.rpartition("live with: wipline ")[2]) as live:
        assert "Review 2/2, 5 queued" in await live.until("[Live]")


async def test_running_it_again_makes_nothing_twice(github, user, client, scripted):
    github.add(3)
    await user.runs(REVIEWS)
    before = await the_workspace(client)
    await scripted.next_turns(2)

    assert "Review 2/2, 1 queued" in await user.runs(REVIEWS)

    assert await the_workspace(client) == before
    tasks = await Board(client, before["id"]).tasks()
    assert [(len(task.sessions), task.launch) for task in tasks] == [(1, None), (1, None), (0, None)]


async def test_running_it_again_corrects_the_enterprise_address_and_changes_the_agent(
    github, node_modules, user, client
):
    with GitHubStandIn(node_modules) as enterprise:
        enterprise.add(outsider=True)

        mistyped = await user.tries(f"{REVIEWS} --github-url {enterprise.url}/wrong")
        corrected = await user.runs(f"{REVIEWS} --github-url {enterprise.url} --agent codex")
        await user.runs("init --template overnight-review")

    workspace = await the_workspace(client)
    presets = {each["id"]: each["preset"] for each in workspace["agentProfiles"]}
    assert (mistyped.status, "wipline task approve`: 1" in corrected) == (1, True)
    assert presets[workspace["defaultAgentProfileId"]] == "codex"
    assert (len(workspace["watches"]), github.requests_served) == (1, 0)


async def test_issues_are_watched_in_the_repository_that_is_named(github, user):
    github.add_issues(3, labels=["wipline"])
    issues = "init --template issue-to-pull-request --agent codex --github-repository"

    made = await user.reads(f"{issues} {github.repository_name}")

    assert (
        sum(step["active"]["totalCount"] + step["queued"]["totalCount"] for step in made["workflow"]["steps"])
        == 3
    )
    await user.runs(f"{issues} {github.repository_name}")
    assert "--name" in await user.is_refused(f"{issues} another/one")


async def test_a_server_without_a_github_token_is_told_so_after_the_board(github, user, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")

    ended = await user.tries(REVIEWS)

    assert (ended.status, "Review 0/2" in ended.output) == (1, True)
    assert "watch failed: GITHUB_TOKEN is not set for the server." in ended.errors


async def test_every_templates_workflow_is_recognised_the_second_time(github, user, client, tmp_path):
    project = new_repository(tmp_path / "project")
    templates = (await client.query("{ workflowTemplates { name needsGithubRepository merges } }"))[
        "workflowTemplates"
    ]

    for template in templates * 2:
        more = f"--github-repository {github.repository_name}" if template["needsGithubRepository"] else ""
        more += f" --repository {project}" if template["merges"] else ""
        await user.runs(f"init --agent codex --template {template['name']} {more}")

    assert len((await the_workspace(client))["workflows"]) == len(templates)


async def test_an_agent_works_unattended_only_when_told_to(user, client):
    async def after(options):
        await user.runs(f"init --template implement --agent codex {options}")
        (profile,) = (await the_workspace(client))["agentProfiles"]
        return set(profile["allowedTools"]), profile["otherTools"]

    kinds = await client.query('{ __type(name: "ToolKind") { enumValues { name } } }')
    unattended = {each["name"] for each in kinds["__type"]["enumValues"]} - {"SWITCH_MODE"}, "DENY"
    assert await after("") == (set(), "ASK")
    assert await after("--unattended") == await after("") == unattended
    assert await after("--attended") == (set(), "ASK")


async def test_what_is_wrong_or_missing_is_one_line_and_makes_nothing(github, user, client):
    for options, advice in {
        "--agent codex": "Give --template",
        "--template implement": "claude-code",
        "--template implement --agent claude": "Choose one of: claude-code",
        "--template nothing --agent codex": "overnight-review",
        "--template implement --command '\"open'": "cannot be read",
        "--template issue-to-pull-request --agent codex": "--github-repository",
    }.items():
        assert advice in await user.is_refused(f"init {options}")
    assert "valid token" in await user.is_refused(REVIEWS, WIPLINE_TOKEN="wrong")
    assert "set WIPLINE_TOKEN" in await user.is_refused(f"{REVIEWS} --wait 0", WIPLINE_TOKEN="")
    assert await client.query(EVERYTHING) == {"workspaces": []}


async def test_a_refusal_by_the_server_leaves_no_new_workspace_and_removes_no_old_one(user, client, tmp_path):
    no_repository = f"init --template implement --agent codex --repository {tmp_path / 'missing'}"
    await user.is_refused(no_repository)
    await user.is_refused("init --template issue-to-pull-request --agent codex --github-repository no-slash")
    assert await client.query(EVERYTHING) == {"workspaces": []}

    board = await Board.new(client)
    await user.is_refused(no_repository)

    assert (await the_workspace(client))["id"] == board.id


async def test_on_a_terminal_it_asks_and_enter_does_not_mean_unattended(user, client):
    subprocess.run(["git", "init", "--quiet", user.folder / "code"], check=True)

    async with user.at_a_terminal("init") as terminal:
        await terminal.answer("Workspace [Main]", "Team")
        await terminal.answer("Template:", "nothing")
        await terminal.answer("Template:", "implement")
        await terminal.answer("Agent:", "1")
        await terminal.answer("without asking? [y/N]", "")
        await terminal.answer("Enter for none", "code")
        await terminal.until("Implement 0/2")
        assert await terminal.status() == 0
    await user.runs("init --template implement --repository ./code/")

    workspace = await the_workspace(client)
    (profile,), (workflow,) = workspace["agentProfiles"], workspace["workflows"]
    assert (workspace["name"], profile["preset"], profile["otherTools"]) == ("Team", "claude-code", "ASK")
    assert workspace["repositories"] == [{"id": workflow["repositoryId"], "path": str(user.folder / "code")}]


async def test_it_waits_for_a_server_that_is_still_starting(cluster, wipline, scripted):
    async with wipline("init", "--template", "implement", "--command", shlex.join(scripted.command)) as init:
        await init.until("Waiting for Wipline")
        async with wipline("serve"):
            assert (await init.end()).status == 0
            async with wipline("task", "create", "One"):
                assert "One" in (await scripted.next_turn()).prompt


async def test_where_no_sandbox_starts_unattended_is_refused_before_anything_is_made(
    no_sandbox, user, client
):
    line = "init --template implement --agent claude-code --unattended"

    refusal = await user.is_refused(line)

    assert all(words in refusal for words in ("Permission denied", "wrapper", "--no-sandbox"))
    assert (await client.query(EVERYTHING))["workspaces"] == []
    assert "Its sandbox is off" in await user.runs(f"{line} --no-sandbox")
    assert "Its sandbox is off" in await user.runs(line)


async def test_one_command_leads_from_a_card_to_a_checked_merge(user, client, scripted, tmp_path):
    project = new_repository(tmp_path / "project")
    command = "init --template review-and-merge --agent claude-code"
    assert "needs --repository" in (await user.tries(command)).errors
    assert "runs no check" in (await user.tries(f"{REVIEWS} --check make")).errors
    assert "Nothing is checked" in await user.runs(f"{command} --repository {project}")

    assert "The check is: cat answer" in await user.runs(f"{command} --check 'cat answer'")

    await user.runs("task create Answer")
    turn, board = await scripted.next_turn(), Board(client, (await the_workspace(client))["id"])
    Path(turn.cwd, "answer").write_text("forty-two\n")
    turn.finish()
    (task,) = await board.tasks()
    await board.until_task(task, lambda now: now.waitReason == "NEEDS_APPROVAL")
    assert re.search(r"check passed.*Check\n  forty-two", await user.runs("task show Answer"), re.DOTALL)
    await user.runs("task approve Answer")
    await board.until_task(task, lambda now: now.completedAt)
    assert "merged as" in await user.runs("task show Answer")
    assert (project / "answer").read_text() == "forty-two\n"
