"""The main job: review requests arrive from GitHub, and only as many agents start as the step allows."""

import asyncio
from pathlib import Path

import pytest

from support.board import step
from support.git import git
from support.github import GitHubStandIn
from support.github_repositories import CHANGED_FILE
from support.github_server import RETRY_AFTER, Failure
from support.sessions import task_once
from support.watches import connect, create_watch, listed, poll, seconds_between_polls
from support.workplaces import task_folders, workplace_of

pytestmark = pytest.mark.one_database

DONE = step("Done", completesTask=True)


@pytest.fixture
def github(published, monkeypatch):
    monkeypatch.setenv("STAND_IN_TOKEN", GitHubStandIn.token)
    monkeypatch.setenv("STAND_IN_WEBHOOK_SECRET", GitHubStandIn.webhook_secret)
    with GitHubStandIn(published) as stand_in:
        yield stand_in


async def watch_reviews(board, github, into, **fields):
    connection = await connect(board, github.url, "STAND_IN_TOKEN")
    watch = await create_watch(board, into, "github-review", connectionId=connection, **fields)
    assert (await poll(board, watch)).lastError is None
    return watch


def numbers(tasks):
    return [int(task.url.rpartition("/")[2]) for task in tasks]


async def test_of_seven_pull_requests_two_start_and_five_wait_with_no_session_or_folder(
    agents, board, servers, github
):
    review, _ = await board.steps(step("Review", limit=2, auto_start=True), DONE)
    github.add(7)

    await watch_reviews(board, github, review)
    turns = await agents.next_turns(2)

    admitted, queued = await board.admitted(review), await board.queued_for(review)
    assert await board.column(review) == admitted + queued
    assert (numbers(admitted), numbers(queued)) == ([1, 2], [3, 4, 5, 6, 7])
    assert [turn.prompt for turn in turns] == [f"{task.title}\n\n{task.description}" for task in admitted]
    assert [(task.waitReason, task.launch, task.sessions) for task in queued] == [("STEP_FULL", None, [])] * 5
    assert task_folders(servers.settings.agents_folder()) == admitted
    assert len(agents.started) == 2


async def test_when_one_review_leaves_the_next_starts_with_no_poll(agents, board, github):
    review, done = await board.steps(step("Review", limit=2, auto_start=True), DONE)
    github.add(7)
    await watch_reviews(board, github, review)
    await agents.next_turns(2)
    first, second, third, *rest = await board.column(review)
    requests_before = github.requests_served

    await board.move(first, to=done)

    assert (await agents.next_turn()).prompt.startswith(third.title)
    assert await board.admitted(review) == [second, third]
    assert await board.queued_for(review) == rest
    assert (len(agents.started), github.requests_served) == (3, requests_before)


@pytest.mark.parametrize(
    ("aimed_at", "count"), [("Inbox", 1), ("Review", 2)], ids=["pulled at once", "parked"]
)
async def test_a_review_that_passes_through_a_feeder_starts_one_session(
    agents, board, github, aimed_at, count
):
    inbox, review, done = await board.steps(
        "Inbox", step("Review", limit=1, pull_from="Inbox", auto_start=True), DONE
    )
    github.add(count)

    await watch_reviews(board, github, inbox if aimed_at == "Inbox" else review, launch={"prompt": "Review"})

    for _ in range(count):
        (task,) = await board.admitted(review)
        (await agents.next_turn()).finish()
        assert (await task_once(board, task, "IDLE")).launch is None
        await board.move(task, to=done)
    assert agents.prompts == ["Review"] * count
    assert len(agents.started) == count


async def test_a_search_of_several_pages_gives_a_task_for_every_result(board, github):
    review, _ = await board.steps(step("Review", limit=2), DONE)
    github.add(230)

    await watch_reviews(board, github, review)

    assert numbers(await board.column(review)) == list(range(1, 231))
    assert await board.load(review) == (2, 228)


async def test_a_review_that_is_requested_again_is_done_again_once(agents, board, github):
    review, done = await board.steps(step("Review", limit=2, auto_start=True), DONE)
    (pull,) = github.add()
    watch = await watch_reviews(board, github, review)
    (task,) = await board.tasks()
    (await agents.next_turn()).finish()
    await board.until_sessions(task, "IDLE")
    await board.move(task, to=done)
    github.push(pull)
    await poll(board, watch)
    assert await board.column(done) == [task]

    github.review(pull)
    github.request_review(pull)
    await poll(board, watch)

    (await agents.next_turn()).finish()
    assert (await task_once(board, task, "ENDED", "IDLE")).workflowStepId == review
    await board.move(task, to=done)
    await poll(board, watch)
    assert await board.tasks() == await board.column(done) == [task]
    assert len(agents.started) == 2


async def test_two_servers_that_see_one_pull_request_make_one_task(agents, board, servers, github):
    review, _ = await board.steps(step("Review", auto_start=True), DONE)
    other = board.through(await servers.beside(board.client))
    watches = [await watch_reviews(board, github, review) for _ in range(2)]
    github.add()

    await asyncio.gather(*(poll(server, watch) for server in (board, other) for watch in watches))

    (task,) = await board.tasks()
    (await agents.next_turn()).finish()
    await board.until_sessions(task, "IDLE")
    assert len(agents.started) == 1


async def deliver(board, github, watch, **options):
    delivery = github.webhook("pull_request", "review_requested", **options)
    return (await board.client.http.post(board.client.url + watch.webhookPath, **delivery)).status_code


async def test_a_webhook_brings_the_poll_forward(board, github):
    review, _ = await board.steps("Review", DONE)
    watch = await watch_reviews(board, github, review, webhookSecretVariable="STAND_IN_WEBHOOK_SECRET")
    github.add()

    assert await deliver(board, github, watch) == 202

    assert numbers(await board.until(board.tasks)) == [1]


async def test_a_webhook_its_replay_and_a_poll_that_see_one_pull_request_make_one_task(
    agents, board, servers, github
):
    review, _ = await board.steps(step("Review", auto_start=True), DONE)
    other = board.through(await servers.beside(board.client))
    watch = await watch_reviews(board, github, review, webhookSecretVariable="STAND_IN_WEBHOOK_SECRET")
    github.add()

    *statuses, _ = await asyncio.gather(
        deliver(board, github, watch), deliver(other, github, watch), poll(other, watch)
    )
    await poll(board, watch)

    (task,) = await board.tasks()
    (await agents.next_turn()).finish()
    await board.until_sessions(task, "IDLE")
    assert (statuses, len(agents.started)) == ([202, 202], 1)


async def test_a_webhook_with_a_wrong_signature_hastens_nothing(board, github):
    review, _ = await board.steps("Review", DONE)
    watch = await watch_reviews(board, github, review, webhookSecretVariable="STAND_IN_WEBHOOK_SECRET")
    before = await listed(board, "watches", "id nextPollAt")
    github.add()

    assert await deliver(board, github, watch, secret="another-secret") == 401

    assert list(map(vars, await listed(board, "watches", "id nextPollAt"))) == list(map(vars, before))
    assert await board.tasks() == []


async def test_a_template_takes_the_pull_requests_facts(board, github):
    review, _ = await board.steps("Review", DONE)
    github.add(head="feature", base="release")

    await watch_reviews(
        board, github, review, promptTemplate="{{pr.number}}: {{pr.branch}} > {{pr.base_branch}}"
    )

    assert [task.description for task in await board.tasks()] == ["1: feature > release"]


async def test_the_agents_review_is_left_pending_once_although_the_answer_was_lost(agents, board, github):
    post = {"kind": "PLUGIN", "plugin": "github-post-review"}
    review, _ = await board.steps(step("Review", auto_start=True, on_complete=[post, "MOVE_TO_NEXT"]), DONE)
    (pull,) = github.add()
    await watch_reviews(board, github, review)
    turn, (task,) = await agents.next_turn(), await board.tasks()
    read = github.head_commit(pull)
    github.push(pull)
    github.fail(Failure.LOST_ANSWER)

    turn.say("change.txt:1 never ends.")
    turn.finish()

    await board.until_task(task, lambda now: now.completedAt)
    (posted,) = pull.reviews
    assert (posted.state, posted.commit) == ("PENDING", read)
    assert [each.body.endswith("\n\nchange.txt:1 never ends.") for each in posted.comments] == [True]


@pytest.mark.parametrize(
    ("failure", "words"),
    [
        (Failure.SERVER_ERROR, "HTTP 500"),
        (Failure.FORBIDDEN, "refused access"),
        (Failure.HALF_LIST, "listed only 2 of 4"),
    ],
)
async def test_a_failing_source_archives_nothing_and_the_watch_says_why_and_backs_off(
    board, github, failure, words
):
    review, _ = await board.steps(step("Review", limit=2), DONE)
    github.add(4)
    watch = await watch_reviews(board, github, review, intervalSeconds=300)
    before = await board.tasks()
    github.fail(failure, times=None)

    for wait in (600, 1200):
        assert words in (await poll(board, watch)).lastError
        assert await seconds_between_polls(board, watch) == wait

    assert [vars(task) for task in await board.tasks()] == [vars(task) for task in before]
    github.recover()
    assert (await poll(board, watch)).lastError is None
    assert await seconds_between_polls(board, watch) == 300


async def test_a_rate_limit_puts_the_next_poll_off_for_as_long_as_github_says(board, github):
    review, _ = await board.steps("Review", DONE)
    watch = await watch_reviews(board, github, review, intervalSeconds=30)
    github.fail(Failure.RETRY_AFTER_429)

    assert "rate limit" in (await poll(board, watch)).lastError
    assert await seconds_between_polls(board, watch) == RETRY_AFTER


async def test_a_merge_archives_a_review_that_waits_and_only_marks_one_that_started(agents, board, github):
    review, _ = await board.steps(step("Review", limit=1, auto_start=True), DONE)
    pulls = github.add(2)
    watch = await watch_reviews(board, github, review)
    await agents.next_turn()
    started, waiting = await board.column(review)

    for pull in pulls:
        github.merge(pull)
    await poll(board, watch)

    assert await board.tasks(archived=True) == [waiting]
    assert [(task, task.sourceClosed) for task in await board.column(review)] == [(started, True)]


async def test_a_pull_request_from_a_fork_starts_no_agent_until_it_is_approved(agents, board, github):
    review, _ = await board.steps(step("Review", limit=2, auto_start=True), DONE)
    github.add(fork=True)
    await watch_reviews(board, github, review)
    (task,) = await board.tasks()
    assert (task.waitReason, task.launch, task.sessions) == ("NEEDS_APPROVAL", None, [])

    await board.approve(task)

    assert (await agents.next_turn()).prompt.startswith(task.title)


@pytest.mark.parametrize("fork", [False, True])
async def test_the_agent_starts_at_the_pull_requests_head_and_without_the_token(agents, board, github, fork):
    review, _ = await board.steps(step("Review", auto_start=True), DONE)
    (pull,) = github.add(fork=fork, base="release")

    await watch_reviews(board, github, review, trustAll=fork)

    turn = await agents.next_turn()
    assert git(turn.cwd, "rev-parse", "HEAD") == github.head_commit(pull)
    (command,) = [line for line in turn.prompt.splitlines() if line.startswith("git diff")]
    assert f"+{pull.change}" in git(turn.cwd, *command.split()[1:])
    assert github.token not in str(turn.environment)


async def test_with_checkout_off_the_agents_folder_is_empty(agents, board, github):
    review, _ = await board.steps(step("Review", auto_start=True), DONE)
    github.add()

    await watch_reviews(board, github, review, settings={"checkout": False})

    assert list(Path((await agents.next_turn()).cwd).iterdir()) == []
    assert (await workplace_of(board, *await board.tasks()))["repositoryId"] is None


async def ask_again(board, github, watch, pull):
    github.push(pull)
    github.review(pull)
    github.request_review(pull)
    await poll(board, watch)


@pytest.mark.parametrize("state", ["running", "idle", "completed", "archived"])
async def test_a_new_request_gets_the_new_head(agents, board, github, state):
    review, done = await board.steps(step("Review", auto_start=True), DONE)
    (pull,) = github.add()
    watch = await watch_reviews(board, github, review)
    first, (task,) = await agents.next_turn(), await board.tasks()
    if state != "running":
        first.finish()
        await board.until_sessions(task, "IDLE")
    if state in ("completed", "archived"):
        await (board.move(task, to=done) if state == "completed" else board.archive(task))

    await ask_again(board, github, watch, pull)
    if state == "running":
        first.finish()

    assert Path((await agents.next_turn()).cwd, CHANGED_FILE).read_text() == f"{pull.change}\n"


@pytest.mark.parametrize("limit", [0, 1])
async def test_a_forks_new_head_needs_approval_again_even_while_its_review_is_live(
    agents, board, github, limit
):
    review, _ = await board.steps(step("Review", limit=limit, auto_start=True), DONE)
    (pull,) = github.add(fork=True)
    watch = await watch_reviews(board, github, review)
    task = await board.approve(*await board.tasks())
    first = await agents.next_turn()

    await ask_again(board, github, watch, pull)
    first.finish()

    waiting = await board.until_task(task, lambda now: now.waitReason or len(agents.turns) > 1)
    assert (waiting.waitReason, waiting.wipAdmitted) == ("NEEDS_APPROVAL", not limit)
    await board.until_sessions(task, "IDLE")
    await board.approve(task)
    assert "asked for it again" in (await agents.next_turn()).prompt


@pytest.mark.parametrize("limit", [0, 1])
async def test_a_launch_that_is_due_waits_for_the_approval_of_a_forks_new_head(agents, board, github, limit):
    review, fix = await board.steps(
        step("Review", auto_start=True), step("Fix", limit=limit, auto_start=True, prompt="Fix it")
    )
    (pull,) = github.add(fork=True)
    watch = await watch_reviews(board, github, review)
    task = await board.approve(*await board.tasks())
    first = await agents.next_turn()
    await board.move(task, to=fix)

    await ask_again(board, github, watch, pull)

    assert (await poll(board, watch)).lastError is None
    await board.update_step(fix, wipLimit=1)
    first.finish()
    waiting = await board.until_sessions(task, "IDLE")
    assert (waiting.waitReason, waiting.launch["state"]) == ("NEEDS_APPROVAL", "DEFERRED")
    await board.approve(task)
    # A new head starts a new process, whose prompt begins with the conversation so far.
    assert "\n\nFix it" in (await agents.next_turn()).prompt
