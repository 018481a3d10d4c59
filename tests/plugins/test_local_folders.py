import asyncio
import shlex
import shutil
import stat
import sys
from dataclasses import replace

import pytest

from support.git import (
    TASK_ID,
    commit,
    commit_and_push,
    end_turn,
    executable,
    git,
    prepare,
)
from wipline.plugins import Checkout, Failed
from wipline.plugins.local.executor import LocalExecutor
from wipline.plugins.local.folders import TaskFolder

pytestmark = pytest.mark.slow

PULL = "refs/pull/1/head"
diff = LocalExecutor().diff
clean_up = LocalExecutor().clean_up


@pytest.fixture
def review(remote):
    remote.publish("change.txt", "one\n", ref=PULL, onto="main")
    return remote.checkout(ref=PULL, revision="1")


def head(workplace):
    return git(workplace.folder, "rev-parse", "HEAD")


def files(workplace):
    return {path.name: path.read_text() for path in workplace.folder.glob("*.txt")}


async def test_a_task_with_no_repository_keeps_a_private_scratch_folder(work):
    workplace = await prepare(work)
    (workplace.folder / "notes.txt").write_text("kept")

    assert await prepare(work) == workplace
    assert (workplace.folder, workplace.command, workplace.branch) == (work / TASK_ID, ["agent"], None)
    assert stat.S_IMODE(workplace.folder.stat().st_mode) == 0o700
    assert files(workplace) == {"notes.txt": "kept"}
    assert await diff(workplace) is None


async def test_a_scratch_folder_is_removed_only_when_it_is_empty(work):
    workplace = await prepare(work)
    (workplace.folder / "notes.txt").write_text("kept")
    with pytest.raises(Failed, match=f"{workplace.folder} is kept"):
        await clean_up(workplace, None)

    (workplace.folder / "notes.txt").unlink()
    await clean_up(workplace, None)
    await clean_up(workplace, None)

    assert not workplace.folder.exists()


async def test_a_repository_replaces_a_scratch_folder_only_when_it_is_empty(work, local):
    notes = (await prepare(work)).folder / "notes.txt"
    notes.write_text("kept")
    with pytest.raises(Failed, match="Move them"):
        await prepare(work, local)

    notes.unlink()

    assert (await prepare(work, local)).branch


async def test_an_id_cannot_lead_out_of_the_work_folder(work):
    with pytest.raises(Failed, match="cannot name a folder"):
        await prepare(work, task_id="../elsewhere")


@pytest.mark.parametrize(
    ("title", "slug"),
    [
        ("Fix the café's log-in", "fix-the-cafe-s-log-in"),
        ("--force $(touch x); ../a.lock\0\n@{", "force-touch-x-a-lock"),
        ("修复", "task"),
        ("long " * 100, "-".join(["long"] * 8)),
    ],
)
async def test_any_title_gives_a_readable_branch(work, local, title, slug):
    workplace = await prepare(work, local, title=title)

    assert (
        workplace.branch
        == git(workplace.folder, "branch", "--show-current")
        == f"wipline/{slug}-0123456789ab"
    )


async def test_each_task_starts_from_the_base_as_it_is_then(work, remote):
    first = await prepare(work, remote.checkout())
    newer = remote.publish()
    second = await prepare(work, remote.checkout(), task_id="second")

    assert head(first) == first.base_commit != newer
    assert head(second) == second.base_commit == newer


async def test_a_second_start_finds_the_work_though_the_title_changed_and_the_remote_is_down(work, remote):
    workplace = await prepare(work, remote.checkout())
    made = commit(workplace.folder)
    (workplace.folder / "draft.txt").write_text("draft")
    shutil.rmtree(remote.bare)

    assert replace(await prepare(work, remote.checkout(), title="Another title"), notes=()) == workplace
    assert (head(workplace), files(workplace)["draft.txt"]) == (made, "draft")


async def test_a_local_repository_starts_from_its_origin_and_is_left_as_it_was(work, remote):
    newer = remote.publish()
    mine = remote.author
    git(mine, "switch", "--create", "mine", "main")
    commit(mine, "own.txt")
    (mine / "staged.txt").write_text("staged")
    git(mine, "add", ".")
    (mine / "README.md").write_text("edited")

    def state():
        return git(mine, "status", "--porcelain=2", "--branch"), git(mine, "rev-parse", "main")

    before, checkout = state(), Checkout(repository_id="local", path=mine)

    assert head(await prepare(work, checkout)) == newer
    assert state() == before


@pytest.mark.parametrize("field", ["base_branch", "ref"])
@pytest.mark.parametrize(
    "name", ["missing", "--upload-pack=false", "--all", "*", "main:other", "main~0", "a\0"]
)
async def test_a_base_or_a_ref_that_is_missing_or_malformed_is_refused(work, remote, field, name):
    with pytest.raises(Failed, match=r"has no branch|still exists|not a name that git allows"):
        await prepare(work, remote.checkout(**{field: name}))

    assert not (work / TASK_ID).exists()


async def test_a_branch_that_looks_like_an_option_is_only_a_branch(work, remote):
    base = remote.publish(ref="refs/heads/--all;$(false)", onto="main")

    assert head(await prepare(work, remote.checkout(base_branch="--all;$(false)"))) == base


async def test_a_path_that_is_no_usable_repository_says_why(work, local, tmp_path):
    (local.path / "inside").mkdir()
    git(tmp_path, "init", "empty")
    reasons = {
        "missing": "no folder",
        "local/inside": "the repository around it tracks no file there",
        "empty": "no default branch",
    }

    for path, reason in reasons.items():
        with pytest.raises(Failed, match=reason):
            await prepare(work, replace(local, path=tmp_path / path))


async def test_a_folder_of_another_repository_is_not_taken_over(work, local, remote):
    await prepare(work, local)

    with pytest.raises(Failed, match="earlier repository"):
        await prepare(work, remote.checkout())


async def test_a_folder_that_was_deleted_by_hand_comes_back_as_the_last_turn_left_it(work, local):
    workplace = await prepare(work, local)
    made = commit(workplace.folder)
    (workplace.folder / "draft.txt").write_text("draft")
    before = await end_turn(workplace, local)
    shutil.rmtree(workplace.folder)

    assert await diff(workplace) is None
    again = await prepare(work, local, title="Another title")

    assert (again.branch, head(again), await diff(again)) == (workplace.branch, made, before)
    assert "had been deleted" in again.notes[0]


async def test_a_folder_whose_checkout_was_cancelled_is_made_again(work, local, tmp_path):
    commit(local.path, ".gitattributes", "README.md filter=slow\n")
    reached = asyncio.Event()
    async with await asyncio.start_server(
        lambda _, peer: (peer.close(), reached.set()), "127.0.0.1"
    ) as server:
        connect = f"import socket; socket.create_connection({server.sockets[0].getsockname()})"
        git(
            local.path,
            "config",
            "filter.slow.smudge",
            f"{shlex.join([sys.executable, '-c', connect])}; tail -f /dev/null",
        )
        first = asyncio.create_task(prepare(work, local))
        await reached.wait()
    first.cancel()
    await asyncio.wait([first])
    # As a kill would leave it, with no time for git to tidy up.
    (draft := TaskFolder(work / TASK_ID).own_files / "folder").mkdir(parents=True)
    (draft / "README.md").write_text("fir")
    git(local.path, "config", "--unset", "filter.slow.smudge")

    workplace = await prepare(work, local)

    assert (workplace.folder / "README.md").read_text() == "first\n"
    assert git(workplace.folder, "status", "--porcelain") == ""


async def test_the_repositorys_hooks_and_monitor_never_run(work, remote, tmp_path):
    checkout, ran = Checkout(repository_id="local", path=remote.author), tmp_path / "ran"
    for name in (
        "post-checkout",
        "pre-commit",
        "post-commit",
        "pre-push",
        "reference-transaction",
        "monitor",
    ):
        hook = executable(remote.author / ".git/hooks" / name, f"echo $0 >> {ran}")
    git(remote.author, "config", "core.fsmonitor", hook)

    workplace = await prepare(work, checkout)
    (workplace.folder / "new.txt").write_text("new")
    await diff(workplace)
    await commit_and_push(workplace, checkout)
    await clean_up(workplace, checkout)

    assert not ran.exists()
    commit(remote.author)
    assert "pre-commit" in ran.read_text()


async def test_a_review_starts_at_the_pull_requests_head_and_its_diff_is_the_change(work, remote, review):
    fork_point = git(remote.bare, "rev-parse", "main")
    remote.publish("later.txt")

    workplace = await prepare(work, review)

    assert (files(workplace), workplace.base_commit) == ({"change.txt": "one\n"}, fork_point)
    assert "+one" in await diff(workplace)
    assert "later.txt" not in await diff(workplace)


@pytest.mark.parametrize("is_forced", [False, True])
@pytest.mark.parametrize("is_committed", [False, True])
async def test_a_new_revision_brings_the_new_head_and_keeps_local_work(
    work, remote, review, is_forced, is_committed
):
    workplace = await prepare(work, review)
    (workplace.folder / "notes.txt").write_text("mine")
    if is_committed:
        commit(workplace.folder, "notes.txt", "mine")
    base = remote.publish("base.md")
    remote.publish("second.txt", "two", ref=PULL, onto="main" if is_forced else None)
    assert "second.txt" not in files(await prepare(work, review))

    moved = await prepare(work, replace(review, revision="2"))

    earlier = {} if is_forced else {"change.txt": "one\n"}
    assert files(moved) == earlier | {"second.txt": "two", "notes.txt": "mine"}
    assert moved.base_commit == (base if is_forced else workplace.base_commit)
    assert git(moved.folder, "branch", "--show-current") == workplace.branch


@pytest.mark.parametrize("is_forced", [False, True])
@pytest.mark.parametrize("is_committed", [False, True])
async def test_local_work_that_conflicts_with_a_new_head_is_left_as_it_is(
    work, remote, review, is_forced, is_committed
):
    workplace = await prepare(work, review)
    started_at = head(workplace)
    (workplace.folder / "change.txt").write_text("mine")
    if is_committed:
        commit(workplace.folder, "change.txt", "mine")
    before = git(workplace.folder, "status", "--porcelain=2", "--branch")
    remote.publish("change.txt", "two", ref=PULL, onto="main" if is_forced else None)

    with pytest.raises(Failed, match="is in the way"):
        await prepare(work, replace(review, revision="2"))

    assert files(workplace) == {"change.txt": "mine"}
    assert git(workplace.folder, "status", "--porcelain=2", "--branch") == before
    git(workplace.folder, "reset", "--hard", started_at)
    assert files(await prepare(work, replace(review, revision="2"))) == {"change.txt": "two"}


async def test_a_finished_review_leaves_no_branch_and_comes_back_at_the_new_head(work, remote, review):
    checkout = replace(review, path=remote.author, url=None, secret=None)
    workplace = await prepare(work, checkout)

    await clean_up(workplace, checkout)

    assert "wipline" not in git(remote.author, "for-each-ref")
    newer = remote.publish(ref=PULL, onto="main")
    assert head(await prepare(work, replace(checkout, revision="2"))) == newer


async def test_the_diff_has_every_kind_of_change_and_leaves_the_index_alone(work, local):
    git(local.path, "config", "diff.external", "false")
    git(local.path, "config", "color.ui", "always")
    workplace = await prepare(work, local)
    assert await diff(workplace) == ""
    commit(workplace.folder, ".gitignore", "ignored.txt\n")
    for name in ("staged", "untracked", "ignored"):
        (workplace.folder / f"{name}.txt").write_text(f"{name} line\n")
    git(workplace.folder, "add", "staged.txt")
    (workplace.folder / "README.md").write_bytes(b"unstaged \xff\n")
    git(workplace.folder, "init", "nested")
    index = workplace.folder / ".git/index"
    before = index.read_bytes()

    added = {line for line in (await diff(workplace)).splitlines() if line[:1] == "+" and line[:3] != "+++"}

    assert added == {"+ignored.txt", "+staged line", "+untracked line", "+unstaged \ufffd"}
    assert index.read_bytes() == before


async def test_a_huge_file_is_cut_with_a_count_and_hides_no_later_one(work, local):
    workplace = await prepare(work, local)
    (workplace.folder / "huge.txt").write_text(f"{'x' * 998}\n" * 5_000)
    (workplace.folder / "later.txt").write_text("later\n")

    shown = await diff(workplace)

    assert len(shown) == pytest.approx(4_000_000, abs=1_000)
    assert "x\n\\ Cut here: 1001 added and 0 removed lines are left out.\ndiff --git" in shown
    assert shown.endswith("+later\n")


@pytest.mark.parametrize("work_is", ["untracked", "edited", "staged", "unpushed", "detached", "left behind"])
async def test_clean_up_keeps_work_that_is_nowhere_else(work, remote, work_is):
    workplace = await prepare(work, remote.checkout())
    git(workplace.folder, "config", "status.showUntrackedFiles", "no")
    (workplace.folder / ("README.md" if work_is == "edited" else "file.txt")).write_text("work")
    if work_is == "staged":
        git(workplace.folder, "add", ".")
    if work_is == "detached":
        git(workplace.folder, "switch", "--detach")
    if is_committed := work_is in ("unpushed", "detached", "left behind"):
        commit(workplace.folder)
    if work_is == "left behind":
        git(workplace.folder, "switch", "--detach", workplace.base_commit)

    with pytest.raises(
        Failed, match=f"{workplace.folder} is kept.*{'not pushed' if is_committed else 'uncommitted'}"
    ):
        await clean_up(workplace, remote.checkout())

    assert workplace.folder.exists()


@pytest.mark.parametrize("host", ["work", "another host"])
async def test_after_clean_up_a_task_comes_back_with_what_was_pushed(work, remote, tmp_path, host):
    workplace = await prepare(work, remote.checkout())
    (workplace.folder / ".gitignore").write_text("ignored\n")
    (workplace.folder / "ignored").write_text("built")
    (workplace.folder / "work.txt").write_text("work")
    await commit_and_push(workplace, remote.checkout())
    await clean_up(workplace, remote.checkout())
    assert not workplace.folder.exists()
    remote.publish("later.txt")
    remote.publish("added.txt", "added", ref=f"refs/heads/{workplace.branch}")

    again = await prepare(tmp_path / host, remote.checkout(), title="Another title")

    assert (again.branch, again.base_commit) == (workplace.branch, workplace.base_commit)
    assert files(again) == {"work.txt": "work", "added.txt": "added"}


async def test_pushed_work_is_cleaned_up_after_its_remote_branch_is_deleted(work, remote):
    checkout = Checkout(repository_id="local", path=remote.author)
    workplace = await prepare(work, checkout)
    commit(workplace.folder)
    await commit_and_push(workplace, checkout)
    git(remote.author, "push", "origin", "--delete", workplace.branch)

    await clean_up(workplace, None)

    assert not workplace.folder.exists()


async def test_with_no_origin_the_branch_keeps_the_work(work, local):
    workplace = await prepare(work, local)
    (workplace.folder / "work.txt").write_text("work")
    await commit_and_push(workplace, local)

    await clean_up(workplace, local)

    assert not workplace.folder.exists()
    assert git(local.path, "show", f"{workplace.branch}:work.txt") == "work"
    assert files(await prepare(work, local)) == {"work.txt": "work"}


@pytest.mark.parametrize("source", ["local", "remote"])
async def test_cleaning_up_a_folder_that_was_deleted_keeps_its_commits(work, local, remote, source):
    checkout = local if source == "local" else remote.checkout()
    workplace = await prepare(work, checkout)
    made = commit(workplace.folder)
    await end_turn(workplace, checkout)
    shutil.rmtree(workplace.folder)

    await clean_up(workplace, checkout)

    assert list((work / ".wipline/tasks").iterdir()) == []
    assert head(await prepare(work, checkout)) == made
