"""What is particular to `sentry`. The contract has the rest."""

import httpx2
import pytest
from pydantic import ValidationError

from support.sources.sentry import StandIn
from wipline.plugins import Closed, Failed, PollContext
from wipline.plugins.sentry import SentrySettings, SentryWatcher
from wipline.plugins.testing import board_for


@pytest.fixture
def sentry(node_modules):
    return StandIn(node_modules)


@pytest.fixture
async def board(sentry):
    async with board_for(
        SentryWatcher(), sentry.settings, source=sentry.answer, secret=sentry.secret
    ) as board:
        yield board


async def reports(sentry, url="https://sentry.example", unfinished=(), **settings):
    transport, headers = httpx2.MockTransport(sentry.answer), {"Authorization": f"Bearer {sentry.secret}"}
    async with httpx2.AsyncClient(base_url=url, headers=headers, transport=transport) as http:
        context, given = PollContext(http=http, unfinished=unfinished), sentry.settings | settings
        return [report async for report in SentryWatcher().poll(SentrySettings(**given), context)]


async def test_an_issue_is_never_trusted_and_its_text_is_set_apart(sentry):
    sentry.open(message="one\n```\n# Two")

    (item,) = await reports(sentry)

    assert (item.trusted, item.author) == (False, None)
    assert tuple(item.facts) == SentryWatcher.facts
    assert "    Message: one\n    ```\n    # Two\n    File: app/totals.py" in item.description


async def test_text_that_no_database_stores_does_not_lose_the_issue(sentry, board):
    sentry.open(message="binary \0 data")

    assert len(await board.poll()) == 1


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("https://sentry.io", "sentry.io"),
        ("https://de.sentry.io/api/0/", "sentry.io"),
        ("https://sentry.example:9000/api/0", "sentry.example:9000"),
    ],
)
async def test_an_id_names_the_installation_and_not_the_region(sentry, url, host):
    sentry.open()

    assert [item.external_id for item in await reports(sentry, url)] == [f"sentry:{host}:11:1"]


async def test_each_regression_brings_the_task_back_once_and_more_events_never(sentry, board):
    issue = sentry.open()
    await board.complete(*await board.poll())
    for _ in range(2):
        issue.events += 10
        assert (await board.poll())[0].is_completed
        sentry.close(issue)
        sentry.regress(issue)

        (task,) = await board.poll()

        assert not task.is_completed
        await board.complete(task)
        sentry.let_a_week_pass(issue)
    assert (await board.poll())[0].is_completed


async def test_archived_and_merged_are_closed_but_reprocessing_and_erased_are_not(sentry, board):
    erased, reprocessing, merged, archived = sentry.add(4)
    await board.poll()
    archived.status, merged.status, reprocessing.status = "ignored", "pending_merge", "reprocessing"
    sentry.issues.remove(erased)

    assert [task.is_archived for task in await board.poll()] == [True, True, False, False]


async def test_more_than_a_batch_of_issues_close_even_in_a_project_no_longer_watched(sentry):
    ids = [f"sentry:sentry.example:11:{issue.id}" for issue in sentry.add(130)]
    for issue in sentry.issues:
        sentry.close(issue)

    assert set(await reports(sentry, unfinished=ids, projects=["site"])) == set(map(Closed, ids))


@pytest.mark.parametrize(
    ("settings", "numbers"),
    [
        ({"projects": []}, "321"),
        ({"projects": ["Site"]}, "2"),
        ({"environments": ["staging", "a&b"]}, "3"),
        ({"query": ""}, "321"),
    ],
)
async def test_settings_choose_the_issues(sentry, settings, numbers):
    sentry.open()
    sentry.open(project="site")
    sentry.open(environment="staging")
    sentry.close(sentry.open())

    assert [item.title[-1] for item in await reports(sentry, **settings)] == list(numbers)


async def test_an_unknown_project_is_named(sentry):
    with pytest.raises(Failed, match="no project shop"):
        await reports(sentry, projects=["shop"])


@pytest.mark.parametrize("organization", ["", "My Org", "org/projects", "..", "org\n"])
def test_an_organization_that_is_no_slug_is_explained(organization):
    with pytest.raises(ValidationError, match="give the slug alone"):
        SentrySettings(organization=organization)
