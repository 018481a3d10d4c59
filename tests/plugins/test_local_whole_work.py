"""No work is lost, a push is whole or fails, and a diff is the task's own work."""

import os
import shutil
from contextlib import contextmanager
from dataclasses import replace

import pytest

from support.git import commit, commit_and_push, end_turn, files_in, fresh_clone, git, in_diff, prepare, sh
from wipline.plugins import Checkout, Failed
from wipline.plugins.local import remotes
from wipline.plugins.local.executor import LocalExecutor

pytestmark = pytest.mark.slow

clean_up = LocalExecutor().clean_up


async def test_clean_up_keeps_the_stashed_edit_of_a_rebase_that_stopped(work, remote, users):
    workplace = await prepare(work, users)
    commit(workplace.folder)
    await commit_and_push(workplace, users)
    sh(workplace.folder, "echo edit >README.md; git rebase --autostash --exec false HEAD~", may_fail=True)
    assert git(workplace.folder, "status", "--porcelain") == ""

    with pytest.raises(Failed, match=r"is kept.*rebase is unfinished"):
        await clean_up(workplace, users)

    assert sh(workplace.folder, "git rebase --continue; cat README.md").endswith("edit")


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo x >README.md; git stash", "stashed"),
        ("git update-index --assume-unchanged README.md; echo x >README.md", "README.md"),
        ("git update-index --skip-worktree README.md; echo x >README.md", "README.md"),
        ("echo x >README.md; git add .; echo first >README.md", "README.md"),
        ("git switch -c side; git commit --allow-empty -m x; git switch -", "not pushed, at side"),
        ("git commit --allow-empty -m x; git tag kept; git reset HEAD~", "not pushed, at tags/kept"),
        ("git switch -d; git commit --allow-empty -m x; git switch -", "not pushed"),
        ("git commit --allow-empty -m x; git update-ref refs/remotes/origin/main HEAD", "not pushed"),
        ("git worktree add -d .git/aside; git -C .git/aside commit --allow-empty -m x", "not pushed"),
        ("mkdir -p notes/.git; echo x >notes/.git/todo", "notes/.git"),
        ("echo '.*' >.gitignore; git init site; git -C site commit --allow-empty -m x", "site/.git"),
        (
            "git config filter.f.clean 'head -1'; echo '* filter=f' >.git/info/attributes; "
            "echo x >>README.md; git add README.md",
            "does not store all of README.md",
        ),
    ],
)
async def test_clean_up_keeps_work_that_git_status_does_not_show(work, users, script, reason):
    workplace = await prepare(work, users)
    sh(workplace.folder, script)

    with pytest.raises(Failed, match=f"is kept.*{reason}"):
        await clean_up(workplace, users)


async def test_a_file_that_vanishes_during_a_clean_up_hides_no_other(work, users, monkeypatch):
    workplace, scandir = await prepare(work, users), os.scandir
    (workplace.folder / "draft.txt").write_text("draft")

    @contextmanager
    def beside_an_editor(folder):
        (workplace.folder / "draft.swp").touch()
        with scandir(folder) as found:
            listed = list(found)
        (workplace.folder / "draft.swp").unlink()
        yield listed

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", beside_an_editor)
        with pytest.raises(Failed, match=r"is kept.*draft\.txt"):
            await clean_up(workplace, users)


@pytest.mark.parametrize(
    "script",
    [
        "git sparse-checkout set --no-cone /nothing",
        "echo '* text eol=crlf ident' >.gitattributes; echo '$Id$' >a; git add .; rm a; git checkout .",
        r"echo '* text' >.gitattributes; printf 'a\r\nb\n' >a",
        "echo build >.gitignore; git init build; git -C build commit --allow-empty -m x; chmod -R a-w build",
        r"""echo x >"$(printf 'caf\351')"; echo x >'a "b" \c'; echo x >:d; echo x >"$(printf 'e\nf')" """,
        r"""echo '* text' >.gitattributes; yes "$(printf '%015d\r' 0)" | head -n 3000000 >large.csv""",
        "git switch -d; echo x >README.md; git commit -am x; git switch -c fix; git commit --amend -m y",
        "git fetch origin; git branch copy; git tag mine; git bisect start",
    ],
)
async def test_a_folder_whose_work_is_all_pushed_is_removed(work, remote, users, script):
    workplace = await prepare(work, users)
    sh(workplace.folder, script)
    await commit_and_push(workplace, users)

    await clean_up(workplace, users)

    assert not workplace.folder.exists() and "README.md" in fresh_clone(remote.bare, workplace.branch)


@pytest.mark.parametrize(
    "then", [":", "git add site; git commit -m Site", "git init site/theme; echo x >site/theme/b"]
)
async def test_a_repository_that_the_agent_made_inside_is_pushed_as_files(work, remote, users, then):
    workplace = await prepare(work, users)
    sh(workplace.folder, f"git init site; cd site; echo x >a; git add a; git commit -m A; cd ..; {then}")

    diff = await end_turn(workplace, users)
    await commit_and_push(workplace, users)

    assert "site/a" in in_diff(diff)
    assert fresh_clone(remote.bare, workplace.branch) == files_in(workplace.folder)
    with pytest.raises(Failed, match=r"repository inside.*site/\.git"):
        await clean_up(workplace, users)


@pytest.mark.parametrize("flag", ["assume-unchanged", "skip-worktree"])
async def test_a_change_that_git_was_told_to_overlook_is_pushed(work, remote, users, flag):
    workplace = await prepare(work, users)
    sh(workplace.folder, f"git update-index --{flag} README.md; echo changed >README.md")

    assert in_diff(await end_turn(workplace, users)) == ["README.md"]
    await commit_and_push(workplace, users)

    assert remote.read(workplace.branch, "README.md") == "changed"


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("git config core.ignoreCase true; echo x >readme.md", "would not have readme.md"),
        ("mkdir .GIT; echo x >.GIT/a", r"\.GIT"),
        ("mkdir lib; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib", "links lib"),
    ],
)
async def test_a_push_that_would_not_be_whole_fails_and_names_the_cause(work, remote, users, script, reason):
    workplace = await prepare(work, users)
    sh(workplace.folder, script)

    with pytest.raises(Failed, match=reason):
        await commit_and_push(workplace, users)

    assert remote.branches() == ["main"]


async def test_the_only_remote_is_pushed_to_whatever_it_is_named(work, remote, users):
    git(users.path, "remote", "rename", "origin", "upstream")
    workplace = await prepare(work, users)
    commit(workplace.folder)

    await commit_and_push(workplace, users)

    assert remote.read(workplace.branch, "file.txt") == "text"
    git(users.path, "remote", "add", "fork", "/nowhere")
    with pytest.raises(Failed, match="none is named origin"):
        await commit_and_push(workplace, users)
    git(users.path, "config", "remote.pushDefault", "upstream")
    await commit_and_push(workplace, users)


@pytest.mark.parametrize("how", ["merge", "rebase", "merge --no-commit"])
@pytest.mark.parametrize("fetched_by", ["the agent", "the server"])
async def test_the_diff_has_only_the_tasks_files_after_it_takes_in_a_newer_base(
    work, remote, users, how, fetched_by
):
    workplace = await prepare(work, users)
    commit(workplace.folder, "own.txt")
    await end_turn(workplace, users)
    remote.publish("theirs.txt")
    git(users.path, "update-ref", "refs/remotes/origin/main", workplace.base_commit)
    if fetched_by == "the agent":
        git(workplace.folder, "fetch")
    else:
        await prepare(work, users)

    sh(workplace.folder, f"git {how} origin/main")

    assert in_diff(await end_turn(workplace, users)) == ["own.txt"]


async def test_a_base_that_was_deleted_on_the_remote_is_not_replaced_by_the_local_branch(work, remote, users):
    sh(users.path, "git switch -c release; git push origin release")
    commit(users.path, "private.txt")
    git(remote.bare, "branch", "-D", "release")

    with pytest.raises(Failed, match=r"origin has no branch release.*the local branch"):
        await prepare(work, replace(users, base_branch="release"))


async def test_a_task_from_a_local_base_is_not_pushed_once_that_setting_is_turned_off(work, remote, users):
    commit(users.path, "private.txt")
    workplace = await prepare(work, replace(users, local_base=True))
    commit(workplace.folder)

    with pytest.raises(Failed, match="would publish that too"):
        await commit_and_push(workplace, users)

    assert remote.branches() == ["main"]
    git(users.path, "push", "origin", "main")
    await commit_and_push(workplace, users)


async def test_commits_that_were_dropped_from_the_base_are_not_pushed_again_unseen(work, remote, users):
    first = git(remote.bare, "rev-parse", "main")
    remote.publish("dropped.txt")
    workplace = await prepare(work, users)
    git(remote.bare, "update-ref", "refs/heads/main", first)
    (workplace.folder / "file.txt").touch()

    assert in_diff(await end_turn(workplace, users)) == ["file.txt"]
    with pytest.raises(Failed, match="would publish that too"):
        await commit_and_push(workplace, users)

    git(workplace.folder, "rebase", "--onto", "origin/main", "HEAD~")
    await end_turn(workplace, users)
    await commit_and_push(workplace, users)
    assert "dropped.txt" not in fresh_clone(remote.bare, workplace.branch)


@pytest.mark.parametrize("source", ["path", "url"])
@pytest.mark.parametrize("base", [None, "main"])
async def test_with_the_remote_out_of_reach_a_task_starts_from_what_was_last_fetched(
    work, remote, users, source, base
):
    checkout = replace(users if source == "path" else remote.checkout(), base_branch=base)
    first = await prepare(work, checkout, task_id="first")
    commit(users.path, "private.txt")
    shutil.rmtree(remote.bare)

    workplace = await prepare(work, checkout)

    assert workplace.base_commit == first.base_commit
    assert "as it was last fetched" in workplace.notes[0]


async def test_a_remote_that_does_not_answer_is_out_of_reach(work, remote, users, monkeypatch):
    monkeypatch.setattr(remotes, "ANSWER_SECONDS", 0.1)
    git(users.path, "config", "remote.origin.uploadpack", "sleep 600 #")

    assert "did not answer" in (await prepare(work, users)).notes[0]


@pytest.mark.parametrize("source", ["path", "url", "local"])
@pytest.mark.parametrize("base", ["origin/main", "refs/heads/main", "v1"])
async def test_a_task_starts_from_a_remote_tracking_name_or_a_tag(work, remote, users, source, base):
    sh(users.path, "git tag -am First v1; git push origin v1")
    checkout = remote.checkout() if source == "url" else replace(users, local_base=source == "local")

    workplace = await prepare(work, replace(checkout, base_branch=base))

    assert workplace.base_commit == git(remote.bare, "rev-parse", "main")


@pytest.mark.parametrize("where", ["the user's repository", "the remote"])
async def test_a_task_starts_and_is_pushed_beside_a_branch_named_wipline(work, remote, users, where):
    git(remote.bare if where == "the remote" else users.path, "branch", "wipline")
    workplace = await prepare(work, users)
    commit(workplace.folder)

    await commit_and_push(workplace, users)

    assert workplace.branch == "wipline-fix-it-0123456789ab" and workplace.branch in remote.branches()


async def test_a_task_finds_its_branch_again_after_the_template_has_changed(work, remote, users):
    workplace = await prepare(work, replace(users, branch_template="{{id}}/{{title}}"))
    made = commit(workplace.folder)
    await commit_and_push(workplace, users)
    await clean_up(workplace, users)

    again = await prepare(work, users)

    assert (again.branch, git(again.folder, "rev-parse", "HEAD")) == ("0123456789ab/fix-it", made)


async def test_a_subfolder_that_the_base_lacks_fails_the_launch(work, users):
    (users.path / "app").mkdir()
    commit(users.path, "app/file.txt")

    with pytest.raises(Failed, match="no folder app"):
        await prepare(work, Checkout(repository_id="users", path=users.path / "app"))


class TestCopiedFiles:
    @pytest.fixture
    def checkout(self, remote, users):
        sh(users.path, "echo '.env*' >.gitignore; git add .; git commit -m Ignore; git push origin main")
        sh(
            users.path,
            "mkdir config; echo KEY=1 >.env; echo KEY=2 >config/.env.local; echo other >.env.other",
        )
        (users.path / "untracked").write_text("not ignored")
        return replace(users, copy_files=[".env", "**/*.local", "untracked"])

    async def test_only_the_named_ignored_files_are_copied_and_only_once(self, work, checkout):
        workplace = await prepare(work, checkout)
        assert sorted(files_in(workplace.folder)) == [".env", ".gitignore", "README.md", "config/.env.local"]
        (workplace.folder / ".env").write_text("changed")

        await prepare(work, checkout)

        assert (workplace.folder / ".env").read_text() == "changed"
        await clean_up(workplace, checkout)

    @pytest.mark.parametrize(
        "script", ["rm .gitignore .git/info/exclude", "echo KEY=3 >.env; git add -f .env"]
    )
    async def test_they_are_in_no_diff_and_no_push(self, work, remote, checkout, script):
        workplace = await prepare(work, checkout)
        sh(workplace.folder, script)

        assert "KEY" not in await end_turn(workplace, checkout)
        await commit_and_push(workplace, checkout)

        assert "KEY" not in git(remote.bare, "log", "--patch", workplace.branch)

    @pytest.mark.parametrize("script", ["mv .env settings", "cp .env README.md"])
    async def test_another_file_with_the_same_contents_fails_the_push(self, work, remote, checkout, script):
        workplace = await prepare(work, checkout)
        sh(workplace.folder, script)

        assert "KEY" not in await end_turn(workplace, checkout)
        with pytest.raises(Failed, match=f"would lack {script.split()[-1]}.*copied in"):
            await commit_and_push(workplace, checkout)

        assert remote.branches() == ["main"]

    @pytest.mark.parametrize("then", [":", "git rm --cached .env; git commit -m Oops"])
    async def test_commits_that_have_one_go_nowhere(self, work, remote, checkout, then):
        workplace = await prepare(work, checkout)
        sh(workplace.folder, f"git add -f .env; git commit -m Env; {then}")

        assert "KEY" not in await end_turn(workplace, checkout)
        with pytest.raises(Failed, match=r"commits have \.env"):
            await commit_and_push(workplace, checkout)

        assert (remote.branches(), git(checkout.path, "branch", "--list", "wipline/*")) == (["main"], "")

    async def test_none_is_written_through_a_link_that_a_pull_request_has(self, work, checkout, tmp_path):
        (outside := tmp_path / "outside").mkdir()
        git(tmp_path, "clone", git(checkout.path, "remote", "get-url", "origin"), "stranger")
        sh(tmp_path / "stranger", f"ln -s {outside} config; ln -s {outside}/env .env; git add -f .")
        sh(tmp_path / "stranger", "git commit -m Links; git push origin HEAD:refs/pull/1/head")

        workplace = await prepare(work, replace(checkout, ref="refs/pull/1/head"))

        assert list(outside.iterdir()) == [] and "config/.env.local" in workplace.notes[0]


async def test_a_filter_that_fails_gives_an_error_and_not_an_empty_diff(work, users):
    workplace = await prepare(work, users)
    sh(workplace.folder, "git config filter.lock.clean false; git config filter.lock.required true")
    sh(workplace.folder, "echo 'secret filter=lock' >.gitattributes; echo x >secret; echo x >README.md")

    with pytest.raises(Failed, match="filter 'lock' failed"):
        await end_turn(workplace, users)


async def test_uncommitted_work_is_stored_once_however_many_turns_follow(work, users):
    workplace = await prepare(work, users)
    (workplace.folder / "data").write_bytes(os.urandom(1_000_000))
    # Git would keep a small pack's objects singly, and so each only once.
    for number in range(100):
        (workplace.folder / f"{number}.txt").write_text(str(number))

    for turn in range(3):
        (workplace.folder / "README.md").write_text(str(turn))
        assert len(in_diff(await end_turn(workplace, users))) == 102

    assert sum(file.stat().st_size for file in (work / ".wipline").rglob("*.pack")) < 1_500_000


async def test_a_turn_ends_after_the_agent_fetched_a_newer_base_without_its_history(work, remote, users):
    workplace = await prepare(work, users)
    remote.publish("one.txt", onto="main")
    remote.publish("two.txt", onto="main")
    sh(workplace.folder, f"git fetch --depth=1 file://{remote.bare} main; git reset --hard FETCH_HEAD")
    commit(workplace.folder, "own.txt")

    assert in_diff(await end_turn(workplace, users)) == ["own.txt"]


async def test_a_push_to_a_remote_that_the_user_mirrors_to_sends_only_the_tasks_branch(work, remote, users):
    sh(users.path, "git config remote.origin.mirror true; git branch private")
    workplace = await prepare(work, users)
    commit(workplace.folder)

    await commit_and_push(workplace, users)

    assert sorted(remote.branches()) == ["main", workplace.branch]
