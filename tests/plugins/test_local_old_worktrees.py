"""Worktrees that release 0.1 made carry on with all their work."""

import json
import shutil
from contextlib import suppress
from dataclasses import replace

import pytest

from support.git import (
    TASK_ID,
    commit,
    commit_and_push,
    end_turn,
    fresh_clone,
    git,
    in_diff,
    new_repository,
    prepare,
    sh,
)
from wipline.plugins import Failed, Workplace
from wipline.plugins.local import old_worktrees
from wipline.plugins.local.executor import LocalExecutor
from wipline.plugins.local.files import Files
from wipline.plugins.local.folders import TaskFolder

pytestmark = pytest.mark.slow

BRANCH = "wipline/fix-it-0123456789ab"
WORK = ["README.md", "committed.txt", "staged.txt", "untracked.txt"]


def old_worktree(work, checkout, remote):
    """Lays a worktree out as release 0.1 did, with its record and, for a url, its clone."""
    git_dir = checkout.path / ".git" if checkout.path else work / ".wipline/repositories/project.git"
    if not checkout.path:
        git_dir.mkdir(parents=True)
        git(git_dir, "init", "--bare", "--template=")
        git(git_dir, "remote", "add", "origin", remote.url)
        git(git_dir, "fetch", remote.bare, "refs/heads/*:refs/remotes/origin/*")
    base, folder = git(git_dir, "rev-parse", "origin/main"), work / TASK_ID
    git(git_dir, "branch", "--no-track", BRANCH, base)
    git(git_dir, "worktree", "add", folder, BRANCH)
    git(folder, "update-ref", "refs/worktree/wipline/start", base)
    worktree = {"repository_id": checkout.repository_id, "git_dir": str(git_dir), "branch": BRANCH}
    record = {"is_set_up": True, "worktree": worktree | {"base_commit": base, "followed": None}}
    (work / ".wipline/places").mkdir(parents=True)
    (work / f".wipline/places/{TASK_ID}.json").write_text(json.dumps(record))
    return Workplace(folder=folder, command=["agent"], branch=BRANCH, base_commit=base), git_dir


def do_work(folder, git_dir):
    (git_dir / "info").mkdir(exist_ok=True)
    (git_dir / "info/exclude").write_text("ignored.txt\n")
    commit(folder, "committed.txt")
    for text in ("first stash", "second stash"):
        (folder / "stashed.txt").write_text(text)
        git(folder, "stash", "--include-untracked")
    for name in ("README.md", "staged.txt", "untracked.txt", "ignored.txt"):
        (folder / name).write_text(name)
    git(folder, "add", "staged.txt")
    (folder / "staged.txt").write_text("changed again")


def state_of(folder):
    asked = [
        ("status", "--porcelain=2", "--branch", "--ignored"),
        ("diff",),
        ("diff", "--cached"),
        ("log", "--format=%H"),
        ("reflog", "--format=%H %gs"),
        ("stash", "list", "--format=%H %gs"),
    ]
    return [git(folder, *question) for question in asked]


def prune(git_dir):
    """Drops all of the task's objects from where they were."""
    git(git_dir, "branch", "-D", BRANCH)
    git(git_dir, "update-ref", "-d", "refs/stash")
    git(git_dir, "reflog", "expire", "--expire=now", "--all")
    git(git_dir, "gc", "--prune=now")


@pytest.fixture(params=["path", "url"])
def checkout(request, remote, users):
    return users if request.param == "path" else remote.checkout()


@pytest.mark.parametrize("first", ["launch", "diff", "clean-up"])
async def test_a_worktree_keeps_all_its_work_whatever_comes_first(work, remote, checkout, bubblewrap, first):
    place, git_dir = old_worktree(work, checkout, remote)
    do_work(place.folder, git_dir)
    before, place = state_of(place.folder), replace(place, sandbox=bubblewrap)

    if first == "launch":
        await prepare(work, checkout, sandbox=bubblewrap, setup_script="false")
    elif first == "diff":
        assert in_diff(await LocalExecutor().diff(place)) == WORK
    else:
        with pytest.raises(Failed, match="is kept"):
            await LocalExecutor().clean_up(place, None)

    prune(git_dir)
    assert (place.folder / ".git").is_dir() and state_of(place.folder) == before
    git(place.folder, "fsck")
    assert git(place.folder, "diff", "--name-only", "origin/main", "HEAD") == "committed.txt"
    assert TASK_ID not in git(git_dir, "worktree", "list")


async def test_a_worktree_is_pushed_and_cleaned_up_with_no_launch_between(work, remote, checkout):
    place, git_dir = old_worktree(work, checkout, remote)
    do_work(place.folder, git_dir)

    await commit_and_push(place, checkout)

    assert git(remote.bare, "diff", "--name-only", "main", BRANCH).split() == WORK
    with pytest.raises(Failed, match="stashed"):
        await LocalExecutor().clean_up(place, checkout)
    git(place.folder, "stash", "clear")
    await LocalExecutor().clean_up(place, checkout)


@pytest.mark.parametrize("operation", ["merge", "rebase"])
async def test_a_stopped_merge_or_rebase_can_be_finished(work, remote, checkout, operation):
    place, git_dir = old_worktree(work, checkout, remote)
    folder = place.folder
    git(folder, "switch", "--create", "side")
    commit(folder, "clash.txt", "theirs")
    git(folder, "switch", BRANCH)
    commit(folder, "clash.txt", "ours")
    commit(folder, "later.txt")
    (folder / "README.md").write_text("put aside")
    with pytest.raises(AssertionError):
        git(folder, operation, "--autostash", "side")

    await prepare(work, checkout)

    prune(git_dir)
    (folder / "clash.txt").write_text("both")
    git(folder, "add", "clash.txt")
    git(folder, "-c", "core.editor=true", operation, "--continue")
    assert git(folder, "branch", "--show-current") == BRANCH
    assert in_diff(await end_turn(place, checkout)) == ["README.md", "clash.txt", "later.txt"]


async def test_large_files_that_were_committed_and_never_pushed_are_pushed(work, remote, checkout, lfs):
    place, _ = old_worktree(work, checkout, remote)
    sh(
        place.folder,
        "git lfs install --local; git lfs track '*.bin'; echo one >a.bin; git add .; git commit -m A",
    )
    sh(place.folder, "echo two >a.bin; git commit -am B")

    await commit_and_push(place, checkout)

    assert fresh_clone(remote.bare, git(remote.bare, "rev-parse", f"{BRANCH}~"))["a.bin"] == b"one\n"


async def test_the_users_own_stash_stays_the_users(work, remote, users):
    place, _ = old_worktree(work, users, remote)
    (users.path / "README.md").write_text("private")
    git(users.path, "stash")

    await prepare(work, users)

    assert git(place.folder, "stash", "list") == "" != git(users.path, "stash", "list")


@pytest.mark.parametrize("dot_git", ["points elsewhere", "is a link", "is gone"])
async def test_its_git_file_is_not_believed(work, remote, users, tmp_path, dot_git):
    place, git_dir = old_worktree(work, users, remote)
    do_work(place.folder, git_dir)
    before, elsewhere = state_of(place.folder), new_repository(tmp_path / "elsewhere")
    (place.folder / ".git").unlink()
    if dot_git == "points elsewhere":
        (place.folder / ".git").write_text(f"gitdir: {elsewhere}/.git\n")
    elif dot_git == "is a link":
        (place.folder / ".git").symlink_to(elsewhere / ".git")

    await prepare(work, users)

    assert state_of(place.folder) == before
    assert git(elsewhere, "log", "--format=%s") == "Write README.md"


async def test_what_old_agents_wrote_into_the_clone_runs_nothing_and_gets_no_secret(work, remote, tmp_path):
    place, clone = old_worktree(work, remote.checkout(), remote)
    do_work(place.folder, clone)
    (clone / "info/attributes").write_text("* filter=theirs\n")
    for key in ("filter.theirs.clean", "core.alternateRefsCommand", "core.sshCommand"):
        git(clone, "config", key, f"touch {tmp_path}/ran; cat")

    await commit_and_push(place, remote.checkout())

    assert BRANCH in remote.branches() and not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("owner", "step"),
    [
        (old_worktrees, "_copy_objects"),
        (TaskFolder, "write"),
        (Files, "move_in"),
        (old_worktrees, "_move_in"),
    ],
)
@pytest.mark.parametrize("when", ["before", "after"])
async def test_a_crash_in_the_middle_loses_nothing(work, remote, users, monkeypatch, owner, step, when):
    place, git_dir = old_worktree(work, users, remote)
    do_work(place.folder, git_dir)
    before, real = state_of(place.folder), getattr(owner, step)

    def crash(*arguments):
        if when == "after":
            real(*arguments)
        raise InterruptedError

    async def crash_later(*arguments):
        if when == "after":
            await real(*arguments)
        raise InterruptedError

    with monkeypatch.context() as patch, suppress(Failed):
        patch.setattr(owner, step, crash_later if owner is old_worktrees else crash)
        await prepare(work, users)
        pytest.fail("It did not crash.")

    await prepare(work, users)
    prune(git_dir)
    assert state_of(place.folder) == before


async def test_a_worktree_that_was_deleted_comes_back_with_its_commits(work, remote, checkout):
    place, _ = old_worktree(work, checkout, remote)
    made = commit(place.folder)
    shutil.rmtree(place.folder)

    assert git((await prepare(work, checkout)).folder, "rev-parse", "HEAD") == made


async def test_a_worktree_that_git_has_forgotten_keeps_its_files(work, remote, users):
    place, git_dir = old_worktree(work, users, remote)
    do_work(place.folder, git_dir)
    shutil.rmtree(git_dir / "worktrees")

    assert in_diff(await end_turn(place, users)) == WORK


async def test_a_worktree_that_was_never_finished_is_made_again(work, remote, users):
    place, _ = old_worktree(work, users, remote)
    record = (folder := TaskFolder(place.folder)).read()
    record.worktree.base_commit = None
    folder.write(record)
    (place.folder / "README.md").write_text("fir")

    assert ((await prepare(work, users)).folder / "README.md").read_text() == "first\n"


async def test_a_submodule_that_the_agent_checked_out_keeps_its_commits(work, remote, users, tmp_path):
    place, _ = old_worktree(work, users, remote)
    library = new_repository(tmp_path / "library")
    git(place.folder, "-c", "protocol.file.allow=always", "submodule", "add", library, "vendor/logs")
    made = commit(place.folder / "vendor/logs")

    await prepare(work, users)

    assert git(place.folder / "vendor/logs", "rev-parse", "HEAD") == made
    assert git(place.folder / "vendor/logs", "status", "--porcelain") == ""
