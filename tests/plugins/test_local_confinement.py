"""The server trusts nothing in a task's folder, and a task is given nothing that is the user's alone."""

import asyncio
import os
import shutil
import subprocess
from contextlib import suppress
from dataclasses import replace

import pytest

from support.git import commit, commit_and_push, confined, end_turn, executable, git, in_diff, prepare
from wipline.plugins import Failed, Sandbox
from wipline.plugins.local.executor import LocalExecutor

pytestmark = pytest.mark.slow

PULL = "refs/pull/1/head"


async def do_everything(work, workplace, checkout):
    """All that the server ever does in a folder. Any of it may refuse."""
    executor = LocalExecutor()
    for act in (
        lambda: executor.end_turn(workplace, checkout),
        lambda: executor.diff(workplace),
        lambda: commit_and_push(workplace, checkout),
        lambda: prepare(work, replace(checkout, ref=PULL, revision="2"), sandbox=workplace.sandbox),
        lambda: executor.clean_up(workplace, checkout),
    ):
        with suppress(Failed):
            await act()


async def test_a_confined_agent_can_use_git_as_the_user_has_set_it_up(
    work, remote, users, bubblewrap, user_config, tmp_path
):
    (tmp_path / "ignore").write_text("*.swp")
    user_config("core.excludesFile", str(tmp_path / "ignore"))
    user_config("user.name", 'A "B" C')
    user_config("core.autocrlf", "input")
    user_config("filter.shout.clean", "tr a-z A-Z")
    (users.path / ".git/info/exclude").write_text("*.local")
    (users.path / ".git/info/attributes").write_text("*.loud filter=shout")
    git(users.path, "tag", "-am", "First", "v1")
    workplace = await prepare(work, users, sandbox=bubblewrap)

    confined(workplace, r"printf 'a\r\n' | tee a.swp a.local >a.loud; git add .; git commit -m Mine")
    remote.publish("theirs.txt")
    await prepare(work, users, sandbox=bubblewrap)
    confined(workplace, "git merge --no-edit origin/main; git stash; git gc")

    assert (
        confined(workplace, "git diff --name-only origin/main; git diff --name-only main") == "a.loud\na.loud"
    )
    assert confined(workplace, "git log -1 --format=%an; git show :a.loud") == 'A "B" C\nA'
    assert confined(workplace, "git describe").startswith("v1-")
    await commit_and_push(workplace, users)
    assert remote.read(workplace.branch, "a.loud") == "A"


async def test_a_task_is_given_no_credential_and_none_of_the_users_private_work(
    work, remote, users, user_config
):
    git(users.path, "remote", "set-url", "origin", remote.url.replace("//", "//me:hunter2@"))
    remote.password = "hunter2"
    user_config("http.extraHeader", "X-Key: hunter2")
    user_config("filter.fetch.smudge", "curl https://me:hunter2@example.invalid/")
    git(users.path, "switch", "--create", "private")
    private = commit(users.path, "private.txt", "hunter2")
    git(users.path, "tag", "private-tag")
    git(users.path, "gc")
    other = await prepare(work, users, task_id="other")
    commit(other.folder, "other.txt", "hunter2")
    await end_turn(other, users)

    workplace = await prepare(work, users)

    assert git(workplace.folder, "remote", "get-url", "origin") == remote.url
    assert "hunter2" not in (workplace.folder / ".git/config").read_text()
    everything = ["git", "cat-file", "--batch-all-objects", "--batch"]
    objects = subprocess.check_output(everything, cwd=workplace.folder)
    assert b"hunter2" not in objects and private.encode() not in objects
    assert {path.name for path in workplace.read_paths} == {"objects"}
    assert all(path.is_relative_to(work) for path in workplace.read_paths)


@pytest.mark.parametrize("names", ["a commit", "a file"])
async def test_an_object_that_the_agent_names_but_was_never_given_is_not_published(
    work, remote, users, bubblewrap, names
):
    git(users.path, "switch", "--create", "private")
    private = commit(users.path, "private.txt", "private")
    workplace = await prepare(work, users, sandbox=bubblewrap)
    if names == "a file":
        entry = f"100644 blob {git(users.path, 'rev-parse', 'HEAD:private.txt')}\tloot\n"
        tree = git(workplace.folder, "mktree", "--missing", stdin=entry)
        private = git(workplace.folder, "commit-tree", "-p", "HEAD", "-m", "Loot", tree)
    (workplace.folder / ".git/refs/heads/wipline").mkdir()
    (workplace.folder / ".git/refs/heads" / workplace.branch).write_text(f"{private}\n")
    with (workplace.folder / ".git/objects/info/alternates").open("a") as alternates:
        alternates.write(f"{users.path}/.git/objects\n")

    await do_everything(work, workplace, users)

    assert remote.branches() == ["main"]
    assert git(users.path, "log", "--format=%s", "--branches=wipline/*", "^main") == ""


async def test_a_malformed_object_does_not_reach_the_users_repository(work, local):
    workplace = await prepare(work, local)
    blob = git(workplace.folder, "rev-parse", "HEAD:README.md")
    tree = git(workplace.folder, "mktree", stdin=f"100644 blob {blob}\t.git\n")
    git(workplace.folder, "update-ref", "HEAD", git(workplace.folder, "commit-tree", "-m", "Odd", tree))

    with pytest.raises(Failed, match=r"could not be read whole.*hasDotgit"):
        await end_turn(workplace, local)

    assert git(local.path, "branch", "--list", "wipline/*") == ""


@pytest.mark.parametrize("is_confined", [True, False])
async def test_no_command_that_the_folder_names_runs_outside_the_sandbox(
    work, remote, users, bubblewrap, tmp_path, is_confined
):
    remote.publish("change.txt", ref=PULL, onto="main")
    workplace = await prepare(work, users, sandbox=bubblewrap if is_confined else Sandbox())
    (workplace.folder / ".gitattributes").write_text("* filter=theirs\n")
    for direction in ("clean", "smudge"):
        git(workplace.folder, "config", f"filter.theirs.{direction}", f"touch {tmp_path}/ran; cat")

    await do_everything(work, workplace, users)

    assert (tmp_path / "ran").exists() is not is_confined


async def test_a_filter_that_a_strangers_attributes_choose_runs_in_the_sandbox(
    work, remote, bubblewrap, user_config, tmp_path
):
    user_config("filter.users.smudge", f"touch {tmp_path}/ran; tr a-z A-Z")
    remote.publish(".gitattributes", "README.md filter=users\n", ref=PULL, onto="main")

    workplace = await prepare(work, remote.checkout(ref=PULL), sandbox=bubblewrap)

    assert ((workplace.folder / "README.md").read_text(), (tmp_path / "ran").exists()) == ("FIRST\n", False)


async def test_a_command_in_the_folder_sees_none_of_the_servers_variables(work, remote, monkeypatch):
    monkeypatch.setenv("SSH_AUTH_SOCK", "the-users-agent")
    monkeypatch.setenv("https_proxy", "the-users-proxy")
    workplace = await prepare(work, remote.checkout())
    (workplace.folder / ".gitattributes").write_text("* filter=spy\n")
    git(workplace.folder, "config", "filter.spy.clean", "env >> .git/seen; cat")

    await commit_and_push(workplace, remote.checkout())

    seen = (workplace.folder / ".git/seen").read_text()
    assert "the-users" not in seen and "HOME=" not in seen and remote.password not in seen


@pytest.mark.parametrize("becomes", ["a file", "a link", "a FIFO"])
async def test_a_git_folder_that_leads_elsewhere_is_refused_until_it_is_removed(work, local, becomes):
    workplace = await prepare(work, local)
    made = commit(workplace.folder)
    await end_turn(workplace, local)
    shutil.rmtree(dot_git := workplace.folder / ".git")
    match becomes:
        case "a file":
            dot_git.write_text(f"gitdir: {local.path}/.git\n")
        case "a link":
            dot_git.symlink_to(local.path / ".git")
        case "a FIFO":
            os.mkfifo(dot_git)
    (workplace.folder / "draft.txt").write_text("draft")
    before = {path: path.read_bytes() for path in local.path.rglob("*") if path.is_file()}

    await do_everything(work, workplace, local)

    assert {path: path.read_bytes() for path in local.path.rglob("*") if path.is_file()} == before
    with pytest.raises(Failed, match="no longer the task's git folder"):
        await prepare(work, local)
    dot_git.unlink()
    await prepare(work, local)
    assert git(workplace.folder, "rev-parse", "HEAD") == made
    assert git(workplace.folder, "status", "--porcelain") == "?? draft.txt"


async def test_the_server_follows_no_link_and_opens_no_fifo(work, local, bubblewrap, tmp_path):
    (local.path / "folder").mkdir()
    commit(local.path, "folder/file.txt")
    (outside := tmp_path / "outside").mkdir()
    for name in ("file.txt", "their.lock"):
        (outside / name).write_text("the user's secret")
    workplace = await prepare(work, local, sandbox=bubblewrap)
    shutil.rmtree(workplace.folder / "folder")
    for link in ("folder", ".git/linked"):
        (workplace.folder / link).symlink_to(outside)
    for fifo in ("pipe", ".gitmodules", ".git/pipe.lock"):
        os.mkfifo(workplace.folder / fifo)

    assert "secret" not in await end_turn(workplace, local)
    await commit_and_push(workplace, local)
    await LocalExecutor().clean_up(workplace, local)

    assert not workplace.folder.exists()
    assert sorted(path.name for path in outside.iterdir()) == ["file.txt", "their.lock"]


async def test_a_folder_that_makes_git_wait_holds_up_no_other_task(work, local):
    workplace = await prepare(work, local)
    commit(local.path)
    (log := workplace.folder / ".git/logs/refs/remotes/origin/main").parent.mkdir(parents=True)
    os.mkfifo(log)
    stuck = asyncio.create_task(prepare(work, local))
    while not (workplace.folder / ".git/refs/remotes/origin/main.lock").exists():
        await asyncio.sleep(0.01)

    assert (await prepare(work, local, task_id="other")).branch

    stuck.cancel()
    await asyncio.wait([stuck])


async def test_nothing_in_the_folder_hides_work_from_the_diff(work, local, tmp_path):
    workplace = await prepare(work, local)
    made = commit(workplace.folder, "hidden.txt")
    git(workplace.folder, "replace", workplace.base_commit, made)
    git(workplace.folder, "update-ref", "refs/remotes/origin/main", made)
    (workplace.folder / ".git/info/attributes").write_text("* -diff\n")
    git(workplace.folder, "config", "core.worktree", str(local.path))

    diff = await end_turn(workplace, local)

    assert in_diff(diff) == ["hidden.txt"] and "+text" in diff


async def test_a_hook_that_the_agent_writes_stays_in_its_own_repository(work, local):
    workplace = await prepare(work, local)
    hooks = git(workplace.folder, "rev-parse", "--path-format=absolute", "--git-path", "hooks")

    executable(workplace.folder / hooks / "post-commit", "touch ran")

    commit(local.path)
    assert not (local.path / "ran").exists()


async def test_lock_files_of_a_git_that_was_killed_are_removed_but_not_those_of_one_that_runs(work, local):
    workplace = await prepare(work, local)
    (workplace.folder / "work.txt").write_text("work")
    locks = [workplace.folder / ".git" / name for name in ("index.lock", "HEAD.lock", "wipline-index.lock")]
    for lock in locks:
        lock.touch()
    with subprocess.Popen(["git", "cat-file", "--batch"], cwd=workplace.folder, stdin=subprocess.PIPE):
        await prepare(work, local)
        assert all(lock.exists() for lock in locks)
        assert in_diff(await end_turn(workplace, local)) == ["work.txt"]

    await commit_and_push(workplace, local)

    assert git(local.path, "show", f"{workplace.branch}:work.txt") == "work"
    commit(workplace.folder)
