import os
import re
import subprocess

import httpx2
import pytest
from pydantic import ValidationError

from support.git import git, prepare
from support.github import GitHubStandIn
from support.github_records import Organization, Team
from support.github_server import RESET_AFTER, RETRY_AFTER, Failure
from wipline.plugins import Checkout, Closed, Failed, PollContext, Repository
from wipline.plugins.github.api import graphql_endpoint
from wipline.plugins.github.review import ReviewWatcher
from wipline.plugins.http import Client, Service
from wipline.plugins.registry import Plugins, Provided

KIND = Provided(ReviewWatcher())
OTHER_TEAM = Team("other-team", members=("other-user",))


@pytest.fixture
def github(node_modules):
    with GitHubStandIn(node_modules) as stand_in:
        yield stand_in


async def reports(github, *, unfinished=(), path="", token=GitHubStandIn.token, note=pytest.fail, **settings):
    async with Client(Service(url=github.url + path), token) as http:
        context = PollContext(http=http, unfinished=[item.external_id for item in unfinished], note=note)
        async for report in KIND.plugin.poll(KIND.parse_settings(settings), context):
            yield report


async def poll(github, **options):
    return [report async for report in reports(github, **options)]


async def failed_poll(github, **options):
    reported = []
    try:
        async for report in reports(github, **options):
            reported.append(report)
    except Failed as failure:
        return reported, failure
    pytest.fail("The poll did not fail.")


async def listed(github, **settings):
    return [int(item.url.rpartition("/")[2]) for item in await poll(github, **settings)]


async def revision(github, **settings):
    (item,) = await poll(github, **settings)
    assert item.revision
    return item.revision


def run_commands_of(item, folder, **variables):
    commands = re.search(r"```sh\n(.*?)```", item.description, re.DOTALL)[1]
    return subprocess.check_output(["sh", "-ec", commands], cwd=folder, env=os.environ | variables, text=True)


def numbers(pulls):
    return [pull.number for pull in pulls]


def test_the_watcher_is_installed_as_a_plugin_and_needs_no_settings():
    kind = Plugins().watchers["github-review"]

    assert kind.parse_settings({}).include_drafts is False
    assert kind.plugin.default_service.secret_variable == "GITHUB_TOKEN"
    assert all(setting["description"] for setting in kind.settings_schema["properties"].values())


async def test_a_review_request_becomes_an_item_that_says_what_to_review(github):
    (pull,) = github.add(body="Keep {braces} as they are.")

    (item,) = await poll(github)

    assert item.title == f"Review Codertocat/Hello-World#1: {pull.title}"
    assert item.url == f"{github.url}/Codertocat/Hello-World/pull/1"
    assert item.author == "Codertocat"
    for fact in (item.url, "`changes`, into `master`", pull.body):
        assert fact in item.description


async def test_an_item_has_every_fact_that_the_watcher_names(github):
    (pull,) = github.add()

    (item,) = await poll(github)

    assert tuple(item.facts) == KIND.plugin.facts
    assert item.facts == {
        "pr.link": item.url,
        "pr.number": "1",
        "pr.title": pull.title,
        "pr.author": pull.author,
        "pr.repo": pull.repository,
        "pr.branch": pull.head,
        "pr.base_branch": pull.base,
    }


@pytest.mark.parametrize("fork", [False, True])
async def test_an_item_names_its_repository_and_the_pull_requests_head(github, fork):
    *_, pull = github.add(2, repository="owner/name", base="release", fork=fork)

    *_, item = await poll(github)

    assert item.repository == Repository(
        name="owner/name", url=f"{github.url}/owner/name", ref="refs/pull/2/head", base_branch=pull.base
    )


async def test_the_agent_starts_at_the_head_and_the_descriptions_command_shows_the_change(github, tmp_path):
    *_, pull = github.add(230, fork=True, base="it's;$(false)")

    async def seen_by_the_agent():
        *_, item = await poll(github)
        checkout = Checkout(
            repository_id="repository",
            url=item.repository.url,
            secret=github.token,
            base_branch=item.repository.base_branch,
            ref=item.repository.ref,
            revision=item.revision,
        )
        workplace = await prepare(tmp_path, checkout)
        assert git(workplace.folder, "rev-parse", "HEAD") == github.head_commit(pull)
        return run_commands_of(item, workplace.folder)

    assert "+Pull request 230, version 1" in await seen_by_the_agent()
    github.push(pull)
    github.request_review(pull)
    assert "+Pull request 230, version 2" in await seen_by_the_agent()


async def test_without_a_checkout_the_descriptions_commands_fetch_the_change_and_can_run_again(
    github, tmp_path
):
    (pull,) = github.add(fork=True, base="it's;$(false)")
    (item,) = await poll(github, checkout=False)
    signed_in = github.url.replace("//", f"//user:{github.token}@")
    git(tmp_path, "config", "--file", "config", f"url.{signed_in}.insteadOf", github.url)
    config = {"GIT_CONFIG_GLOBAL": str(tmp_path / "config")}

    assert item.repository is None
    assert "+Pull request 1, version 1" in run_commands_of(item, tmp_path, **config)
    github.push(pull)
    assert "+Pull request 1, version 2" in run_commands_of(item, tmp_path, **config)


@pytest.mark.parametrize(
    ("options", "trusted"),
    [
        ({"association": "OWNER"}, True),
        ({"association": "MEMBER"}, True),
        ({"association": "COLLABORATOR"}, True),
        ({"association": "CONTRIBUTOR"}, False),
        ({"outsider": True}, False),
        ({"association": "MEMBER", "fork": True}, False),
    ],
)
async def test_only_an_insiders_branch_in_the_repository_itself_is_trusted(github, options, trusted):
    github.add(**options)

    assert [item.trusted for item in await poll(github)] == [trusted]


@pytest.mark.parametrize("author", ["dependabot[bot]", None])
async def test_an_app_or_a_deleted_account_is_not_taken_for_a_user(github, author):
    github.add(author=author, outsider=True)

    assert [item.author for item in await poll(github)] == [author]


async def test_requests_to_my_teams_count_unless_the_watch_is_direct_only(github):
    direct = github.add()
    through_team = github.add(reviewer=github.my_team)
    github.add(reviewer=OTHER_TEAM)
    github.add(reviewer="other-user")

    assert await listed(github) == numbers(direct + through_team)
    assert await listed(github, direct_only=True) == numbers(direct)


async def test_drafts_are_left_out_unless_asked_for(github):
    ready, draft = github.add(), github.add(draft=True)

    assert await listed(github) == numbers(ready)
    assert await listed(github, include_drafts=True) == numbers(ready + draft)


async def test_repositories_and_owners_add_up_in_any_case(github):
    named = github.add(repository="first/API")
    github.add(repository="first/web")
    owned = github.add(repository="Second/api") + github.add(repository="Second/web")
    github.add(repository="third/api")

    found = await listed(github, repositories=["First/api", "second/api"], owners=["SECOND"])

    assert found == numbers(named + owned)


async def test_a_long_list_of_repositories_takes_one_search_for_their_owner(github):
    repositories = [f"owner/repository-{n}" for n in range(300)]
    wanted = github.add(repository=repositories[-1])

    assert await listed(github, repositories=repositories) == numbers(wanted)
    assert len(github.searches) == 1


async def test_one_wanted_label_is_enough_and_an_excluded_label_wins(github):
    wanted = github.add(labels=["Bug"]) + github.add(labels=["docs", "needs review"])
    github.add(labels=["bug", "on hold"])
    github.add(labels=["docs"])
    github.add()

    assert await listed(github, labels=["bug", "Needs Review"], exclude_labels=["On hold"]) == numbers(wanted)


async def test_a_label_that_looks_like_search_syntax_is_only_a_label(github):
    label = 'a", b" user:other'
    wanted = github.add(labels=[label])
    github.add(labels=["a"], repository="other/repository")

    assert await listed(github, labels=[label]) == numbers(wanted)
    assert "other" not in github.searches[0]


@pytest.mark.parametrize(
    "settings",
    [
        {"repositories": ["no-owner"]},
        {"repositories": ["owner/name is:closed"]},
        {"repositories": ["owner is:closed/name"]},
        {"owners": ["owner OR other"]},
        {"owners": ["owner\n"]},
        {"owners": ["o" * 40]},
        {"labels": [""]},
        {"repository": "owner/name"},
    ],
)
def test_malformed_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        KIND.parse_settings(settings)


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"repositories": ["https://example.com/a/b"]}, "as owner/name"), ({"owners": ["@org"]}, "login alone")],
)
def test_a_malformed_name_is_answered_in_words(settings, words):
    with pytest.raises(ValidationError, match=words):
        KIND.parse_settings(settings)


@pytest.mark.parametrize("count", [0, 230, 1000, 2050])
async def test_every_result_is_listed_once_oldest_first(github, count):
    pulls = github.add(count)

    assert await listed(github) == numbers(pulls)


async def test_results_from_the_second_in_which_the_cap_falls_are_not_lost(github):
    pulls = github.add(990) + github.add(20, created_at="2030-01-01T00:00:00Z")

    assert await listed(github) == numbers(pulls)


async def test_more_results_in_one_second_than_search_can_list_is_an_error(github):
    github.add(1001, created_at="2030-01-01T00:00:00Z")

    reported, failure = await failed_poll(github)

    assert len(reported) == 1000
    assert "only 1000 of 1001" in str(failure)


async def test_pushes_edits_and_requests_to_others_keep_the_revision(github):
    (pull,) = github.add()
    before = await revision(github)

    github.push(pull)
    pull.title = "Another title"
    github.request_review(pull, "other-user")
    github.request_review(pull, OTHER_TEAM)
    github.request_review(pull, Team("other-enterprise-team", kind="EnterpriseTeam"))

    assert await revision(github) == before


@pytest.mark.parametrize("asked", ["user", "team", "enterprise team", "team of similar logins"])
async def test_a_second_request_is_a_new_revision_once(github, asked):
    reviewer = {
        "user": github.login,
        "team": github.my_team,
        "enterprise team": Team("enterprise", (github.login,), kind="EnterpriseTeam"),
        "team of similar logins": Team("large", (*(f"{github.login}{n}" for n in range(150)), github.login)),
    }[asked]
    (pull,) = github.add(reviewer=reviewer)
    first = await revision(github)
    github.review(pull)
    assert await poll(github) == []

    github.request_review(pull, reviewer)

    assert first != await revision(github) == await revision(github)


async def test_answering_the_newer_of_two_requests_keeps_the_revision(github):
    (pull,) = github.add(reviewer=github.my_team)
    github.request_review(pull)
    before = await revision(github)

    github.review(pull, on_behalf_of=github.login)

    assert await revision(github) == before


async def test_a_team_request_is_no_new_revision_for_a_direct_only_watch(github):
    (pull,) = github.add()
    before = await revision(github, direct_only=True)

    github.request_review(pull, github.my_team)

    assert await revision(github, direct_only=True) == before


async def test_the_revision_survives_any_number_of_later_requests_to_others(github):
    (pull,) = github.add()
    github.request_review(pull, github.my_team)
    before = await revision(github)

    for _ in range(130):
        github.request_review(pull, "other-user")

    assert await revision(github) == before


async def test_teams_are_looked_up_together_and_once_in_a_poll(github):
    for n in range(100):
        github.add(reviewer=Team(f"team-{n % 30}", (github.login,)))

    assert len(await poll(github)) == 100
    assert github.requests_served == len(["viewer", "first page", "teams", "second page"])


async def test_an_items_id_survives_a_rename_and_differs_between_hosts(github, node_modules):
    (pull,) = github.add()
    (before,) = await poll(github)
    pull.repository = "new-owner/new-name"
    (after,) = await poll(github)

    with GitHubStandIn(node_modules) as other_github:
        (twin,) = other_github.add()
        (elsewhere,) = await poll(other_github)
        other_github.close(twin)
        assert await poll(other_github, unfinished=[before]) == []

    assert twin.id == pull.id
    assert before.external_id == after.external_id != elsewhere.external_id


async def test_only_what_github_calls_closed_or_merged_is_closed(github):
    closed, merged, still_indexed, reviewed, drafted, hidden = github.add(6)
    items = await poll(github)
    github.close(closed)
    github.merge(merged)
    github.close(still_indexed, search_lags=True)
    github.review(reviewed)
    drafted.draft = True
    github.hide(hidden)

    assert await poll(github, unfinished=items) == [Closed(item.external_id) for item in items[:3]]


async def test_unlisted_items_are_asked_about_a_hundred_at_a_time(github):
    pulls = github.add(230)
    items = await poll(github)
    for pull in pulls:
        github.merge(pull)
    github.requests_served = 0

    assert set(await poll(github, unfinished=items)) == {Closed(item.external_id) for item in items}
    assert github.requests_served == len(["viewer", "search"]) + 3


@pytest.mark.parametrize(
    "failure", [each for each in Failure if each not in (Failure.LOST_ANSWER, Failure.PARTIAL_DATA)]
)
async def test_nothing_is_closed_after_a_listing_that_broke_off(github, failure):
    pulls = github.add(80)
    items = await poll(github)
    github.close(pulls[0])
    github.fail(failure, after=2)

    reported, _ = await failed_poll(github, unfinished=items)

    assert len(reported) >= 50
    assert reported == items[1 : len(reported) + 1]
    assert await poll(github, unfinished=items) == [*items[1:], Closed(items[0].external_id)]


@pytest.mark.parametrize(
    ("failure", "seconds"),
    [
        (Failure.RETRY_AFTER_403, RETRY_AFTER),
        (Failure.RETRY_AFTER_429, RETRY_AFTER),
        (Failure.RESET_403, RESET_AFTER),
        (Failure.RESET_429, RESET_AFTER),
        (Failure.RATE_LIMITED_200, RESET_AFTER),
        (Failure.UNTIMED_LIMIT_403, 60),
    ],
)
async def test_a_rate_limit_ends_the_poll_and_says_how_long_to_wait(github, failure, seconds):
    github.fail(failure)

    _, error = await failed_poll(github)

    assert "rate limit" in str(error)
    assert error.retry_after == pytest.approx(seconds, abs=10)
    assert github.requests_served == 1


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (Failure.SERVER_ERROR, "HTTP 500.*check its status"),
        (Failure.FORBIDDEN, "not accessible.*read:org"),
        (Failure.NOT_JSON, "not GraphQL.*connection's URL"),
        (Failure.DROPPED_CONNECTION, "No answer.*Check the network"),
        (Failure.HALF_LIST, "only 2 of 4.*narrow the watch"),
    ],
)
async def test_any_other_failure_says_what_happened_and_what_to_do(github, failure, message):
    github.add(4)
    github.fail(failure)

    _, error = await failed_poll(github)

    assert re.search(message, str(error))
    assert error.retry_after == 0


@pytest.mark.parametrize("token", ["expired-token", None])
async def test_a_bad_or_missing_token_is_reported_without_showing_it(github, token):
    _, error = await failed_poll(github, token=token)

    assert "secret variable" in str(error)
    assert "expired-token" not in str(error)


@pytest.mark.parametrize("path", ["/", "/api", "/api/v3", "/api/v3/", "/api/graphql"])
async def test_every_spelling_of_an_enterprise_servers_url_gives_the_same_items(github, path):
    github.add()
    (item,) = await poll(github)

    assert await poll(github, path=path) == [item]


@pytest.mark.parametrize(
    ("url", "endpoint"),
    [
        ("https://api.github.com", "https://api.github.com/graphql"),
        ("https://api.github.com/graphql/", "https://api.github.com/graphql"),
        ("https://api.example.ghe.com", "https://api.example.ghe.com/graphql"),
        ("https://api.example.com:8443", "https://api.example.com:8443/api/graphql"),
        ("https://example.com/github/api/v3", "https://example.com/github/api/graphql"),
    ],
)
def test_the_endpoint_follows_from_the_connections_url(url, endpoint):
    assert graphql_endpoint(httpx2.URL(url)) == endpoint


@pytest.mark.parametrize("site", ["github.com", "example.ghe.com"])
def test_a_websites_url_is_answered_with_its_apis_url(site):
    with pytest.raises(Failed, match=f"https://api.{site}"):
        graphql_endpoint(httpx2.URL(f"https://{site}"))


async def test_an_organization_behind_single_sign_on_holds_up_no_other_and_closes_nothing(github):
    github.add()
    github.add(repository="locked/app")
    github.add()
    before = await poll(github)
    github.organizations["locked"], notes = Organization(behind_saml=True), []

    assert await poll(github, unfinished=before, note=notes.append) == [before[0], before[2]]
    assert len(set(notes)) == 1 and re.search("SAML.*single sign-on", notes[0])


async def test_items_that_time_out_are_left_for_the_next_poll(github):
    github.add(4)
    github.fail(Failure.PARTIAL_DATA)

    assert await listed(github, note=(notes := []).append) == [1, 2]
    assert "timed out" in notes[0] and await listed(github) == [1, 2, 3, 4]


@pytest.mark.parametrize("is_classic", [False, True])
async def test_a_team_that_the_token_cannot_see_still_brings_its_pull_request(github, is_classic):
    github.organizations["org"], github.is_classic = Organization(shows_members=False), is_classic
    team = Team("secret", members=(github.login,), hidden=not is_classic)
    github.add(reviewer=team, repository="org/app", association="MEMBER")

    (item,) = await poll(github, note=(notes := []).append)

    assert (item.revision, item.trusted) == (None, False)
    assert "cannot see a team" in notes[0] and "private members of org" in notes[1]
