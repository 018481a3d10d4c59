"""The task's branch in the user's repository, and what the user may do there meanwhile."""

import shutil

import pytest

from support.git import commit, commit_and_push, end_turn, git, in_diff, prepare
from wipline.plugins import Checkout, Failed
from wipline.plugins.local import stores
from wipline.plugins.local.executor import LocalExecutor

pytestmark = pytest.mark.slow


@pytest.fixture
async def workplace(work, local):
    workplace = await prepare(work, local)
    commit(workplace.folder, "one.txt")
    await end_turn(workplace, local)
    return workplace


def shown(local, workplace):
    return git(local.path, "rev-parse", workplace.branch)


async def test_the_branch_appears_after_each_turn_even_if_the_agent_rewrote_it(local, workplace):
    assert shown(local, workplace) == git(workplace.folder, "rev-parse", "HEAD")
    git(workplace.folder, "commit", "--amend", "-m", "Better")

    await end_turn(workplace, local)

    assert git(local.path, "log", "--format=%s", f"main..{workplace.branch}") == "Better"
    assert git(local.path, "for-each-ref", "--format=%(refname:short)").split() == ["main", workplace.branch]


async def test_work_on_a_branch_that_the_agent_made_appears_on_the_tasks(local, workplace):
    git(workplace.folder, "switch", "--create", "feature")
    made = commit(workplace.folder)

    await end_turn(workplace, local)

    assert shown(local, workplace) == made


async def test_a_branch_that_the_user_deleted_appears_again(local, workplace):
    git(local.path, "branch", "-D", workplace.branch)

    await end_turn(workplace, local)

    assert shown(local, workplace) == git(workplace.folder, "rev-parse", "HEAD")


@pytest.mark.parametrize("user_has", ["checked it out", "a worktree of it", "committed on it"])
async def test_a_branch_that_the_user_works_on_is_left_alone_and_the_task_says_how_to_get_its_work(
    local, workplace, tmp_path, user_has
):
    theirs = tmp_path / "theirs" if user_has == "a worktree of it" else local.path
    git(local.path, *(["switch"] if theirs == local.path else ["worktree", "add", theirs]), workplace.branch)
    if user_has == "committed on it":
        commit(theirs, "theirs.txt")
        git(theirs, "switch", "main")
    before = shown(local, workplace)
    commit(workplace.folder, "two.txt")

    (note,) = (await LocalExecutor().end_turn(workplace, local)).notes

    assert (shown(local, workplace), git(theirs, "status", "--porcelain")) == (before, "")
    assert f"git merge tasks/{workplace.branch}" in note
    with pytest.raises(Failed, match="was left as it is"):
        await commit_and_push(workplace, local)
    git(theirs, "switch", workplace.branch)
    git(theirs, "merge", f"tasks/{workplace.branch}")
    assert (theirs / "two.txt").exists()
    assert (await LocalExecutor().end_turn(workplace, local)).notes == ()


async def test_clean_up_does_not_bring_back_a_branch_that_the_user_merged_and_deleted(local, workplace):
    git(local.path, "merge", workplace.branch)
    git(local.path, "branch", "-d", workplace.branch)

    await LocalExecutor().clean_up(workplace, local)

    assert git(local.path, "branch", "--list", "wipline/*") == ""


async def test_clean_up_brings_back_a_deleted_branch_whose_commits_are_nowhere_else(local, workplace):
    made = shown(local, workplace)
    git(local.path, "branch", "-D", workplace.branch)

    await LocalExecutor().clean_up(workplace, local)

    assert shown(local, workplace) == made


async def test_clean_up_leaves_a_branch_on_which_only_the_user_committed(work, local):
    workplace = await prepare(work, local)
    await end_turn(workplace, local)
    git(local.path, "switch", workplace.branch)
    theirs = commit(local.path)
    git(local.path, "switch", "main")

    await LocalExecutor().clean_up(workplace, local)

    assert shown(local, workplace) == theirs


async def test_a_task_goes_on_while_the_user_has_its_branch_checked_out(work, local, workplace):
    await LocalExecutor().clean_up(workplace, local)
    git(local.path, "switch", workplace.branch)

    again = await prepare(work, Checkout(repository_id="local", path=local.path, base_branch="main"))

    assert in_diff(await end_turn(again, local)) == ["one.txt"]


async def test_garbage_collection_in_the_users_repository_breaks_no_task(work, local):
    dropped = commit(local.path, "dropped.txt")
    workplace = await prepare(work, local)
    commit(workplace.folder, "one.txt")
    await end_turn(workplace, local)
    git(local.path, "reset", "--hard", "HEAD~")
    git(local.path, "branch", "-D", workplace.branch)
    git(local.path, "reflog", "expire", "--expire=now", "--all")
    git(local.path, "gc", "--prune=now")
    assert "missing" in git(local.path, "cat-file", "--batch-check", stdin=dropped)

    commit(workplace.folder, "two.txt")

    assert in_diff(await end_turn(workplace, local)) == ["one.txt", "two.txt"]
    git(workplace.folder, "fsck")
    git(local.path, "fsck")
    shutil.rmtree(workplace.folder)
    assert ((await prepare(work, local)).folder / "dropped.txt").exists()


async def test_joining_a_stores_packs_drops_nothing(work, local, monkeypatch):
    monkeypatch.setattr(stores, "MOST_PACKS", 2)
    workplaces = []
    for number in range(4):
        git(local.path, "commit", "--amend", "-m", f"Rewritten {number}")
        workplaces.append(await prepare(work, local, task_id=f"task{number}"))

    assert len(list(work.glob(".wipline/stores/*/objects/pack/*.pack"))) <= 2
    for workplace in workplaces:
        git(workplace.folder, "fsck")


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none", "--shared", "--bare"])
async def test_a_clone_that_lacks_objects_or_a_working_tree_can_be_a_source(work, remote, tmp_path, option):
    for text in ("second\n", "third\n"):
        remote.publish("README.md", text)
    git(remote.bare, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", option, remote.bare if option == "--shared" else remote.bare.as_uri(), "clone")
    checkout = Checkout(repository_id="clone", path=tmp_path / "clone")
    remote.publish("README.md", "second\n")

    workplace = await prepare(work, checkout)
    commit(workplace.folder)

    assert (workplace.folder / "README.md").read_text() == "second\n"
    assert git(workplace.folder, "log", "--oneline")
    assert in_diff(await end_turn(workplace, checkout)) == ["file.txt"]
    await commit_and_push(workplace, checkout)
    assert remote.read(workplace.branch, "file.txt") == "text"
    await LocalExecutor().clean_up(workplace, checkout)
