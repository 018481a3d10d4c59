"""The two templates for work left overnight, with fifteen items and an agent that fails on two."""

from pathlib import Path

import pytest

from support.board import STEP, Thing, refused
from support.git import git
from support.github_com import as_github_com
from support.watches import listed, poll

pytestmark = pytest.mark.one_database

REPOSITORY = "my-org/my-app"


@pytest.fixture
def github(node_modules, monkeypatch):
    with as_github_com(node_modules, monkeypatch) as stand_in:
        yield stand_in


async def from_template(board, template, **more):
    input = {"workspaceId": board.id, "template": template, **more}
    made = await board.client.mutate(
        "workflowFromTemplate", f"workflow {{ id steps {{ {STEP} }} }}", input=input
    )
    return {each["name"]: Thing(each) for each in made["workflow"]["steps"]}


async def work_through(board, agents):
    """The third crashes. The eighth never signals, also after its reminder."""
    folders = []
    for _ in range(16):
        turn = await agents.next_turn()
        folders += [turn.cwd] if turn.cwd not in folders else []
        number = folders.index(turn.cwd) + 1
        if number == 3:
            turn.tell(exit=1)
            continue
        if number != 8:
            Path(turn.cwd, "answer").write_text(f"Work {number}")
            own = board.client.with_token(turn.environment["WIPLINE_AGENT_TOKEN"])
            await own.mutate("taskSignal", id=turn.environment["WIPLINE_TASK_ID"])
        turn.say(f"Result {number}")
        turn.finish()


async def until_loads(board, wanted):
    async def are_as_wanted():
        return {step: await board.load(step) for step in wanted} == wanted

    await board.until(are_as_wanted)


@pytest.fixture
async def night_shift(github, board, scripted):
    await board.profile(scripted.command, allowedTools=["EDIT", "EXECUTE"], otherTools="DENY")
    return scripted


async def test_overnight_review_leaves_thirteen_pending_reviews_and_two_to_look_at(
    night_shift, board, github
):
    pulls = github.add(15)
    steps = await from_template(board, "overnight-review")

    await work_through(board, night_shift)

    await until_loads(
        board, {steps["Review"]: (0, 0), steps["Reviewed"]: (13, 0), steps["Needs attention"]: (2, 0)}
    )
    reviews = [review for pull in pulls for review in pull.reviews]
    assert [(each.state, "Result" in each.comments[0].body) for each in reviews] == [("PENDING", True)] * 13
    assert all(task.error for task in await board.column(steps["Needs attention"]))


async def test_issue_to_pull_request_leaves_thirteen_pull_requests_and_two_to_look_at(
    night_shift, board, github
):
    github.add_issues(15, repository=REPOSITORY, labels=["wipline"])
    github.add_issues(repository=REPOSITORY)
    steps = await from_template(board, "issue-to-pull-request", githubRepository=REPOSITORY)

    await work_through(board, night_shift)

    await until_loads(
        board, {steps["Implement"]: (0, 0), steps["In review"]: (13, 0), steps["Needs attention"]: (2, 0)}
    )
    pushed = {git(github.repository(REPOSITORY), "show", f"{pull.head}:answer") for pull in github.pulls}
    assert pushed == {f"Work {number}" for number in range(1, 16) if number not in (3, 8)}
    github.merge(github.pulls[0])
    await poll(board, (await listed(board, "watches"))[1])
    assert await board.load(steps["Done"]) == (1, 0)


async def test_with_a_check_no_pull_request_is_opened_red(night_shift, board, github):
    github.add_issues(repository=REPOSITORY, labels=["wipline"])
    steps = await from_template(
        board, "issue-to-pull-request", githubRepository=REPOSITORY, checkCommand="test -e mended"
    )
    turn = await night_shift.next_turn()
    await turn.call("signal_step_complete")
    turn.finish()

    turn = await night_shift.next_turn()
    assert (turn.prompt.startswith("The check failed"), github.pulls) == (True, [])
    Path(turn.cwd, "mended").touch()
    turn.finish()

    await until_loads(board, {steps["In review"]: (1, 0)})
    assert len(github.pulls) == 1


async def test_a_template_that_cannot_be_set_up_makes_nothing(github, board):
    for template, more, field in (
        ("nightly", {}, "template"),
        ("issue-to-pull-request", {}, "githubRepository"),
        ("issue-to-pull-request", {"githubRepository": "https://github.com/a/b"}, "githubRepository"),
        ("implement", {"githubRepository": REPOSITORY}, "githubRepository"),
        ("implement", {"checkCommand": "make"}, "checkCommand"),
        ("review-and-merge", {"checkCommand": "make"}, "repositoryId"),
    ):
        with refused("INVALID", f"input.{field}"):
            await from_template(board, template, **more)

    assert await listed(board, "workflows") == []
