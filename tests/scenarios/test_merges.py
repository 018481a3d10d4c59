"""The action `merge` and its queue, on real repositories."""

import os
import shlex
from pathlib import Path

import pytest

from support.git import (
    add_submodule,
    commit,
    executable,
    fresh_clone,
    git,
    in_diff,
    new_bare,
    new_repository,
    sh,
)
from support.merging import first_parents, write
from support.queues import Session
from support.workplaces import cleaned_up, executor_profile, task_folders
from wipline.domain.core.ids import SECOND
from wipline.domain.operations import jobs

pytestmark = [pytest.mark.slow, pytest.mark.one_database]
on_sqlite = pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)

NOT_BOTH = "! { test -e left && test -e right; } || { echo left and right; exit 1; }"


@pytest.fixture
def project(tmp_path):
    return new_repository(tmp_path / "project")


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path / "gate")


class Gate:
    """A check that lists its files, and waits until it is opened."""

    def __init__(self, path):
        self.path, self.log = path, path.with_name("checked")
        self.check = (
            f"echo $(ls) | tee -a {self.log}; until test -e {shlex.quote(str(path))}; do sleep 0.05; done"
        )

    def open(self):
        self.path.touch()

    def checked(self):
        return sorted(line.removeprefix("README.md ") for line in self.log.read_text().splitlines())


async def at_the_gate(merging, tasks):
    for task in tasks:
        await merging.board.approve(task)
        await merging.until(task, lambda now: now.state == "RUNNING" and "README.md" in now.output)


@on_sqlite
async def test_the_local_base_and_its_checkout_move_and_a_dependent_starts_with_the_code(merging, project):
    await merging.begin("test -e a", path=str(project))
    first = await merging.in_review("Add a", {"a": "one\n"})
    await merging.board.create(title="Use a", blockedBy=[first])
    sh(project, "echo mine >>README.md; echo new >untracked; echo staged >staged; git add staged")
    before = git(project, "status", "--short")

    done = await merging.approved(first)

    assert (done.mergedCommit, first_parents(project)) == (git(project, "rev-parse", "main"), ["Add a"])
    assert ((project / "a").read_text(), git(project, "status", "--short")) == ("one\n", before)
    assert (in_diff(done.diff), git(project, "show", "main:README.md")) == (["a"], "first")
    turn = await merging.agents.next_turn()
    assert Path(turn.cwd, "a").read_text() == "one\n"

    await merging.board.move(first, to=merging.merge)
    await merging.finished(first)
    await merging.board.archive(first)
    assert await cleaned_up(merging.board, first) is None
    assert (first_parents(project), git(project, "branch", "--list", "*add-a*")) == (["Add a"], "")
    assert not [name for name in task_folders(first.folder.parent) if name.startswith(first)]


@on_sqlite
async def test_a_merge_that_an_archive_cut_short_keeps_its_folder_and_is_made_after_all(
    merging, project, gate
):
    await merging.begin("true", path=str(project))
    task = await merging.in_review("Add a", {"a": "one\n"})
    await merging.set_check(gate.check)
    await at_the_gate(merging, [task])

    await merging.board.archive(task)
    assert "cut short" in await cleaned_up(merging.board, task)
    gate.open()
    await merging.board.unarchive(task)

    await merging.finished(task)
    assert first_parents(project) == ["Add a"]


async def test_candidates_are_checked_at_once_and_only_the_one_at_fault_goes_back(merging, project, gate):
    await merging.begin("true", path=str(project))
    tasks = [await merging.in_review(name, {name: ""}) for name in ("left", "right", "third", "zlast")]
    await merging.set_check(f"{gate.check}; {NOT_BOTH}")

    await at_the_gate(merging, tasks)
    assert gate.checked() == ["left", "left right", "left right third", "left right third zlast"]
    gate.open()

    turn = await merging.agents.next_turn()
    for task in (tasks[0], *tasks[2:]):
        await merging.finished(task)
    assert first_parents(project) == ["left", "third", "zlast"]
    assert (Path(turn.cwd), len(merging.agents.turns)) == (tasks[1].folder, 5)
    assert turn.prompt.endswith("left and right\n```")
    assert Path(turn.cwd, "left").exists()
    assert in_diff((now := await merging.now(tasks[1])).diff) == ["right"]
    assert (now.workflowStepId, now.state) == (merging.implement, "FAILED")

    write(turn.cwd, {"right": None, "other": ""})
    turn.finish()
    await merging.approved(tasks[1])
    assert sorted(fresh_clone(project, "main")) == ["README.md", "left", "other", "third", "zlast"]


@on_sqlite
async def test_a_task_is_not_blamed_for_one_ahead_that_was_taken_out(merging, project, gate):
    await merging.begin("true", path=str(project))
    left = await merging.in_review("left", {"left": "", "README.md": "left\n"})
    right = await merging.in_review("right", {"right": ""})
    clashing = await merging.in_review("clashing", {"README.md": "clashing\n"})
    await merging.set_check(f"{NOT_BOTH}; {gate.check}")
    await at_the_gate(merging, [left])
    await merging.board.approve(right)
    await merging.until(right, lambda now: now.state == "RUNNING")
    await merging.board.approve(clashing)

    await merging.board.move(left, to=merging.backlog)
    gate.open()

    await merging.finished(right)
    await merging.finished(clashing)
    assert (first_parents(project), len(merging.agents.turns)) == (["right", "clashing"], 3)


@on_sqlite
async def test_a_message_takes_a_task_out_of_the_queue_and_through_review_again(merging, project, gate):
    await merging.begin(None, path=str(project))
    await merging.board.update_step(merging.merge, wipLimit=1)
    merges, queued = [await merging.in_review(name, {name: ""}) for name in ("merges", "queued")]
    await merging.set_check(gate.check)
    await at_the_gate(merging, [merges])
    await merging.board.approve(queued)

    for task in (queued, merges):
        await (await Session.of(merging.board, task)).enqueue("Wait!")
        assert (await merging.now(task)).workflowStepId == merging.implement

    assert [turn.prompt for turn in await merging.agents.next_turns(2)] == ["Wait!", "Wait!"]
    assert (await merging.board.load(merging.merge), first_parents(project)) == ((0, 0), [])


@on_sqlite
async def test_an_agent_that_only_edits_resolves_a_conflict(merging, project):
    commit(project, "doomed", "old\n")
    await merging.begin("true", path=str(project))
    first = await merging.in_review("First", {"README.md": "one\n", "doomed": None})
    second = await merging.in_review("Second", {"README.md": "two\n", "doomed": "new\n"})
    await merging.approved(first)
    assert (await merging.until(second, lambda now: now.conflicts)).conflicts == ["README.md", "doomed"]

    await merging.board.approve(second)

    turn = await merging.agents.next_turn()
    assert "```\nREADME.md\ndoomed\n```" in turn.prompt
    assert (second.folder / "README.md").read_text() == "<<<<<<< task\ntwo\n=======\none\n>>>>>>> base\n"
    assert git(second.folder, "status", "--short") == "UU README.md\nUD doomed"
    write(turn.cwd, {"README.md": "two\n=======\none\n"})
    turn.finish()
    turn = await merging.agents.next_turn()
    assert turn.prompt.startswith("Conflict markers are still in README.md")
    # An agent that commits the markers has resolved nothing.
    sh(turn.cwd, "git commit -am Merged")
    turn.finish()
    assert (await merging.work({"README.md": "one\ntwo\n"})).prompt == turn.prompt

    assert (await merging.reviewable(second)).conflicts == []
    await merging.approved(second)
    assert fresh_clone(project, "main") == {"README.md": b"one\ntwo\n", "doomed": b"new\n"}
    assert first_parents(project)[1:] == ["First", "Second"]


@on_sqlite
async def test_a_look_that_falls_in_a_turn_is_made_later_even_with_no_check(merging, project, monkeypatch):
    monkeypatch.setattr(jobs, "SOONEST_REFRESH", SECOND // 5)
    await merging.begin(None, path=str(project))
    task = await merging.board.create()
    turn = await merging.agents.next_turn()
    write(turn.cwd, {"README.md": "task\n"})
    commit(project, "README.md", "base\n")

    await merging.refresh(task)
    turn.finish()

    assert (await merging.until(task, lambda now: now.conflicts)).conflicts == ["README.md"]


@on_sqlite
async def test_lines_that_look_like_markers_neither_hide_one_nor_count_as_one(merging, project):
    lookalikes = "\nInstall\n=======\n\n<<<<<<< HEAD\n=======\n>>>>>>> topic\n" * 2
    commit(project, "guide", f"old\n{lookalikes}")
    await merging.begin(None, path=str(project))
    task = await merging.in_review("Task", {"guide": f"task\n{lookalikes}"})
    commit(project, "guide", f"base\n{lookalikes}")

    await merging.board.approve(task)

    await merging.work({})
    turn = await merging.work({"guide": f"both\n{lookalikes}"})
    assert turn.prompt.startswith("Conflict markers are still in guide")
    await merging.reviewable(task)
    await merging.until(task, lambda now: not now.conflicts)


@on_sqlite
@pytest.mark.parametrize(
    "change", ["echo mine >>README.md", "rm README.md", "echo mine >new", "git rm -q README.md"]
)
async def test_a_merge_that_would_touch_the_users_changes_waits_and_lets_others_pass(
    merging, project, change
):
    await merging.begin("true", path=str(project))
    waiting = await merging.in_review("Waits", {"README.md": "theirs\n", "new": "theirs\n"})
    sh(project, change)
    before = git(project, "status", "--short")

    await merging.board.approve(waiting)
    now = await merging.until(waiting, lambda now: now.waitReason == "ACTION_WAITING")
    await merging.approved(await merging.started("Passes", {"other": ""}))

    assert (now.attention, change.split(">")[-1].split()[-1] in now.waitMessage) == ("FAILURE", True)
    assert git(project, "status", "--short") == before
    git(project, "stash", "--include-untracked")
    await merging.finished(waiting)
    assert (first_parents(project), git(project, "status", "--short")) == (["Passes", "Waits"], "")


@on_sqlite
async def test_a_commit_that_the_user_makes_during_the_check_is_kept_and_checked(merging, project, gate):
    await merging.begin("true", path=str(project))
    task = await merging.in_review("Task", {"a": ""})
    await merging.set_check(gate.check)
    await at_the_gate(merging, [task])

    commit(project, "mine")
    git(project, "switch", "--create", "elsewhere")
    gate.open()

    await merging.finished(task)
    assert (first_parents(project), gate.checked()) == (["Write mine", "Task"], ["a", "a mine"])
    assert (first_parents(project, "HEAD"), (project / "a").exists()) == (["Write mine"], False)


@on_sqlite
async def test_a_commit_that_the_user_drops_during_the_check_is_not_brought_back(merging, project, gate):
    commit(project, "mistake")
    await merging.begin(None, path=str(project))
    task = await merging.in_review("Task", {"a": ""})
    await merging.set_check(gate.check)
    await at_the_gate(merging, [task])

    git(project, "reset", "--hard", "HEAD^")
    gate.open()

    now = await merging.until(task, lambda now: now.workflowStepId != merging.merge)
    assert first_parents(project) == []
    assert "which the base no longer has" in now.error


@on_sqlite
async def test_a_remotes_base_is_pushed_and_a_refusal_is_named(merging, tmp_path):
    bare, author = new_bare(tmp_path / "project.git")
    hook = executable(
        bare / "hooks/pre-receive", f"echo refused >>{tmp_path}/tries; echo protected branch; exit 1"
    )
    await merging.begin("true", path=str(author))
    task = await merging.in_review("Task", {"a": ""})

    await merging.board.approve(task)
    error = (await merging.failed(task)).error
    assert "refused the push to main" in error
    assert "protected branch" in error
    assert (tmp_path / "tries").read_text() == "refused\n"

    hook.unlink()
    await merging.board.move(task, to=merging.merge)
    await merging.finished(task)
    assert (first_parents(bare), first_parents(author), git(bare, "branch")) == (["Task"], [], "* main")


@on_sqlite
async def test_an_ignored_file_cannot_make_the_base_red(merging, project):
    commit(project, ".gitignore", "lib/\n.env\nbuilt\n")
    (project / ".env").write_text("secret\n")
    executor = await executor_profile(merging.board, setup_script="touch built")
    profile = await merging.board.profile(merging.agents.command, name="Set up", executorProfileId=executor)
    await merging.begin("cat .env built lib/needed", path=str(project), copyFiles=[".env"])
    await merging.board.update_step(merging.implement, agentProfileId=profile)
    task = await merging.in_review("Task", {"a": "", "lib/needed": ""})

    await merging.board.approve(task)

    turn = await merging.work({".gitignore": ".env\nbuilt\n"})
    assert "without ignored files such as built, lib/" in turn.prompt
    await merging.approved(task)
    assert sorted(fresh_clone(project, "main")) == [".gitignore", "README.md", "a", "lib/needed"]


@on_sqlite
@pytest.mark.parametrize("extra", ["mkdir out", "echo out >>.env"])
async def test_a_pass_that_an_empty_folder_or_a_copied_file_gave_is_not_reused(merging, project, extra):
    commit(project, ".gitignore", ".env\n")
    (project / ".env").write_text("secret\n")
    copied = [".env"] if ".env" in extra else []
    await merging.begin("test -d out || grep out .env", path=str(project), copyFiles=copied)
    task = await merging.board.create()
    turn = await merging.agents.next_turn()
    sh(turn.cwd, f"touch a; {extra}")
    turn.finish()
    await merging.reviewable(task)

    await merging.board.approve(task)

    now = await merging.until(task, lambda now: now.workflowStepId in (merging.implement, merging.done))
    assert (now.state, first_parents(project)) == ("FAILED", ["Write .gitignore"])
    assert copied or (await merging.agents.next_turn()).prompt.endswith("the checkout lacked out/.")


@on_sqlite
async def test_an_edit_that_the_diff_did_not_show_is_not_merged(merging, project):
    await merging.begin(None, path=str(project))
    task = await merging.in_review("Task", {"a": ""})
    write(task.folder, {"unseen": ""})

    await merging.board.approve(task)

    now = await merging.failed(task)
    assert "has changed since its diff was shown" in now.error
    assert (in_diff(now.diff), first_parents(project)) == (["a", "unseen"], [])


@on_sqlite
async def test_submodules_and_large_files_are_checked_and_merged_whole(merging, tmp_path, monkeypatch, lfs):
    (bare, author), (inner, _) = new_bare(tmp_path / "project.git"), new_bare(tmp_path / "inner.git")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    commit(author, ".gitattributes", "*.bin filter=lfs -text\n")
    add_submodule(author, "inner", inner)
    await merging.begin("test -e inner/README.md; ! grep -q git-lfs *.bin; cat *.bin", path=str(author))
    first = await merging.in_review("First", {"inner/new": "inside\n", "one.bin": "one\n"})
    second = await merging.in_review("Second", {"two.bin": "two\n"})

    for task in (first, second):
        await merging.board.approve(task)

    await merging.finished(first)
    await merging.finished(second)
    files = fresh_clone(f"file://{bare}", "main")
    assert [files[name] for name in ("inner/new", "one.bin", "two.bin")] == [b"inside\n", b"one\n", b"two\n"]


@on_sqlite
async def test_a_fast_forward_that_loses_a_race_leaves_no_file_in_the_users_checkout(merging, project):
    await merging.begin(NOT_BOTH, path=str(project))
    task = await merging.in_review("left", {"left": "left\n"})
    mine = commit(project, "right")
    git(project, "reset", "--soft", "HEAD^")
    # The user's commit arrives after git has begun to write the files, and before it moves the branch.
    git(project, "config", "filter.race.smudge", f"git update-ref refs/heads/main {mine}; cat")
    write(project, {".git/info/attributes": "left filter=race\n", "README.md": "mine\n"})

    await merging.board.approve(task)

    assert (await merging.agents.next_turn()).prompt.endswith("left and right\n```")
    assert (first_parents(project), git(project, "status", "--short")) == (["Write right"], " M README.md")
