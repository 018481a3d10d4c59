"""What is particular to `gitlab-review`. The contract has the rest."""

import httpx2
import pytest
from pydantic import ValidationError

from support.sources.gitlab import AUTHOR, Project, StandIn
from wipline.plugins import Closed, PollContext, Repository
from wipline.plugins.gitlab import ReviewSettings, ReviewWatcher
from wipline.plugins.testing import PollFailed, board_for


@pytest.fixture
def gitlab():
    return StandIn()


@pytest.fixture
async def board(gitlab):
    async with board_for(ReviewWatcher(), source=gitlab.answer, secret=gitlab.secret) as board:
        yield board


async def reports(gitlab, url="https://gitlab.example", unfinished=(), answer=None, **settings):
    transport, headers = (
        httpx2.MockTransport(answer or gitlab.answer),
        {"Authorization": f"Bearer {gitlab.secret}"},
    )
    async with httpx2.AsyncClient(base_url=url, headers=headers, transport=transport) as http:
        context = PollContext(http=http, unfinished=unfinished)
        return [report async for report in ReviewWatcher().poll(ReviewSettings(**settings), context)]


async def test_a_review_names_its_repository_its_head_and_its_facts(gitlab):
    gitlab.open(labels=("bug", "ui"), fork=True)

    (item,) = await reports(gitlab)

    assert (item.external_id, item.author) == ("gitlab:gitlab.example:7!1", "author")
    assert item.repository == Repository(
        name="group/app",
        url="https://gitlab.example/group/app.git",
        ref="refs/merge-requests/1/head",
        base_branch="main",
    )
    assert tuple(item.facts) == ReviewWatcher.facts
    assert (item.facts["branch"], item.facts["labels"]) == ("change-1", "bug, ui")


async def test_without_a_checkout_the_description_says_where_the_commits_are(gitlab):
    gitlab.open(description=None)

    (item,) = await reports(gitlab, checkout=False)

    assert item.repository is None
    assert "refs/merge-requests/1/head" in item.description and item.description.endswith("(none)")


@pytest.mark.parametrize("path", ["", "/", "/api/v4", "/api/v4/"])
async def test_the_url_may_end_in_the_apis_path(gitlab, path):
    gitlab.open()

    assert await reports(gitlab, f"https://gitlab.example{path}") == await reports(gitlab) != []


async def test_an_installation_may_be_under_a_path(gitlab):
    gitlab.open()

    def under_a_path(request):
        assert request.url.path.startswith("/git/api/v4/")
        request.url = request.url.copy_with(path=request.url.path.removeprefix("/git"))
        return gitlab.answer(request)

    assert len(await reports(gitlab, "https://gitlab.example/git", answer=under_a_path)) == 1


async def test_only_a_developers_branch_in_the_project_itself_is_trusted(gitlab, board):
    gitlab.open()
    gitlab.open(fork=True)
    gitlab.open(Project(8, "group/as-guest", {AUTHOR["id"]: 10}))
    gitlab.open(Project(9, "group/as-stranger", {}))
    gitlab.open(author=None)

    assert [task.needs_approval for task in await board.poll()] == [False, True, True, True, True]


@pytest.mark.parametrize("state", ["reviewed", "approved", "requested_changes"])
async def test_a_request_that_is_answered_makes_no_task(gitlab, board, state):
    gitlab.open(review_state=state)

    assert await board.poll() == []


@pytest.mark.parametrize(
    ("note", "is_a_request"),
    [
        ("requested review from @reviewer", True),
        ("requested review from @reviewer and removed approval", True),
        ("requested review from @other, @reviewer, and @third", True),
        ("requested review from @reviewer.two", False),
        ("requested review from @other and removed review request for @reviewer", False),
        ("added 1 commit", False),
        ("changed title to requested review from @reviewer", False),
    ],
)
async def test_only_a_new_request_brings_a_review_back(gitlab, board, note, is_a_request):
    request = gitlab.open()
    await board.complete(*await board.poll())
    gitlab.note(request, note)

    (task,) = await board.poll()

    assert task.is_completed != is_a_request


async def test_the_first_requests_own_note_a_comment_and_a_move_bring_nothing_back(gitlab, board):
    request = gitlab.open()
    await board.complete(*await board.poll())
    gitlab.note(request, "requested review from @reviewer", after_seconds=2)
    gitlab.note(request, "requested review from @reviewer", system=False)
    gitlab.project.path, request.title = "other-group/renamed", "Another title"

    (task,) = await board.poll()

    assert task.is_completed


async def test_a_request_is_found_behind_pages_of_comments(gitlab):
    request = gitlab.open()
    gitlab.note(request, "requested review from @reviewer")
    before = await reports(gitlab)
    for _ in range(150):
        gitlab.note(request, "A comment.", system=False)

    assert await reports(gitlab) == before


@pytest.mark.parametrize("refusal", [403, 404])
async def test_what_is_deleted_or_hidden_neither_fails_nor_closes(gitlab, board, refusal):
    hidden, deleted, closed = gitlab.open(Project(8, "group/hidden")), gitlab.open(), gitlab.open()
    await board.poll()
    hidden.project.refusal, closed.state = refusal, "closed"
    gitlab.merge_requests.remove(deleted)

    assert [task.is_archived for task in await board.poll()] == [False, False, True]


async def test_what_the_token_is_refused_is_noted_and_many_failures_are_an_outage(gitlab, board):
    gitlab.open(refusal=403)
    gitlab.open(Project(8, "group/private", hides_members=True))

    assert [task.needs_approval for task in await board.poll()] == [True]
    refused, members = board.notes
    assert "project 7" in refused and "members of group/private" in members

    for request in gitlab.add(4):
        gitlab.withhold(request)
    with pytest.raises(PollFailed, match="HTTP 500"):
        await board.poll()


async def test_more_than_a_page_of_one_projects_requests_close(gitlab):
    ids = [f"gitlab:gitlab.example:7!{request.iid}" for request in gitlab.add(130)]
    for request in gitlab.merge_requests:
        gitlab.close(request)

    assert set(await reports(gitlab, unfinished=[*ids, "gitlab:other.example:7!1"])) == set(map(Closed, ids))


@pytest.mark.parametrize(
    ("settings", "numbers"),
    [
        ({}, "123"),
        ({"include_drafts": True}, "1234"),
        ({"projects": ["Group/App"]}, "1"),
        ({"groups": ["group"]}, "12"),
        ({"groups": ["group/sub"], "projects": ["group-two/app"]}, "23"),
        ({"labels": ["BUG", "ui"]}, "12"),
        ({"exclude_labels": ["bug"]}, "23"),
    ],
)
async def test_settings_choose_the_requests(gitlab, settings, numbers):
    gitlab.open(labels=("bug",))
    gitlab.open(Project(8, "group/sub/app"), labels=("ui",))
    gitlab.open(Project(9, "group-two/app"))
    gitlab.open(draft=True)

    assert [item.facts["number"] for item in await reports(gitlab, **settings)] == list(numbers)


@pytest.mark.parametrize(
    "settings", [{"projects": ["app"]}, {"projects": ["https://gitlab.example/a/b"]}, {"groups": ["a b"]}]
)
def test_a_wrong_path_is_explained(settings):
    with pytest.raises(ValidationError, match="such as my-group/my-app"):
        ReviewSettings(**settings)
