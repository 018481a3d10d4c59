"""Where a task starts in the repositories that people have, and what is copied into it."""

import shutil
from dataclasses import replace

import pytest

from support.git import commit, commit_and_push, end_turn, files_in, git, in_diff, prepare, sh
from wipline.plugins import Checkout, Failed

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("branches", [["main", "other"], ["trunk"]])
async def test_a_remote_whose_head_names_no_branch_still_has_a_default(work, remote, users, branches):
    git(remote.bare, "branch", "--move", "main", "old")
    for branch in branches:
        remote.publish(f"{branch}.txt", ref=f"refs/heads/{branch}", onto="old")
    sh(remote.bare, "git symbolic-ref HEAD refs/heads/master; git branch -D old")

    assert (await prepare(work, users)).base_commit == git(remote.bare, "rev-parse", branches[0])


async def test_with_the_remote_out_of_reach_the_default_is_the_one_that_it_last_named(work, remote, users):
    git(users.path, "remote", "set-head", "origin", "main")
    newest = remote.publish(ref="refs/heads/develop", onto="main")
    git(remote.bare, "symbolic-ref", "HEAD", "refs/heads/develop")
    await prepare(work, users, task_id="first")
    shutil.rmtree(remote.bare)

    workplace = await prepare(work, users)

    assert workplace.base_commit == newest and "develop" in workplace.notes[0]


@pytest.mark.parametrize("name", ["origin", "upstream"])
async def test_a_local_base_is_the_remotes_default_whatever_is_checked_out(work, remote, users, name):
    sh(users.path, f"git remote remove origin; git remote add {name} {remote.bare}; git push {name} main")
    ahead = commit(users.path)
    sh(users.path, "git switch --create feature; git commit --allow-empty -m Feature")

    assert (await prepare(work, replace(users, local_base=True))).base_commit == ahead


async def test_a_review_with_a_local_base_says_why_its_pull_request_is_missing(work, users):
    with pytest.raises(Failed, match="start from the remote's branch"):
        await prepare(work, replace(users, local_base=True, ref="refs/pull/1/head"))


async def test_a_branch_named_wipline_is_in_the_way_until_the_user_prunes_it(work, users):
    git(users.path, "update-ref", "refs/remotes/origin/wipline", "main")

    assert (await prepare(work, users)).branch == "wipline-fix-it-0123456789ab"


async def test_a_task_starts_though_the_user_fetches_all_tags_and_one_has_moved(work, remote, users):
    sh(users.path, "git tag nightly; git config remote.origin.tagOpt --tags")
    sh(remote.bare, "git update-ref HEAD $(git commit-tree -p HEAD -m New HEAD^{tree}); git tag nightly")

    assert (await prepare(work, users)).base_commit == git(remote.bare, "rev-parse", "main")


async def test_a_tasks_origin_is_the_address_that_the_user_fetches_from(work, remote, users, tmp_path):
    git(users.path, "remote", "set-url", "--add", "origin", tmp_path / "backup.git")

    assert git((await prepare(work, users)).folder, "remote", "get-url", "origin") == str(remote.bare)


async def test_a_task_has_the_history_that_a_shallow_clone_has_fetched_since(work, remote, tmp_path):
    remote.publish()
    git(tmp_path, "clone", "--depth=1", remote.bare.as_uri(), "clone")
    checkout = Checkout(repository_id="clone", path=tmp_path / "clone")
    first = await prepare(work, checkout, task_id="first")
    git(checkout.path, "fetch", "--unshallow")

    second = await prepare(work, checkout)

    assert git(second.folder, "rev-list", "--count", "HEAD") == "2"
    for workplace in (first, second):
        commit(workplace.folder, "own.txt")
        await commit_and_push(workplace, checkout)
        git(workplace.folder, "fsck")


async def test_a_clone_without_trees_is_named_as_the_cause(work, remote, tmp_path):
    git(remote.bare, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=tree:0", remote.bare.as_uri(), "clone")
    remote.publish()

    with pytest.raises(Failed, match="cloned without trees"):
        await prepare(work, Checkout(repository_id="clone", path=tmp_path / "clone"))


class TestCopiedFiles:
    @pytest.fixture
    def checkout(self, local):
        commit(local.path, ".gitignore", "*.env\n")
        (local.path / ".env").write_text("KEY=\n")
        return replace(local, copy_files=[".env"])

    async def test_the_example_that_one_was_made_from_stays_when_the_base_changes_it(self, work, checkout):
        commit(checkout.path, "example", "KEY=\n")
        workplace = await prepare(work, checkout)
        commit(checkout.path, "example", "KEY=\nOTHER=\n")
        commit(workplace.folder)

        assert in_diff(await end_turn(workplace, checkout)) == ["file.txt"]

    async def test_one_that_is_renamed_is_withheld_though_git_changes_its_line_endings(self, work, checkout):
        git(checkout.path, "config", "core.autocrlf", "input")
        (checkout.path / ".env").write_bytes(b"KEY=1\r\n")
        workplace = await prepare(work, checkout)
        sh(workplace.folder, "mv .env settings")

        assert await end_turn(workplace, checkout) == ""

    async def test_a_pattern_that_matches_nothing_is_noted_though_another_matches(self, work, checkout):
        (note,) = (await prepare(work, replace(checkout, copy_files=[".env", "mistyped.env"]))).notes

        assert "include mistyped.env," in note

    async def test_a_pattern_that_git_refuses_is_named(self, work, checkout):
        with pytest.raises(Failed, match=r"look for \.\./\.env.*files to copy"):
            await prepare(work, replace(checkout, copy_files=["../.env"]))

    async def test_patterns_begin_at_a_subfolder_whatever_it_is_named(self, work, checkout):
        sh(checkout.path, "mkdir '[web]'; cd '[web]'; touch page; git add .; git commit -m Page; touch a.env")
        checkout = replace(checkout, path=checkout.path / "[web]", copy_files=["*.env", "../.env"])

        assert {"[web]/a.env", ".env"} <= files_in((await prepare(work, checkout)).folder).keys()
