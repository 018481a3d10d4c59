import pytest
from pydantic import ValidationError

from support.github import GitHubStandIn
from support.github_polls import reports_of
from wipline.plugins import Closed, Repository
from wipline.plugins.github.issue import IssueWatcher
from wipline.plugins.registry import Provided


@pytest.fixture
def github(node_modules):
    with GitHubStandIn(node_modules) as stand_in:
        yield stand_in


async def poll(github, unfinished=(), **settings):
    settings = settings if "repositories" in settings else {"owners": ["Codertocat"]} | settings
    ids = [item.external_id for item in unfinished]
    return [report async for report in reports_of(IssueWatcher(), github, settings, unfinished=ids)]


async def listed(github, **settings):
    return sorted(int(item.facts["issue.number"]) for item in await poll(github, **settings))


def numbers(issues):
    return [issue.number for issue in issues]


async def test_an_issue_becomes_an_item_in_its_repository_and_a_pull_request_does_not(github):
    (issue,) = github.add_issues(labels=["bug", "small"])
    github.add()

    (item,) = await poll(github)

    home = f"{github.url}/{issue.repository}"
    assert (item.title, item.url, item.author) == (issue.title, f"{home}/issues/1", issue.author)
    assert item.url in item.description and item.description.endswith(issue.body)
    assert item.repository == Repository(name=issue.repository, url=home)
    assert tuple(item.facts) == IssueWatcher.facts
    assert (item.facts["issue.labels"], item.facts["issue.body"]) == ("bug, small", issue.body)


@pytest.mark.parametrize(
    ("fields", "trusted"),
    [
        ({"association": "OWNER"}, True),
        ({"association": "MEMBER"}, True),
        ({"association": "COLLABORATOR"}, True),
        ({"association": "CONTRIBUTOR"}, False),
        ({"outsider": True}, False),
        ({"outsider": True, "author": None}, False),
        ({"association": "MEMBER", "author": "app[bot]"}, False),
    ],
)
async def test_only_an_author_who_belongs_to_the_repository_is_trusted(github, fields, trusted):
    github.add_issues(**fields)

    assert [item.trusted for item in await poll(github)] == [trusted]


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({}, "owners"),
        ({"labels": ["bug"], "assignee": "@me", "repositories": []}, "owners"),
        ({"repositories": ["no-owner"]}, "repositories"),
        ({"owners": ["owner"], "assignee": "user user:other"}, "assignee"),
    ],
)
def test_settings_must_name_an_owner_or_a_repository_and_be_well_formed(settings, field):
    with pytest.raises(ValidationError) as refusal:
        Provided(IssueWatcher()).parse_settings(settings)

    assert [error["loc"][0] for error in refusal.value.errors()] == [field]


async def test_repositories_and_owners_add_up_and_nothing_comes_twice(github):
    wanted = github.add_issues(repository="first/API") + github.add_issues(2, repository="Second/api")
    github.add_issues(repository="first/web")

    assert await listed(github, repositories=["First/api", "second/api"], owners=["SECOND"]) == numbers(
        wanted
    )
    assert len(github.searches) == 2


async def test_a_long_list_of_repositories_takes_one_search_for_their_owner(github):
    repositories = [f"owner/repository-{n}" for n in range(300)]
    wanted = github.add_issues(repository=repositories[-1])
    github.add_issues(repository="owner/other")

    assert await listed(github, repositories=repositories) == numbers(wanted)
    assert len(github.searches) == 1


async def test_github_does_the_filtering_by_label_so_a_large_backlog_costs_nothing(github):
    wanted = github.add_issues(labels=["Bug"]) + github.add_issues(labels=["bug", "help wanted"])
    github.add_issues(labels=["bug", "on hold"])
    github.add_issues(500)

    assert await listed(github, labels=["bug", "Help Wanted"], exclude_labels=["On hold"]) == numbers(wanted)
    assert github.requests_served == 2


async def test_a_label_that_looks_like_search_syntax_is_only_a_label(github):
    label = 'a" user:other'
    wanted = github.add_issues(labels=[label])
    github.add_issues(labels=["a"])

    assert await listed(github, labels=[label]) == numbers(wanted)
    assert "other" not in github.searches[0]


@pytest.mark.parametrize("length", [20, 100])
async def test_the_longest_settings_fit_in_a_search_that_goes_on_past_the_cap(github, length):
    name, label, login = f"{'o' * 39}/{'r' * length}", "l" * 50, "a" * 39
    wanted = github.add_issues(1001, repository=name, labels=[label], assignees=[login])

    assert await listed(github, repositories=[name], labels=[label], assignee=login) == numbers(wanted)


async def test_an_assignee_is_a_login_or_the_tokens_user(github):
    mine, theirs = github.add_issues(assignees=[github.login]), github.add_issues(assignees=["other-user"])
    github.add_issues()

    assert await listed(github, assignee="@me") == numbers(mine)
    assert await listed(github, assignee="other-user") == numbers(theirs)


async def test_only_what_github_calls_closed_is_closed(github):
    closed, still_indexed, unlabelled, hidden = github.add_issues(4, labels=["bug"])
    items = await poll(github, labels=["bug"])
    github.close(closed)
    github.close(still_indexed, search_lags=True)
    unlabelled.labels = ()
    github.hide(hidden)

    assert await poll(github, items, labels=["bug"]) == [Closed(item.external_id) for item in items[:2]]


async def test_each_reopening_is_a_new_revision_and_an_edit_is_not(github):
    (issue,) = github.add_issues()
    revisions = [item.revision for item in await poll(github)]
    issue.body = "Edited"
    assert [item.revision for item in await poll(github)] == revisions

    for _ in range(2):
        github.close(issue)
        github.reopen(issue)
        revisions += [item.revision for item in await poll(github)]

    assert len(set(revisions)) == 3
