"""From an issue on GitHub to a merged pull request, with the workflow of docs/github.md as it is written."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.board import Thing, refused, step
from support.git import git
from support.github_com import as_github_com
from support.github_server import RETRY_AFTER, Failure
from support.queues import Session
from support.turns import limit_queues
from support.watches import create_watch, poll, seconds_between_polls, update_watch
from support.workplaces import workplace_of

pytestmark = [pytest.mark.slow, pytest.mark.one_database]

GUIDE = Path(__file__).parents[2] / "docs" / "github.md"
REPOSITORY = "my-org/my-app"


@pytest.fixture
def github(published, monkeypatch):
    with as_github_com(published, monkeypatch) as stand_in:
        yield stand_in


@pytest.fixture
async def client(github, servers):
    """A server reads its watchers' usual addresses when it starts."""
    return await servers.start()


@pytest.fixture
async def flow(board, agents):
    workflow, watches, *_ = re.findall(r"```graphql\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    made = (await board.client.query(workflow, workspace=board.id))["workflowCreate"]["workflow"]
    board.workflow_id, (implement, in_review, merged) = made["id"], map(Thing, made["steps"])
    made = await board.client.query(watches, workflow=board.workflow_id, merged=merged)
    issues, follower = [await poll(board, each["watch"]["id"]) for each in made.values()]
    return SimpleNamespace(
        implement=implement, in_review=in_review, merged=merged, issues=issues, follower=follower
    )


@pytest.fixture
async def task(flow, agents, board, github):
    """In review, although GitHub's answer to the opening of its pull request was lost."""
    github.add_issues(repository=REPOSITORY, labels=["agent"])
    await poll(board, flow.issues)
    github.fail(Failure.LOST_ANSWER)
    work(await agents.next_turn(), "first")
    return await arrives(board, *await board.tasks(), flow.in_review)


def work(turn, text):
    Path(turn.cwd, "answer").write_text(text)
    turn.say(f"I wrote {text}.")
    turn.finish()


async def arrives(board, task, step):
    return await board.until_task(task, lambda now: now.workflowStepId == step)


async def pull_request_of(board, task):
    document = "query($id: ID!) { task(id: $id) { pullRequest { number url state } } }"
    return (await board.client.query(document, id=task))["task"]["pullRequest"]


async def held(board, task):
    session = await Session.of(board, task)
    await session.set_auto_run(False)
    return session


async def test_an_issue_becomes_a_pull_request_that_is_corrected_and_merged(
    flow, task, agents, board, github
):
    (pull,), bare = github.pulls, github.repository(REPOSITORY)
    shown = {"number": 2, "url": f"{github.url}/{REPOSITORY}/pull/2", "state": "OPEN"}
    assert await pull_request_of(board, task) == shown
    assert (pull.title, pull.body) == (task.title, f"Closes {REPOSITORY}#1\n\nI wrote first.")
    assert pull.head == (await workplace_of(board, task))["branch"]
    assert git(bare, "show", f"{pull.head}:answer") == "first"

    session = await held(board, task)
    github.check(pull, "tests", summary="1 failed")
    github.comment(pull, "A stranger's wish", author="stranger", outsider=True)
    github.write_review(pull, on=[(github.thread(pull, "answer"), "Say second.")], author=github.login)
    for _ in range(2):
        assert (await poll(board, flow.follower)).lastError is None

    review, check = (await session.now()).messageQueue["entries"]
    assert (review["origin"], check["origin"], len(agents.turns)) == ("AUTOMATION", "AUTOMATION", 1)
    assert 'On "answer", line 1:\nSay second.' in review["text"] and '"1 failed"' in check["text"]

    await session.set_auto_run(True)
    for entry in (review, check):
        turn = await agents.next_turn()
        assert entry["text"] in turn.prompt
        assert (await board.task(task)).workflowStepId == flow.implement
        work(turn, "second")
    await arrives(board, task, flow.in_review)
    assert (github.pulls, git(bare, "show", f"{pull.head}:answer")) == ([pull], "second")

    github.merge(pull)
    await poll(board, flow.follower)

    done = await board.task(task)
    assert done.workflowStepId == flow.merged and done.completedAt
    assert await pull_request_of(board, task) == shown | {"state": "MERGED"}
    assert len(agents.turns) == 3 and "stranger" not in "".join(agents.prompts)


async def test_a_failure_that_has_passed_since_is_not_sent_and_what_waits_is_taken_back(
    flow, task, agents, board, github
):
    (pull,) = github.pulls
    github.check(pull, "flaky")
    github.check(pull, "flaky", outcome="SUCCESS")
    cursor = await board.cursor()
    await poll(board, flow.follower)
    assert await board.cursor() == cursor

    session = await held(board, task)
    await session.enqueue("Mine")
    github.check(pull, "flaky", "broken")
    comment = github.comment(pull, "Never mind.")
    await poll(board, flow.follower)
    mine, remark, _, broken = await session.waiting()
    github.check(pull, "flaky", outcome="SUCCESS")
    comment.hidden = True
    await poll(board, flow.follower)
    assert await session.waiting() == [mine, broken]

    comment.hidden = False
    await poll(board, flow.follower)
    assert await session.waiting() == [mine, broken, remark]
    assert ((await board.task(task)).workflowStepId, len(agents.turns)) == (flow.in_review, 1)


async def test_feedback_waits_for_a_slot_when_the_step_that_it_returns_to_is_full(
    flow, task, agents, board, github
):
    github.add_issues(2, repository=REPOSITORY, labels=["agent"])
    await poll(board, flow.issues)
    busy, _ = await agents.next_turns(2)
    github.comment(*github.pulls, "One more thing.")

    await poll(board, flow.follower)

    await board.until_task(task, lambda now: now.waitReason == "STEP_FULL")
    assert len(agents.turns) == 3
    # The card has moved, so with no turn it would stay in that step for good.
    github.pulls[0].comments.clear()
    await poll(board, flow.follower)
    work(busy, "other")
    assert "One more thing." in (await agents.next_turn()).prompt


async def test_a_long_discussion_arrives_once_through_a_500_and_a_rate_limit(flow, task, board, github):
    session = await held(board, task)
    for n in range(70):
        github.comment(*github.pulls, f"Comment {n}")
    github.check(*github.pulls, "tests")

    github.fail(Failure.SERVER_ERROR, times=None, after=3)
    assert "HTTP 500" in (await poll(board, flow.follower)).lastError
    assert len(await session.waiting()) == 70
    await update_watch(board, flow.follower, intervalSeconds=10)
    github.fail(Failure.RETRY_AFTER_403, times=None)
    assert "rate limit" in (await poll(board, flow.follower)).lastError
    assert await seconds_between_polls(board, flow.follower) >= RETRY_AFTER
    github.recover()
    assert (await poll(board, flow.follower)).lastError is None

    *comments, check = await session.waiting()
    assert [text.rpartition("\n")[2] for text in comments] == [f"Comment {n}" for n in range(70)]
    assert '"tests"' in check
    cursor = await board.cursor()
    await poll(board, flow.follower)
    assert await board.cursor() == cursor


async def test_an_app_is_heard_once_the_watch_trusts_it_by_name(flow, task, board, github):
    session = await held(board, task)
    github.comment(*github.pulls, "From the app", author="linter[bot]", outsider=True)
    github.comment(*github.pulls, "From a user of that name", author="linter", outsider=True)
    await poll(board, flow.follower)
    assert await session.waiting() == []

    await poll(board, await update_watch(board, flow.follower, trustedAuthors=["linter[bot]"]))

    assert [text.rpartition("\n")[2] for text in await session.waiting()] == ["From the app"]


async def test_a_webhook_brings_the_merge_at_once(flow, task, board, github):
    watch = await update_watch(
        board, flow.follower, webhookSecretVariable="STAND_IN_WEBHOOK_SECRET", intervalSeconds=3600
    )
    await poll(board, watch)
    github.merge(*github.pulls)

    await board.client.http.post(
        board.client.url + watch.webhookPath, **github.webhook("pull_request", "closed")
    )

    await arrives(board, task, flow.merged)


async def test_a_pull_request_that_is_closed_leaves_its_task_where_it_is(flow, task, board, github):
    github.close(*github.pulls)

    await poll(board, flow.follower)

    assert (await pull_request_of(board, task))["state"] == "CLOSED"
    assert (await board.task(task)).workflowStepId == flow.in_review


async def test_a_task_with_no_commits_says_so_and_goes_on_with_a_new_prompt(flow, agents, board, github):
    github.add_issues(repository=REPOSITORY, labels=["agent"])
    await poll(board, flow.issues)

    (await agents.next_turn()).finish()

    task = await board.until_task(*await board.tasks(), lambda now: now.waitReason == "ACTION_FAILED")
    assert "has no commits that master lacks" in task.error
    await board.start(task, {"prompt": "Write the answer."})
    work(await agents.next_turn(), "first")
    await arrives(board, task, flow.in_review)
    assert len(github.pulls) == 1


async def test_a_strangers_issue_waits_for_approval(flow, agents, board, github):
    github.add_issues(repository=REPOSITORY, labels=["agent"], outsider=True)

    await poll(board, flow.issues)

    assert ([task.waitReason for task in await board.tasks()], agents.started) == (["NEEDS_APPROVAL"], [])


async def test_an_issue_watch_of_all_of_github_is_refused(board):
    await board.steps(step("Work"))

    with refused("INVALID", "input.settings.owners"):
        await create_watch(board, kind="github-issue")


async def test_a_merge_takes_back_the_feedback_that_still_waits_and_keeps_a_persons_messages(
    flow, task, board, github
):
    session = await held(board, task)
    await session.enqueue("Mine")
    github.comment(*github.pulls, "Too late.")
    await poll(board, flow.follower)

    github.merge(*github.pulls)
    await poll(board, flow.follower)

    assert await session.waiting() == ["Mine"]


async def test_feedback_is_left_for_later_while_the_task_is_complete_or_its_queue_is_full(
    flow, task, board, github
):
    async def waiting_after_a_poll():
        await poll(board, flow.follower)
        return len(await session.waiting())

    session = await held(board, task)
    await limit_queues(board, 2)
    github.check(*github.pulls, "a", "b", "c")
    await board.move(task, to=flow.merged)
    assert await waiting_after_a_poll() == 0

    await board.move(task, to=flow.in_review)
    assert await waiting_after_a_poll() == 2
    await session.change("messageQueueClear")
    assert await waiting_after_a_poll() == 1
