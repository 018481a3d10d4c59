import os
import random

import pytest

from support.git import TASK_ID, commit, commit_and_push, git, prepare
from wipline.plugins import Checkout, Failed

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def no_identity(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name in ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
async def workplace(work, remote):
    workplace = await prepare(work, remote.checkout())
    (workplace.folder / "work.txt").write_text("work")
    return workplace


def log(remote, workplace, fields="%s"):
    return git(remote.bare, "log", f"--format={fields}", f"main..{workplace.branch}").splitlines()


async def test_everything_is_committed_and_pushed_once_however_often_it_runs(remote, workplace):
    (workplace.folder / "README.md").unlink()
    (workplace.folder / "large").write_bytes(random.randbytes(2_000_000))

    for _ in range(2):
        await commit_and_push(workplace, remote.checkout())

    assert log(remote, workplace, "%an: %s") == ["Wipline: Fix it"]
    assert git(remote.bare, "ls-tree", "--name-only", workplace.branch).split() == ["large", "work.txt"]


async def test_a_local_repository_commits_as_its_user_and_pushes_to_its_origin(work, remote):
    git(remote.author, "config", "user.name", "configured")
    git(remote.author, "config", "commit.gpgSign", "true")
    checkout = Checkout(repository_id="local", path=remote.author)
    workplace = await prepare(work, checkout)
    (workplace.folder / "work.txt").write_text("work")

    await commit_and_push(workplace, checkout)

    assert log(remote, workplace, "%an") == ["configured"]


@pytest.mark.parametrize(
    ("title", "subject"),
    [("--amend $(false)", "--amend $(false)"), ("#1 two\nlines\0", "#1 two lines"), (" ", f"Task {TASK_ID}")],
)
async def test_any_title_is_only_a_message(remote, workplace, title, subject):
    await commit_and_push(workplace, remote.checkout(), title)

    assert log(remote, workplace) == [subject]


async def test_a_push_never_overwrites_other_commits(remote, workplace):
    theirs = remote.publish(ref=f"refs/heads/{workplace.branch}", onto="main")

    with pytest.raises(Failed, match="has other commits"):
        await commit_and_push(workplace, remote.checkout())

    assert log(remote, workplace, "%H") == [theirs]


async def test_a_push_that_failed_is_made_by_the_next_try(remote, workplace):
    with pytest.raises(Failed, match="Could not push"):
        await commit_and_push(workplace, remote.checkout(secret="expired"))

    await commit_and_push(workplace, remote.checkout())

    assert remote.read(workplace.branch, "work.txt") == "work"


async def test_work_on_a_branch_that_the_agent_made_is_pushed_on_the_tasks(remote, workplace):
    git(workplace.folder, "switch", "--create", "feature")
    commit(workplace.folder)

    await commit_and_push(workplace, remote.checkout())

    assert log(remote, workplace) == ["Fix it", "Write file.txt"]


async def test_the_tasks_branch_never_loses_commits_to_another(remote, workplace):
    made = commit(workplace.folder)
    git(workplace.folder, "switch", "--create", "feature", workplace.base_commit)

    with pytest.raises(Failed, match="has left its branch"):
        await commit_and_push(workplace, remote.checkout())

    assert git(workplace.folder, "rev-parse", workplace.branch) == made


async def test_conflict_markers_are_not_committed(remote, workplace):
    remote.publish("work.txt", "theirs")
    commit(workplace.folder, "work.txt", "ours")
    with pytest.raises(AssertionError):
        git(workplace.folder, "pull", "--no-rebase", remote.bare, "main")

    with pytest.raises(Failed, match="merge or a rebase is unfinished"):
        await commit_and_push(workplace, remote.checkout())


async def test_a_task_with_no_repository_or_no_folder_fails_and_says_which(work, remote):
    scratch = await prepare(work)

    with pytest.raises(Failed, match="no repository"):
        await commit_and_push(scratch, None)
    for workplace in (None, scratch):
        with pytest.raises(Failed, match="no folder"):
            await commit_and_push(workplace, remote.checkout())
