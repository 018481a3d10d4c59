import shutil
from dataclasses import replace

import pytest

from support.git import (
    PrivateRemote,
    commit_and_push,
    confined,
    end_turn,
    files_in,
    fresh_clone,
    git,
    prepare,
    sh,
)
from wipline.plugins import Failed
from wipline.plugins.local.executor import LocalExecutor

pytestmark = pytest.mark.usefixtures("lfs")

TRACK = "git lfs install --local; git lfs track '*.bin'"


@pytest.fixture
def tracked(remote, tmp_path):
    """Someone else's clone, which has pushed `old.bin` through Git LFS."""
    git(tmp_path, "clone", remote.bare, "other")
    sh(tmp_path / "other", f"{TRACK}; echo old >old.bin; git add .; git commit -m Large; git push")
    return tmp_path / "other"


@pytest.fixture(params=["path", "url"])
def checkout(request, remote, users):
    return users if request.param == "path" else remote.checkout()


@pytest.mark.parametrize("then", [":", "git add .; git commit -m One; echo newer >new.bin"])
async def test_a_file_that_lfs_tracks_is_checked_out_and_pushed(
    work, remote, tracked, checkout, bubblewrap, then
):
    workplace = await prepare(work, checkout, sandbox=bubblewrap)
    assert confined(workplace, "cat old.bin; git status --porcelain") == "old"
    confined(workplace, f"echo new >new.bin; {then}")

    await commit_and_push(workplace, checkout)

    assert fresh_clone(remote.bare, workplace.branch) == files_in(workplace.folder)
    assert git(remote.bare, "show", f"{workplace.branch}:new.bin").startswith("version https://git-lfs")
    assert "new.bin" in fresh_clone(
        remote.bare, git(remote.bare, "rev-parse", workplace.branch + "~" * (then != ":"))
    )
    await LocalExecutor().clean_up(workplace, checkout)


async def test_a_confined_agent_can_merge_a_base_with_new_lfs_files(work, tracked, checkout, bubblewrap):
    workplace = await prepare(work, checkout, sandbox=bubblewrap)
    sh(tracked, "echo later >later.bin; git add .; git commit -m Later; git push")

    await prepare(work, checkout, sandbox=bubblewrap)

    assert confined(workplace, "git merge -q origin/main; cat later.bin") == "later"


async def test_with_no_remote_the_contents_go_to_the_users_repository(work, local):
    workplace = await prepare(work, local)
    sh(workplace.folder, f"{TRACK}; echo new >new.bin")

    await commit_and_push(workplace, local)
    await LocalExecutor().clean_up(workplace, local)

    assert sh(local.path, f"git lfs install --local >&2; git switch {workplace.branch}; cat new.bin") == "new"


async def test_a_deleted_folder_comes_back_with_its_large_files(work, tracked, users):
    workplace = await prepare(work, users)
    (workplace.folder / "new.bin").write_text("new")
    await end_turn(workplace, users)
    before = files_in(workplace.folder)
    shutil.rmtree(workplace.folder)

    assert files_in((await prepare(work, users)).folder) == before


@pytest.mark.parametrize("planted", ["nothing", "other contents", "a link", "a linked folder"])
async def test_a_pointer_without_its_contents_fails_the_push(work, remote, tracked, users, tmp_path, planted):
    workplace = await prepare(work, users)
    (tmp_path / "secret").write_text("the user's")
    (workplace.folder / "new.bin").write_text(git(tmp_path, "lfs", "pointer", "--file=secret") + "\n")
    oid = (workplace.folder / "new.bin").read_text().split()[3].removeprefix("sha256:")
    (stored := workplace.folder / ".git/lfs/objects" / oid[:2] / oid[2:4] / oid).parent.mkdir(parents=True)
    if planted == "a link":
        stored.symlink_to(tmp_path / "secret")
    elif planted == "a linked folder":
        shutil.copy(tmp_path / "secret", tmp_path / oid)
        stored.parent.rmdir()
        stored.parent.symlink_to(tmp_path)
    elif planted == "other contents":
        stored.write_text("not theirs")

    with pytest.raises(Failed, match=r"only Git LFS pointers.*new\.bin"):
        await commit_and_push(workplace, users)

    assert remote.branches() == ["main"]


async def test_an_earlier_version_can_be_put_back(work, remote, tracked, checkout):
    sh(tracked, "echo newer >old.bin; git commit -am Newer; git push")
    workplace = await prepare(work, checkout)
    sh(workplace.folder, "git show HEAD~:old.bin >old.bin")

    await commit_and_push(workplace, checkout)

    assert fresh_clone(remote.bare, workplace.branch)["old.bin"] == b"old\n"


async def test_versions_that_someone_else_pushed_to_the_branch_do_not_fail_the_push(work, remote, tracked):
    checkout = remote.checkout()
    workplace = await prepare(work, checkout)
    sh(
        tracked,
        f"for n in 1 2; do echo $n >old.bin; git commit -am $n; done; git push origin @:{workplace.branch}",
    )
    await prepare(work, checkout)
    sh(workplace.folder, f"GIT_LFS_SKIP_SMUDGE=1 git merge origin/{workplace.branch}; echo new >new.bin")

    await commit_and_push(workplace, checkout)

    assert {"old.bin": b"2\n", "new.bin": b"new\n"}.items() <= fresh_clone(
        remote.bare, workplace.branch
    ).items()


async def test_contents_outlast_a_clean_up_when_the_agent_pushed_only_their_pointer(work, remote, tracked):
    checkout = remote.checkout()
    workplace = await prepare(work, checkout)
    sh(
        workplace.folder,
        f"echo new >new.bin; git add .; git commit -m New; git push --no-verify {remote.bare} @",
    )

    await LocalExecutor().clean_up(workplace, checkout)
    await commit_and_push(await prepare(work, checkout), checkout)

    assert fresh_clone(remote.bare, workplace.branch)["new.bin"] == b"new\n"


async def test_lfsconfig_leads_no_request_anywhere(work, remote, tracked, checkout, tmp_path):
    with PrivateRemote(tmp_path / "elsewhere") as elsewhere:
        requests = []
        elsewhere.intercept = lambda request: requests.append(request.path)
        for folder in (tracked, remote.author):
            (folder / ".lfsconfig").write_text(f"[lfs]\nurl = {elsewhere.url}/info/lfs\n")
        sh(remote.author, "git switch -c theirs; git add .; git commit -m Address")
        sh(tracked, "git add .; git commit -m Address; git push --no-verify origin HEAD:refs/pull/1/head")

        workplace = await prepare(work, replace(checkout, ref="refs/pull/1/head"))
        (workplace.folder / "new.bin").write_text("new")
        with pytest.raises(Failed, match=r"\.lfsconfig sets lfs\.url"):
            await commit_and_push(workplace, checkout)

    assert ((workplace.folder / "old.bin").read_text(), requests) == ("old\n", [])


async def test_contents_that_cannot_be_fetched_are_noted(work, remote, tracked, checkout):
    shutil.rmtree(remote.bare / "lfs")

    workplace = await prepare(work, checkout)

    assert "only pointers: old.bin" in workplace.notes[0]
    await commit_and_push(workplace, checkout)


async def test_without_git_lfs_the_task_says_so(work, tracked, users, tmp_path, monkeypatch, user_config):
    (tmp_path / "bin").mkdir()
    for name in ("git", "sh", "env", "ls", "cp", "rm", "mv"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")

    assert "git-lfs is not installed" in (await prepare(work, users)).notes[0]
