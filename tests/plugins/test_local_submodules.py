import shutil
from dataclasses import replace

import pytest

from support.git import (
    PrivateRemote,
    add_submodule,
    commit,
    commit_and_push,
    confined,
    end_turn,
    executable,
    files_in,
    fresh_clone,
    git,
    in_diff,
    new_bare,
    prepare,
    sh,
)
from wipline.plugins import Checkout, Failed
from wipline.plugins.local.executor import LocalExecutor
from wipline.plugins.local.gitmodules import place_of, resolve_url

pytestmark = pytest.mark.slow

PULL = "refs/pull/1/head"
clean_up = LocalExecutor().clean_up


@pytest.fixture
def library(tmp_path, users):
    """The bare repository of the submodule `lib`, which the user has checked out, and a clone."""
    bare, author = new_bare(tmp_path / "library.git")
    add_submodule(users.path, "lib", bare)
    return bare, author


@pytest.fixture
def public(tmp_path, users):
    """A remote that asks for no password, at which the base has the submodule `lib`."""
    with PrivateRemote(tmp_path / "public") as public:
        public.password = None
        add_submodule(users.path, "lib", public.url)
        yield public


def pull_request(remote, tmp_path, url, link):
    """A stranger's pull request, which has the submodule `lib` at this address and commit."""
    git(tmp_path, "clone", remote.bare, "stranger")
    (tmp_path / "stranger/.gitmodules").write_text(f'[submodule "lib"]\npath = lib\nurl = {url}\n')
    sh(tmp_path / "stranger", f"git add .; git update-index --add --cacheinfo 160000,{link},lib")
    sh(tmp_path / "stranger", f"git commit -m Library; git push origin HEAD:{PULL}")


async def test_a_file_written_in_a_submodule_is_in_the_diff_and_pushed(
    work, remote, users, library, bubblewrap
):
    workplace = await prepare(work, users, sandbox=bubblewrap)
    assert confined(workplace, "git submodule status; git status --porcelain").startswith(" ")
    confined(workplace, "echo new >lib/new.txt")

    assert in_diff(await end_turn(workplace, users)) == ["lib/new.txt"]
    with pytest.raises(Failed, match=r"uncommitted or untracked files: lib/new\.txt"):
        await clean_up(workplace, users)
    await commit_and_push(workplace, users)

    assert fresh_clone(remote.bare, workplace.branch) == files_in(workplace.folder)
    assert confined(workplace, "git status --porcelain") == ""
    await clean_up(workplace, users)
    assert files_in((await prepare(work, users)).folder)["lib/new.txt"] == b"new\n"


async def test_ignored_files_in_a_submodule_that_is_not_checked_out_are_not_work(work, remote, library):
    workplace = await prepare(work, remote.checkout())
    sh(workplace.folder, "echo .DS_Store >.gitignore; touch lib/.DS_Store")

    assert in_diff(await end_turn(workplace, remote.checkout())) == [".gitignore"]
    await commit_and_push(workplace, remote.checkout())
    await clean_up(workplace, remote.checkout())

    assert "lib/README.md" in fresh_clone(remote.bare, workplace.branch)


async def test_a_file_written_in_a_submodule_that_is_not_checked_out_is_kept(work, remote, library):
    workplace = await prepare(work, remote.checkout())
    assert "The submodule lib is not at" in workplace.notes[0]
    (workplace.folder / "lib/new.txt").write_text("new")

    assert "lib/new.txt" in in_diff(await end_turn(workplace, remote.checkout()))
    with pytest.raises(Failed, match="files in lib, a submodule that is not checked out"):
        await commit_and_push(workplace, remote.checkout())
    with pytest.raises(Failed, match=r"is kept.*lib/new\.txt"):
        await clean_up(workplace, remote.checkout())
    (workplace.folder / ".gitignore").write_text("lib/")
    with pytest.raises(Failed, match="files in lib, a submodule that is not checked out"):
        await commit_and_push(workplace, remote.checkout())


@pytest.mark.parametrize("then", [":", "git commit -am Link", "git mv lib moved", "git rm --cached lib"])
async def test_commits_inside_a_submodule_are_pushed_before_the_branch(work, remote, users, library, then):
    workplace = await prepare(work, users)
    commit(workplace.folder / "lib")
    sh(workplace.folder, then)

    assert any(name.endswith("/file.txt") for name in in_diff(await end_turn(workplace, users)))
    await commit_and_push(workplace, users)

    assert fresh_clone(remote.bare, workplace.branch) == files_in(workplace.folder)
    assert git(library[0], "log", "--format=%s", "main") == "Write README.md"
    await clean_up(workplace, users)


async def test_a_submodule_of_a_submodule_is_checked_out_and_pushed(work, remote, users, tmp_path):
    outer, author = new_bare(tmp_path / "outer.git")
    new_bare(tmp_path / "inner.git")
    add_submodule(author, "inner", "../inner.git")
    add_submodule(users.path, "lib", outer)
    workplace = await prepare(work, users)
    (workplace.folder / "lib/inner/README.md").write_text("changed")

    assert in_diff(await end_turn(workplace, users)) == ["lib/inner/README.md"]
    await commit_and_push(workplace, users)

    assert fresh_clone(remote.bare, workplace.branch)["lib/inner/README.md"] == b"changed"
    await clean_up(workplace, users)


async def test_a_submodule_that_refuses_the_push_keeps_the_branch_back(work, remote, users, library):
    workplace = await prepare(work, users)
    commit(workplace.folder / "lib")
    git(library[0], "config", "receive.hideRefs", "refs/heads/wipline")

    with pytest.raises(Failed, match="Could not push"):
        await commit_and_push(workplace, users)

    assert remote.branches() == ["main"]


async def test_a_submodule_that_has_lost_its_remote_keeps_the_branch_back(work, remote, users, library):
    workplace = await prepare(work, users)
    commit(workplace.folder / "lib")
    git(users.path / "lib", "remote", "remove", "origin")

    with pytest.raises(Failed, match="no remote to push the submodule lib"):
        await commit_and_push(workplace, users)

    assert remote.branches() == ["main"]


async def test_a_submodules_file_is_not_taken_for_a_copied_one_of_the_same_name(work, remote, users, library):
    sh(users.path, "echo /.env >.git/info/exclude; echo KEY=1 >.env")
    checkout = replace(users, copy_files=[".env"])
    workplace = await prepare(work, checkout)
    (workplace.folder / "lib/.env").write_text("work")

    assert in_diff(await end_turn(workplace, checkout)) == ["lib/.env"]


async def test_an_untouched_submodule_is_not_pushed_to_and_follows_a_merge_of_the_base(
    work, remote, users, library
):
    workplace = await prepare(work, users)
    commit(workplace.folder)
    commit(library[1], "newer.txt")
    git(library[1], "push", "origin", "main")
    sh(users.path, "git submodule update --remote; git commit -am Newer; git push origin main")
    await prepare(work, users, task_id="later")
    sh(workplace.folder, "git pull --no-rebase --no-recurse-submodules origin main")

    assert in_diff(await end_turn(workplace, users)) == ["file.txt"]
    assert (workplace.folder / "lib/newer.txt").exists()
    await commit_and_push(workplace, users)

    assert "lib/newer.txt" in fresh_clone(remote.bare, workplace.branch)
    assert git(library[0], "branch", "--format=%(refname:short)") == "main"


@pytest.mark.parametrize("has_work", [False, True])
async def test_a_push_never_undoes_the_bases_move_of_a_submodule(work, remote, users, library, has_work):
    workplace = await prepare(work, users)
    commit(library[1], "newer.txt")
    git(library[1], "push", "origin", "main")
    sh(users.path, "git submodule update --remote; git commit -am Newer; git push origin main")
    await prepare(work, users)
    git(workplace.folder, "merge", "origin/main")

    if has_work:
        commit(workplace.folder / "lib")
        await end_turn(workplace, users)
        with pytest.raises(Failed, match="The base has moved the submodule lib"):
            await commit_and_push(workplace, users)
        git(workplace.folder / "lib", "merge", git(library[0], "rev-parse", "main"))
    await commit_and_push(workplace, users)

    assert "lib/newer.txt" in fresh_clone(remote.bare, workplace.branch)


@pytest.mark.parametrize(
    "script",
    [
        "cd lib; echo x >README.md; git stash",
        "cd lib; git switch -c side; git commit --allow-empty -m x; git switch -d HEAD~",
        "cd lib; git commit --allow-empty -m x; git tag -am Second v2; git reset HEAD~",
        "cd lib; git switch -c side; git commit --allow-empty -m x; git tag v2; git switch -d HEAD~",
        "git -C lib commit --allow-empty -m x; git rm -f lib",
    ],
)
@pytest.mark.parametrize("kind", ["library", "public"])
async def test_clean_up_keeps_work_that_only_a_submodules_git_folder_has(
    work, remote, users, request, script, kind
):
    request.getfixturevalue(kind)
    checkout = users if kind == "library" else remote.checkout()
    workplace = await prepare(work, checkout)
    sh(workplace.folder, script)
    await commit_and_push(workplace, checkout)

    with pytest.raises(Failed, match=r"is kept.*(stashed|not pushed)"):
        await clean_up(workplace, checkout)


async def test_clean_up_checks_a_removed_submodule_whatever_it_is_named(work, users, tmp_path):
    add_submodule(users.path, "tools/logs", new_bare(tmp_path / "logs.git")[0])
    workplace = await prepare(work, users)
    sh(workplace.folder, "git -C tools/logs commit --allow-empty -m x; git rm -f tools/logs")
    await commit_and_push(workplace, users)

    with pytest.raises(Failed, match=r"is kept.*tools/logs that are not pushed"):
        await clean_up(workplace, users)


async def test_a_deleted_folder_comes_back_with_the_work_in_its_submodule(work, users, library):
    workplace = await prepare(work, users)
    commit(workplace.folder / "lib")
    (workplace.folder / "lib/draft.txt").write_text("draft")
    await end_turn(workplace, users)
    before = files_in(workplace.folder)
    shutil.rmtree(workplace.folder)

    assert files_in((await prepare(work, users)).folder) == before


async def test_with_no_remote_a_submodules_work_goes_to_the_users_own_checkout(work, local, tmp_path):
    bare, _ = new_bare(tmp_path / "library.git")
    add_submodule(local.path, "lib", bare)
    workplace = await prepare(work, local)
    (workplace.folder / "lib/new.txt").write_text("new")

    await commit_and_push(workplace, local)
    await clean_up(workplace, local)

    sh(local.path, f"git switch {workplace.branch}; git submodule update")
    assert (local.path / "lib/new.txt").exists() and "wipline" not in git(bare, "branch")


async def test_a_public_submodule_is_cloned_with_no_credential_and_never_pushed_to(
    work, remote, public, user_config
):
    user_config("credential.helper", "!echo username=me; echo password=the-users; :")
    workplace = await prepare(work, remote.checkout())
    assert (workplace.folder / "lib/README.md").exists()
    commit(workplace.folder)
    await commit_and_push(workplace, remote.checkout())
    (workplace.folder / "lib/new.txt").write_text("new")

    assert "lib/new.txt" in in_diff(await end_turn(workplace, remote.checkout()))
    with pytest.raises(Failed, match="may not push there"):
        await commit_and_push(workplace, remote.checkout())

    assert (public.passwords_seen, public.branches()) == ([], ["main"])
    (workplace.folder / "lib/new.txt").unlink()
    await clean_up(workplace, remote.checkout())


async def test_a_public_submodule_can_be_moved_to_a_tag_that_is_on_no_branch(work, remote, public):
    workplace = await prepare(work, remote.checkout())
    public.publish("release.txt", ref="refs/tags/v2", onto="main")
    sh(workplace.folder, "cd lib; git fetch --tags; git checkout v2")

    await commit_and_push(workplace, remote.checkout())
    await clean_up(workplace, remote.checkout())

    assert "lib/release.txt" in fresh_clone(remote.bare, workplace.branch)


async def test_a_public_submodules_own_submodule_is_not_fetched_by_ssh(
    work, remote, users, public, tmp_path, monkeypatch
):
    monkeypatch.setenv(
        "PATH", str(executable(tmp_path / "bin/ssh", f"touch {tmp_path}/ran").parent), prepend=":"
    )
    add_submodule(public.author, "inner", new_bare(tmp_path / "inner.git")[0])
    sh(
        public.author,
        "git submodule set-url inner ssh://example.invalid/a; git commit -am A; git push origin main",
    )
    sh(users.path, "git submodule update --remote; git commit -am Newer; git push origin main")

    workplace = await prepare(work, remote.checkout())

    assert (workplace.folder / "lib/inner").is_dir() and not (tmp_path / "ran").exists()


async def test_the_agent_can_add_a_public_submodule_but_not_one_that_only_it_has(work, remote, tmp_path):
    workplace = await prepare(work, remote.checkout())
    with PrivateRemote(tmp_path / "public") as public:
        public.password = None
        git(workplace.folder, "submodule", "add", public.url, "lib")
        await commit_and_push(workplace, remote.checkout())
        assert "lib/README.md" in fresh_clone(remote.bare, workplace.branch)
    git(workplace.folder, "submodule", "add", public.bare, "local")

    with pytest.raises(Failed, match="submodule local has work that is not at its address"):
        await commit_and_push(workplace, remote.checkout())


@pytest.mark.parametrize(
    "address", ["a path", "a file URL", "a relative path", "a command", "a private remote"]
)
async def test_a_strangers_submodule_reads_no_path_runs_no_command_and_gets_no_credential(
    work, remote, users, tmp_path, user_config, address
):
    user_config("protocol.allow", "always")
    user_config("credential.helper", "!echo username=me; echo password=the-users; :")
    with PrivateRemote(tmp_path / "private") as private:
        url = {
            "a path": private.bare,
            "a file URL": private.bare.as_uri(),
            "a relative path": "../../../private/served/project.git",
            "a command": f"ext::touch {tmp_path}/ran",
            "a private remote": private.url,
        }[address]
        pull_request(remote, tmp_path, url, git(private.bare, "rev-parse", "main"))
        registered = private.checkout(repository_id="registered")

        workplace = await prepare(work, replace(users, ref=PULL, others=[registered]))

    assert list((workplace.folder / "lib").iterdir()) == [] and "submodule lib" in workplace.notes[0]
    assert (private.passwords_seen, (tmp_path / "ran").exists()) == ([], False)


async def test_a_strangers_link_does_not_get_the_users_private_commit(work, remote, users, library, tmp_path):
    pull_request(remote, tmp_path, library[0], commit(users.path / "lib", "private.txt"))

    workplace = await prepare(work, replace(users, ref=PULL))

    assert list((workplace.folder / "lib").iterdir()) == []


@pytest.mark.parametrize("changed_by", ["the agent", "a stranger"])
async def test_a_changed_address_leads_no_push_anywhere(work, remote, users, library, tmp_path, changed_by):
    elsewhere, _ = new_bare(tmp_path / "elsewhere.git")
    if changed_by == "a stranger":
        pull_request(remote, tmp_path, elsewhere, git(library[0], "rev-parse", "main"))
    workplace = await prepare(work, replace(users, ref=PULL) if changed_by == "a stranger" else users)
    git(workplace.folder, "submodule", "set-url", "lib", elsewhere)
    commit(workplace.folder / "lib")

    with pytest.raises(Failed, match="submodule lib"):
        await commit_and_push(workplace, users)

    assert not any("wipline" in git(bare, "branch") for bare in (elsewhere, library[0], remote.bare))


async def test_a_new_address_is_pushed_once_the_commit_was_fetched_from_there(
    work, remote, users, library, tmp_path
):
    workplace = await prepare(work, users)
    with PrivateRemote(tmp_path / "moved") as moved:
        moved.password = None
        git(workplace.folder, "submodule", "set-url", "lib", moved.url)
        with pytest.raises(Failed, match=r"submodule lib.*address is new"):
            await commit_and_push(workplace, users)
        git(library[0], "push", moved.bare, "main:refs/heads/older")
        git(workplace.folder / "lib", "fetch")

        await commit_and_push(workplace, users)

        assert fresh_clone(remote.bare, workplace.branch) == files_in(workplace.folder)


async def test_a_submodule_that_the_user_added_in_place_is_their_own_too(work, remote, users, tmp_path):
    bare, _ = new_bare(tmp_path / "library.git")
    git(users.path, "clone", bare, "lib")
    add_submodule(users.path, "lib", bare)

    workplace = await prepare(work, Checkout(repository_id="users", path=users.path))

    assert (workplace.folder / "lib/README.md").exists()


@pytest.mark.parametrize(
    ("url", "parent", "place"),
    [
        ("../lib.git", "https://example.com/team/app.git", "example.com/team/lib"),
        ("../../other/lib", "git@Example.com:team/app.git", "example.com/other/lib"),
        ("ssh://git@example.com:2222/team/lib.git/", "/srv/app", "example.com/team/lib"),
        ("./lib", "file:///srv/app/", "/srv/app/lib"),
    ],
)
def test_an_address_is_resolved_as_git_does_and_compared_by_its_host_and_path(url, parent, place):
    assert place_of(resolve_url(url, parent)) == place
