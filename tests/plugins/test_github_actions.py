import pytest

from support.git import commit, git, new_repository
from support.github import GitHubStandIn
from support.github_polls import client_of, external_id
from support.github_server import Failure
from wipline.plugins import ActionContext, Checkout, Failed, PullRequest, Workplace
from wipline.plugins.github.open_pull_request import OpenPullRequest, OpenPullRequestSettings
from wipline.plugins.github.origins import Origin, origin_of

BRANCH = "wipline/fix-it"


@pytest.fixture
def github(node_modules):
    with GitHubStandIn(node_modules) as stand_in:
        yield stand_in


@pytest.fixture
def clone(github, tmp_path):
    """Its branch has one commit, and is pushed."""
    git(tmp_path, "clone", github.repository(github.repository_name), "clone")
    folder = tmp_path / "clone"
    git(folder, "switch", "--create", BRANCH)
    commit(folder)
    git(folder, "push", "origin", BRANCH)
    return folder


async def run(github, action, settings, **fields):
    async with client_of(github) as http:
        fields = {"run_id": "run", "task_id": "task", "title": "Fix it", "result": "It is fixed."} | fields
        return await action.run(settings, ActionContext(http_for={github.url: http}.__getitem__, **fields))


async def open_pull_request(github, *, branch=BRANCH, base=None, draft=False, **fields):
    url = f"{github.url}/{github.repository_name}.git"
    usual = {
        "checkout": Checkout(repository_id="repository", url=url, base_branch=base),
        "place": Workplace(folder=None, command=(), branch=branch),
    }
    return await run(github, OpenPullRequest(), OpenPullRequestSettings(draft=draft), **usual | fields)


async def test_the_branch_is_proposed_for_the_default_branch_with_the_title_and_result(github, clone):
    opened = await open_pull_request(github)

    (pull,) = github.pulls
    url = f"{github.url}/{github.repository_name}/pull/1"
    assert opened == PullRequest(external_id=external_id(github, pull), number=1, url=url)
    assert (pull.head, pull.base, pull.draft) == (BRANCH, "master", False)
    assert (pull.title, pull.body) == ("Fix it", "It is fixed.")


async def test_it_takes_the_tasks_base_and_can_be_a_draft(github, clone):
    git(clone, "push", "origin", "master:release")

    await open_pull_request(github, base="release", draft=True, result=None)

    assert [(pull.base, pull.draft, pull.body) for pull in github.pulls] == [("release", True, "")]


@pytest.mark.parametrize(
    ("name", "branch"),
    [
        ("upstream/release", "release"),
        ("refs/remotes/upstream/release", "release"),
        ("origin/release", "release"),
        ("refs/heads/release", "release"),
        ("origin/odd", "origin/odd"),
    ],
)
async def test_a_bases_name_means_the_branch_that_the_task_began_from(github, clone, name, branch):
    git(clone, "push", "origin", "master:release", "master:odd", "master:refs/heads/origin/odd")
    git(clone, "remote", "rename", "origin", "upstream")
    git(clone, "remote", "set-url", "upstream", f"{github.url}/{github.repository_name}.git")

    await open_pull_request(github, checkout=Checkout(repository_id="users", path=clone, base_branch=name))

    assert [pull.base for pull in github.pulls] == [branch]


async def test_an_issue_is_closed_by_it_however_long_the_texts(github, clone):
    (issue,) = github.add_issues(repository="owner/tracker")

    await open_pull_request(github, item_id=external_id(github, issue), title="t" * 500, result="r" * 99_000)

    assert github.pulls[0].body.startswith("Closes owner/tracker#1\n\nrrr")


@pytest.mark.parametrize("item", ["another host's", "another source's", "a pull request", "deleted"])
async def test_nothing_else_is_closed_by_it(github, clone, item):
    (issue, deleted), (pull,) = github.add_issues(2), github.add()
    github.hide(deleted)
    item_id = {
        "another host's": f"github:example.com:{issue.id}",
        "another source's": "jira:1",
        "a pull request": external_id(github, pull),
        "deleted": external_id(github, deleted),
    }[item]

    await open_pull_request(github, item_id=item_id)

    assert github.pulls[-1].body == "It is fixed."


async def test_one_is_opened_when_the_answer_is_lost_and_when_more_is_pushed(github, clone):
    github.fail(Failure.LOST_ANSWER)
    with pytest.raises(Failed, match="No answer"):
        await open_pull_request(github)

    retried = await open_pull_request(github)
    commit(clone, "more.txt")
    git(clone, "push", "origin", BRANCH)

    assert await open_pull_request(github, run_id="later") == retried
    assert len(github.pulls) == 1


@pytest.mark.parametrize("state", ["MERGED", "CLOSED"])
async def test_after_one_has_ended_another_is_opened_only_for_new_commits(github, clone, state):
    first = await open_pull_request(github)
    github.close(*github.pulls, state=state)
    assert await open_pull_request(github) == first

    commit(clone, "more.txt")
    git(clone, "push", "origin", BRANCH)

    assert (await open_pull_request(github)).number == 2


async def test_a_forks_pull_request_from_a_branch_of_the_same_name_is_not_the_tasks(github, clone):
    github.add(head=BRANCH, fork=True, outsider=True)

    assert (await open_pull_request(github)).number == 2


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"branch": "unpushed"}, "unpushed has not been pushed.*commit-and-push before"),
        ({"branch": "empty"}, "no commits that master lacks.*start the task again"),
        ({"base": "gone"}, "no branch gone.*Push it"),
        ({"draft": True}, "refused the change: Draft pull requests are not supported"),
        ({"checkout": None}, "no repository"),
        ({"place": None}, "Run an agent"),
    ],
)
async def test_what_cannot_be_opened_says_what_to_do(github, clone, fields, words):
    git(clone, "push", "origin", "master:empty")
    github.has_drafts = False

    with pytest.raises(Failed, match=words):
        await open_pull_request(github, **fields)

    assert github.pulls == []


async def test_a_repository_that_the_token_cannot_see_says_so(github):
    checkout = Checkout(repository_id="repository", url=f"{github.url}/owner/hidden")

    with pytest.raises(Failed, match=r"owner/hidden.*token cannot see it"):
        await open_pull_request(github, checkout=checkout)


@pytest.mark.parametrize("is_local", [False, True])
@pytest.mark.parametrize(
    ("address", "api"),
    [
        ("https://github.com/owner/my.app", "https://api.github.com"),
        ("https://user@GitHub.com/owner/my.app.git/", "https://api.github.com"),
        ("git@github.com:owner/my.app.git", "https://api.github.com"),
        ("ssh://git@ssh.github.com:443/owner/my.app.git", "https://api.github.com"),
        ("example@example.ghe.com:owner/my.app", "https://api.example.ghe.com"),
        ("https://example.com:8443/owner/my.app.git", "https://example.com:8443"),
        ("ssh://git@example.com:2222/owner/my.app.git", "https://example.com"),
    ],
)
async def test_the_api_follows_from_the_url_or_the_folders_origin(tmp_path, address, api, is_local):
    folder = new_repository(tmp_path / "project")
    git(folder, "remote", "add", "origin", address)
    where = {"path": folder} if is_local else {"url": address}

    assert await origin_of(Checkout(repository_id="repository", **where)) == Origin(api, "owner", "my.app")


@pytest.mark.parametrize(
    "address", [None, "/srv/owner/name", "file:///owner/name", "https://u:hush@example.com/x"]
)
async def test_an_origin_that_is_not_githubs_is_refused_without_repeating_it(tmp_path, address):
    folder = new_repository(tmp_path / "project")
    if address:
        git(folder, "remote", "add", "origin", address)

    with pytest.raises(Failed, match="not on GitHub") as failure:
        await origin_of(Checkout(repository_id="repository", path=folder))

    assert "hush" not in str(failure.value)
