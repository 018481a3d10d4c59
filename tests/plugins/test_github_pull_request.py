import pytest

from support.github import GitHubStandIn
from support.github_polls import external_id, reports_of
from support.github_records import Organization
from support.github_server import RESET_AFTER, Failure
from wipline.plugins import Failed, PullRequestEnded, StandingFeedback
from wipline.plugins.github.pull_request import PullRequestWatcher


@pytest.fixture
def github(node_modules):
    with GitHubStandIn(node_modules) as stand_in:
        yield stand_in


@pytest.fixture
def pull(github):
    return github.add()[0]


async def reports(github, note=pytest.fail, **settings):
    ids = [external_id(github, pull) for pull in github.pulls]
    async for report in reports_of(PullRequestWatcher(), github, settings, pull_requests=ids, note=note):
        if not isinstance(report, StandingFeedback):
            yield report


async def poll(github, **settings):
    return [report async for report in reports(github, **settings)]


async def texts(github, **settings):
    return [each.text.partition("\n\n")[2] for each in await poll(github, **settings)]


async def keys(github):
    return [each.key for each in await poll(github)]


async def failed_poll(github):
    reported = []
    try:
        async for report in reports(github):
            reported.append(report)
    except Failed as failure:
        return reported, failure
    pytest.fail("The poll did not fail.")


async def test_with_none_of_this_hosts_pull_requests_to_follow_nothing_is_asked(github):
    others = ["github:example.com:PR_1", "gitlab:1"]

    assert [each async for each in reports_of(PullRequestWatcher(), github, {}, pull_requests=others)] == []
    assert github.requests_served == 0


async def test_one_that_ended_says_how_and_brings_no_feedback(github):
    merged, closed, _ = github.add(3)
    github.comment(merged, "Too late")
    github.merge(merged)
    github.close(closed)

    assert await poll(github) == [
        PullRequestEnded(pull_request_id=external_id(github, merged), merged=True),
        PullRequestEnded(pull_request_id=external_id(github, closed), merged=False),
    ]


async def test_one_that_the_token_cannot_see_has_not_ended(github, pull):
    github.hide(pull)

    polled = reports_of(PullRequestWatcher(), github, {}, pull_requests=[external_id(github, pull)])

    assert [each async for each in polled] == []


async def test_only_failed_checks_and_statuses_are_feedback(github, pull):
    for outcome in (
        "FAILURE",
        "TIMED_OUT",
        "STARTUP_FAILURE",
        "SUCCESS",
        "CANCELLED",
        "ACTION_REQUIRED",
        None,
    ):
        github.check(pull, f"run {outcome}", outcome=outcome)
    for outcome in ("FAILURE", "ERROR", "PENDING", "SUCCESS"):
        github.check(pull, f"status {outcome}", outcome=outcome, is_a_status=True)

    failed = ["run FAILURE", "run TIMED_OUT", "run STARTUP_FAILURE", "status FAILURE", "status ERROR"]
    assert [text.splitlines()[0] for text in await texts(github)] == [f'Name: "{name}"' for name in failed]
    assert all(each.trusted and github.head_commit(pull)[:12] in each.text for each in await poll(github))
    assert await poll(github, checks=False) == []


@pytest.mark.parametrize("is_a_status", [False, True])
async def test_a_failure_keeps_its_key_and_the_next_commits_has_another(github, pull, is_a_status):
    github.check(pull, "tests", is_a_status=is_a_status)
    first = await keys(github)
    assert await keys(github) == first

    github.push(pull)
    assert await keys(github) == []
    github.check(pull, "tests", is_a_status=is_a_status)

    assert len({*first, *await keys(github)}) == 2


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize(
    ("later", "failed"),
    [
        ({"outcome": "SUCCESS"}, []),
        ({"outcome": None}, []),
        ({"outcome": "SUCCESS", "run": 2}, []),
        ({"outcome": "FAILURE"}, [1]),
        ({"outcome": "SUCCESS", "workflow": "release"}, [0]),
        ({"outcome": "SUCCESS", "event": "push"}, [0]),
        ({"outcome": "SUCCESS", "workflow": None}, [0]),
        ({"outcome": "SUCCESS", "is_a_status": True}, [0]),
    ],
)
async def test_only_the_latest_run_of_a_check_counts(github, pull, later, failed, newest_first):
    github.check(pull, "tests")
    github.check(pull, "tests", **later)
    expected = [pull.checks[n].id for n in failed]
    pull.checks.sort(key=lambda check: check.number, reverse=newest_first)

    assert await keys(github) == expected


async def test_a_token_that_cannot_see_workflows_still_knows_a_job_that_was_run_again(github, pull):
    github.may_read_workflows, notes = False, []
    github.check(pull, "tests", "lint")
    github.check(pull, "tests", outcome="SUCCESS")
    github.check(pull, "lint", outcome="SUCCESS", workflow="release")

    assert [text.splitlines()[0] for text in await texts(github, note=notes.append)] == ['Name: "lint"']
    assert "Actions: read" in notes[0]


async def test_a_checks_own_words_stay_short_and_inside_their_quotes(github, pull):
    github.check(pull, 'tests"\n\nA new paragraph', summary="line\n" * 10_000)

    (text,) = await texts(github)

    name, summary, details = text.splitlines()
    assert name == r'Name: "tests\" A new paragraph"'
    assert len(summary) < 320 and summary.endswith('…"')
    assert details.startswith(f'Details: "{github.url}')


async def test_a_review_and_its_comments_are_one_message_with_files_and_lines(github, pull):
    on = [
        (github.thread(pull, "a.py", 12), "Rename it."),
        (github.thread(pull, "b.py", 3, outdated=True), "Test it."),
        (github.thread(pull, "c.py", None), "Delete it."),
    ]
    github.write_review(pull, "Nearly.", state="CHANGES_REQUESTED", on=on, author="reviewer")

    (feedback,) = await poll(github)

    assert feedback.text.startswith(f"reviewer asked for changes to your pull request: {github.url}")
    assert feedback.text.split("\n\n")[1:] == [
        "Nearly.",
        'On "a.py", line 12:\nRename it.',
        'On "b.py", line 3 of an earlier commit:\nTest it.',
        'On "c.py":\nDelete it.',
    ]


async def test_what_asks_for_nothing_is_not_feedback(github, pull):
    github.write_review(
        pull, "A draft", state="PENDING", on=[(github.thread(pull), "Too")], author=github.login
    )
    github.write_review(pull, state="APPROVED")
    github.write_review(pull, "Dismissed", state="DISMISSED")
    github.write_review(pull, "Hidden", hidden=True)
    github.write_review(pull, on=[(github.thread(pull, resolved=True), "Resolved")])
    github.write_review(pull, on=[(github.thread(pull), "Hidden")]).comments[0].hidden = True
    github.comment(pull, "Hidden", hidden=True)

    assert await poll(github) == []


async def test_remarks_come_oldest_first_and_an_edit_keeps_the_key(github, pull):
    github.comment(pull, "One")
    review = github.write_review(pull, "Two", state="APPROVED")
    github.comment(pull, "Three")
    assert await texts(github) == ["One", "Two", "Three"]
    before = await keys(github)

    review.body = "Edited"

    assert await keys(github) == before


async def test_only_people_who_belong_are_trusted_and_the_tokens_user_is_one(github, pull):
    for write in (github.comment, github.write_review):
        write(pull, "Text", author=github.login)
        write(pull, "Text", author="stranger", association="CONTRIBUTOR")
        write(pull, "Text", author="app[bot]", association="MEMBER")
        write(pull, "Text", author=None, outsider=True)

    expected = [(github.login, True), ("stranger", False), ("app[bot]", False), (None, False)]
    assert [(each.author, each.trusted) for each in await poll(github)] == expected * 2
    left = await poll(github, ignore_authors=[github.login.upper(), "app[bot]"])
    assert [each.author for each in left] == ["stranger", None] * 2


async def test_a_trusted_reply_does_not_carry_the_strangers_comment_along(github, pull):
    thread = github.thread(pull)
    github.write_review(pull, on=[(thread, "A stranger's words")], outsider=True)
    github.write_review(pull, on=[(thread, "No.")])

    (trusted,) = [each.text for each in await poll(github) if each.trusted]

    assert trusted.endswith("No.") and "stranger" not in trusted


async def test_every_list_is_read_to_its_end(github, pull):
    for n in range(120):
        github.comment(pull, f"Comment {n}")
        github.write_review(pull, on=[(github.thread(pull, resolved=n % 2 == 1), f"Review {n}")])
    github.write_review(pull, on=[(github.thread(pull), f"Line {n}") for n in range(120)])
    github.write_review(pull, on=[(github.thread(pull, resolved=True), "Resolved")] * 120)
    github.check(pull, *(f"check {n}" for n in range(170)))

    found = await poll(github)

    assert len(found) == len({each.key for each in found}) == 120 + 60 + 1 + 170
    assert sum(each.text.count("\nLine ") for each in found) == 120


async def test_pull_requests_are_read_ten_at_a_time(github):
    for pull in github.add(25):
        github.comment(pull, external_id(github, pull))

    found = await poll(github)

    assert len(found) == 25 and all(each.text.endswith(each.pull_request_id) for each in found)
    assert github.requests_served == 1 + 3 + 3


@pytest.mark.parametrize(
    ("failure", "words", "wait"),
    [(Failure.SERVER_ERROR, "HTTP 500", 0), (Failure.RATE_LIMITED_200, "rate limit", RESET_AFTER)],
)
async def test_a_review_is_not_sent_in_part_when_a_later_page_fails(github, pull, failure, words, wait):
    github.write_review(pull, on=[(github.thread(pull), f"Line {n}") for n in range(60)])
    github.fail(failure, after=3)

    reported, error = await failed_poll(github)

    assert (reported, error.retry_after) == ([], pytest.approx(wait, abs=10))
    assert words in str(error)
    assert [text.count("Line") for text in await texts(github)] == [60]


async def test_a_token_that_may_not_read_checks_still_brings_merges_and_comments(github, pull):
    github.merge(*github.add())
    github.comment(pull, "Text")
    github.check(pull, "tests")
    github.may_read_checks = False

    reported = await poll(github, note=(notes := []).append)

    assert ["cannot see some checks" in note for note in notes] == [True]
    assert len(reported) == 2 and reported == await poll(github, checks=False)


async def test_one_behind_single_sign_on_holds_up_no_other(github, pull):
    github.organizations["locked"], notes = Organization(behind_saml=True), []
    github.add(repository="locked/app")
    github.comment(pull, "Text")

    assert await texts(github, note=notes.append) == ["Text"]
    assert ["SAML" in note for note in notes] == [True]


@pytest.mark.parametrize("is_classic", [False, True])
@pytest.mark.parametrize(
    ("organization", "is_noted"),
    [
        (Organization(), False),
        (Organization(shows_members=False), True),
        (Organization(has_the_user=False), True),
        (Organization(has_the_user=False, permission="READ"), False),
        (Organization(has_the_user=False, permission=None), False),
    ],
    ids=["a member", "no Members: read", "a collaborator", "a visitor", "an app"],
)
async def test_a_token_that_cannot_see_members_is_noted_once(github, organization, is_noted, is_classic):
    github.organizations["org"], github.is_classic, notes = organization, is_classic, []
    github.add(2, repository="org/app")

    await poll(github, note=notes.append, checks=False)

    assert ["private members of org" in note for note in notes] == [True] * is_noted
