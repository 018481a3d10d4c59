import asyncio
import os
import shutil
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from support.git import PrivateRemote, commit_and_push, executable, git, prepare
from wipline.plugins import Failed
from wipline.plugins.local.executor import LocalExecutor

pytestmark = pytest.mark.slow

SERVER = """
import asyncio, pathlib, sys
from support.git import prepare
from wipline.plugins import Checkout

async def main(work, url, secret, name):
    checkout = Checkout(repository_id="project", url=url, secret=secret)
    await asyncio.gather(*(prepare(pathlib.Path(work), checkout, task_id=f"{name}{n}") for n in range(4)))

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture
def stalled(remote):
    """Set when the remote has taken a signed-in request, which it never answers."""
    reached, over = threading.Event(), threading.Event()

    def stall(request):
        if request.password:
            reached.set()
            return over.wait()
        return False

    remote.intercept = stall
    yield reached
    over.set()


def another_server(work, remote, name):
    command = [sys.executable, "-c", SERVER, work, remote.url, remote.password, name]
    return subprocess.Popen(command, cwd=Path(__file__).parent.parent)


def clones(work):
    return [path.name for path in (work / ".wipline/stores").iterdir()]


async def test_many_tasks_on_two_servers_share_one_clone(work, remote):
    servers = [another_server(work, remote, name) for name in ("first", "second")]

    assert [server.wait() for server in servers] == [0, 0]
    assert len(list(work.glob("*/README.md"))) == 8
    assert clones(work) == ["project.git"]


async def test_a_clone_that_was_killed_half_way_is_made_again(work, remote, stalled):
    server = another_server(work, remote, "killed")
    assert stalled.wait(60)
    for process in [server, *psutil.Process(server.pid).children(recursive=True)]:
        process.kill()
    server.wait()
    remote.intercept = None

    workplace = await prepare(work, remote.checkout())

    assert (workplace.folder / "README.md").exists()
    assert clones(work) == ["project.git"]


async def test_cancelling_ends_git_and_frees_the_repository(work, remote, stalled):
    others = set(psutil.Process().children(recursive=True))
    launch = asyncio.create_task(prepare(work, remote.checkout()))
    assert await asyncio.to_thread(stalled.wait, 60)
    started = set(psutil.Process().children(recursive=True)) - others

    launch.cancel()
    await asyncio.wait([launch])

    _, left = psutil.wait_procs(started, timeout=5)
    assert started and all(process.status() == psutil.STATUS_ZOMBIE for process in left)
    remote.intercept = None
    assert (await prepare(work, remote.checkout())).branch


@pytest.mark.parametrize("secret", [None, "wrong-secret"])
async def test_a_missing_or_wrong_secret_fails_without_a_prompt(work, remote, user_config, tmp_path, secret):
    user_config("core.askPass", executable(tmp_path / "ask", f"touch {tmp_path}/asked"))

    with pytest.raises(Failed, match=f"Could not fetch from {remote.url}.*connection has a secret"):
        await prepare(work, remote.checkout(secret=secret))

    assert not (tmp_path / "asked").exists()
    assert (await prepare(work, remote.checkout())).branch


async def test_an_error_that_repeats_the_secret_is_shown_without_it(work, remote):
    def repeat(request):
        if request.password:
            request.answer(403, {"Content-Type": "text/plain"}, f"{request.password} has expired".encode())
        return request.password

    remote.intercept = repeat

    with pytest.raises(Failed, match=r"remote: \*\*\* has expired"):
        await prepare(work, remote.checkout())


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"url": None}, "no usable address"),
        ({"url": "--upload-pack=false"}, "no usable address"),
        ({"secret": "hidden\n"}, "line break"),
    ],
)
async def test_a_malformed_address_or_secret_is_refused(work, remote, fields, reason):
    with pytest.raises(Failed, match=reason):
        await prepare(work, remote.checkout(**fields))


async def test_a_password_in_the_url_is_refused_and_not_repeated(work, remote):
    with pytest.raises(Failed, match="Move the password to a connection") as failure:
        await prepare(work, remote.checkout(url=remote.url.replace("//", "//user:hidden@")))

    assert "hidden" not in str(failure.value)


async def test_the_secret_reaches_no_file_argument_filter_or_script(
    work, remote, user_config, tmp_path, monkeypatch
):
    spy = f'echo "$@" >> {tmp_path}/arguments; exec {shutil.which("git")} "$@"'
    monkeypatch.setenv("PATH", f"{executable(tmp_path / 'bin/git', spy).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("WIPLINE_TOKEN", "the-servers-token")
    user_config("credential.helper", f"!cat >> {tmp_path}/stored; :")
    for direction in ("clean", "smudge"):
        user_config(f"filter.spy.{direction}", f"env >> {tmp_path}/{direction}; cat")
    remote.publish(".gitattributes", "* filter=spy\n")

    workplace = await prepare(work, remote.checkout(), setup_script="env > environment")
    await LocalExecutor().diff(workplace)
    await commit_and_push(workplace, remote.checkout())

    written = {path.name: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert {"arguments", "clean", "smudge", "environment"} <= written.keys()
    assert "stored" not in written
    for path in filter(Path.is_file, tmp_path.rglob("*")):
        assert remote.password.encode() not in path.read_bytes(), path
        assert b"the-servers-token" not in path.read_bytes(), path


@pytest.mark.parametrize("after_signing_in", [False, True])
async def test_the_secret_does_not_follow_a_redirect(work, remote, tmp_path, after_signing_in):
    with PrivateRemote(tmp_path / "elsewhere") as elsewhere:

        def redirect(request):
            if is_due := request.password or not after_signing_in:
                request.answer(302, {"Location": elsewhere.url.removesuffix("/project.git") + request.path})
            return is_due

        remote.intercept = redirect

        with pytest.raises(Failed, match="its new address"):
            await prepare(work, remote.checkout())

    assert elsewhere.passwords_seen == []


async def test_the_secret_does_not_follow_an_address_that_the_agent_rewrote(work, remote, tmp_path):
    workplace = await prepare(work, remote.checkout())
    with PrivateRemote(tmp_path / "elsewhere") as elsewhere:
        git(workplace.folder, "config", f"url.{elsewhere.url}.pushInsteadOf", remote.url)

        await commit_and_push(workplace, remote.checkout())

    assert (elsewhere.passwords_seen, workplace.branch in remote.branches()) == ([], True)


async def test_the_secret_does_not_go_through_a_proxy_that_the_agent_set(work, remote, tmp_path, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    workplace = await prepare(work, remote.checkout())
    with PrivateRemote(tmp_path / "proxy") as proxy:
        git(workplace.folder, "config", "http.proxy", proxy.url.removesuffix("/project.git"))

        with suppress(Failed):
            await commit_and_push(workplace, remote.checkout())

    assert (proxy.passwords_seen, workplace.branch in remote.branches()) == ([], True)


async def test_the_secret_reaches_no_command_that_the_agent_configured(work, remote, tmp_path):
    workplace = await prepare(work, remote.checkout())
    git(workplace.folder, "config", "core.alternateRefsCommand", f"env >> {tmp_path}/seen; :")
    (tmp_path / "seen").touch()
    newest = remote.publish()

    await commit_and_push(workplace, remote.checkout())
    later = await prepare(work, remote.checkout(), task_id="later")

    assert (remote.password in (tmp_path / "seen").read_text(), later.base_commit) == (False, newest)


async def test_an_address_with_a_secret_is_used_though_the_user_rewrites_its_host(
    work, remote, user_config, tmp_path
):
    user_config(f"url.{tmp_path}/nowhere/.insteadOf", remote.url.removesuffix("project.git"))

    workplace = await prepare(work, remote.checkout())
    await commit_and_push(workplace, remote.checkout())

    assert workplace.branch in remote.branches()
