"""What is particular to `linear`. The contract has the rest."""

import graphql
import httpx2
import pytest
from pydantic import ValidationError

from support.sources.linear import MEMBER, StandIn, published_schema
from wipline.plugins import Closed, PollContext
from wipline.plugins.linear import LinearSettings, LinearWatcher
from wipline.plugins.testing import PollFailed, board_for


@pytest.fixture
def linear(node_modules):
    return StandIn(node_modules)


@pytest.fixture
async def board(linear):
    async with board_for(LinearWatcher(), source=linear.answer, secret=linear.secret) as board:
        yield board


async def reports(linear, url="https://linear.example", unfinished=(), **settings):
    transport, headers = httpx2.MockTransport(linear.answer), {"Authorization": linear.secret}
    async with httpx2.AsyncClient(base_url=url, headers=headers, transport=transport) as http:
        context = PollContext(http=http, unfinished=unfinished)
        return [report async for report in LinearWatcher().poll(LinearSettings(**settings), context)]


@pytest.mark.parametrize(
    "query",
    [
        "{ issues { nodes { nonsense } } }",
        "{ issues(filter: { team: { key: { nonsense: 1 } } }) { nodes { id } } }",
        "{ issue { id } }",
    ],
)
def test_the_rebuilt_schema_refuses_a_wrong_query(node_modules, query):
    assert graphql.validate(published_schema(node_modules), graphql.parse(query))


@pytest.mark.parametrize("url", ["https://linear.example", "https://linear.example/graphql"])
async def test_an_issue_has_its_facts(linear, url):
    issue = linear.open(project="Launch", labels=("bug", "ui"))

    (item,) = await reports(linear, url)

    assert (item.external_id, item.title) == (f"linear:{issue.id}", "ENG-1: Issue 0001")
    assert tuple(item.facts) == LinearWatcher.facts
    assert (item.facts["project"], item.facts["labels"]) == ("Launch", "bug, ui")


@pytest.mark.parametrize(
    ("origin", "trusted", "author"),
    [
        ({}, True, MEMBER["id"]),
        ({"creator": MEMBER | {"guest": True}}, False, MEMBER["id"]),
        ({"creator": MEMBER | {"app": True}, "botActor": {"type": "oauthClient"}}, False, MEMBER["id"]),
        ({"creator": None}, False, None),
        ({"botActor": {"type": "oauthClient"}}, False, None),
        ({"integrationSourceType": "slack"}, False, None),
        ({"externalUserCreator": {"id": "1"}}, False, None),
        ({"asksRequester": {"id": "1"}}, False, None),
        ({"asksExternalUserRequester": {"id": "1"}}, False, None),
    ],
)
async def test_only_a_members_own_words_are_trusted(linear, origin, trusted, author):
    linear.open(origin=origin)

    (item,) = await reports(linear)

    assert (item.trusted, item.author) == (trusted, author)


async def test_an_issue_with_an_error_in_it_is_not_used_and_any_other_error_fails_the_poll(linear, board):
    linear.open(origin={"externalUserCreator": {"id": None}})
    good = linear.open()

    assert [good.title in task.title for task in await board.poll()] == [True]
    assert "left out" in board.notes[0]

    linear.open(origin={"title": None})
    with pytest.raises(PollFailed, match="refused"):
        await board.poll()


async def test_only_a_reopening_brings_the_task_back_however_long_the_history(linear, board):
    issue = linear.open()
    for states in (["In Progress"], ["Done", "Todo"], ["In Progress", "Todo"] * 40, ["Canceled", "Todo"]):
        (task,) = await board.poll()
        if not task.is_completed:
            await board.complete(task)
        issue.team, issue.title = "OPS", f"After {len(issue.spans)} statuses"
        linear.move(issue, *states)

        (task,) = await board.poll()

        assert task.is_completed == (states[0] == "In Progress")


async def test_canceled_duplicate_and_archived_are_closed_but_postponed_and_erased_are_not(linear, board):
    canceled, duplicate, archived, postponed, erased = linear.add(5)
    await board.poll()
    linear.move(canceled, "Canceled")
    linear.move(duplicate, "Duplicate")
    archived.archived_at = "2026-02-01T00:00:00.000Z"
    linear.move(postponed, "Backlog")
    linear.issues.remove(erased)

    assert [task.is_archived for task in await board.poll()] == [True, True, True, False, False]


async def test_more_than_a_batch_of_issues_close(linear):
    ids = [f"linear:{issue.id}" for issue in linear.add(130)]
    for issue in linear.issues:
        linear.close(issue)

    assert set(await reports(linear, unfinished=ids)) == set(map(Closed, ids))


@pytest.mark.parametrize(
    ("settings", "numbers"),
    [
        ({}, "12"),
        ({"assigned_to_me": False}, "123"),
        ({"teams": ["ops", "WEB"]}, "2"),
        ({"projects": ['the "big" launch']}, "1"),
        ({"states": ["triage", "Done"]}, "4"),
        ({"labels": ["BUG", "other"]}, "1"),
        ({"exclude_labels": ["BUG"]}, "2"),
    ],
)
async def test_settings_choose_the_issues(linear, settings, numbers):
    linear.open(labels=("bug",), project='The "big" launch')
    linear.open("In Progress", team="OPS")
    linear.open(is_mine=False)
    linear.open("Triage")
    linear.open("Done")

    assert [item.title[-1] for item in await reports(linear, **settings)] == list(numbers)


def test_a_teams_name_in_place_of_its_key_is_explained():
    with pytest.raises(ValidationError, match="such as ENG"):
        LinearSettings(teams=["Core platform"])
