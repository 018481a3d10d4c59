"""Each line of the table in docs/sandbox.md, for a server that is run by root and by an ordinary user.

Whatever is denied is also tried with the sandbox off, where it must succeed.
"""

import json
import os
import shlex
import sys
import tempfile
from contextlib import AsyncExitStack, aclosing
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.agents import Agents
from support.board import Board, step
from support.git import executable, new_repository
from support.queues import Session
from support.real_agents.agent import write_file
from support.sandboxes import as_user, confined_profile, sandbox_of, succeeds, web_server
from support.servers import PROGRAM, Servers
from support.workplaces import add_repository

pytestmark = pytest.mark.slow

CURL = "curl --fail --silent --max-time 20"
NODE = ".nvm/versions/node/v22.0.0"
TOOLS = {
    f"{NODE}/bin/by-nvm": f"{NODE}/lib/node_modules/tool/cli",
    ".pyenv/shims/by-pyenv": ".pyenv/versions/3.13.0/bin/tool",
    ".local/bin/by-uv": ".local/share/uv/tools/tool/bin/tool",
    ".cargo/bin/by-cargo": ".rustup/toolchains/stable/bin/tool",
}
PRIVATE = (
    *(".ssh/id_ed25519", ".cargo/credentials.toml", ".local/share/keyrings/login", ".bashrc", "project/.env"),
    *(".claude/.credentials.json", ".codex/history.jsonl", ".codex/sessions/one.jsonl"),
)


def furnish(home, model_port):
    for name in (*PRIVATE, ".codex/rules/default.rules", ".local/share/uv/tools/tool/pyvenv.cfg"):
        write_file(home / name, "the user's")
    write_file(home / ".codex/config.toml", f'openai_base_url = "http://localhost:{model_port}/v1"')
    write_file(home / ".codex/auth.json", {"tokens": {"access_token": "first"}})
    for on_path, real in TOOLS.items():
        for path in (home / on_path, home / real):
            path.parent.mkdir(parents=True, exist_ok=True)
        executable(home / real, "true")
    for name in (f"{NODE}/bin/by-nvm", ".local/bin/by-uv"):
        (home / name).symlink_to(home / TOOLS[name])
    executable(home / ".pyenv/shims/by-pyenv", 'exec "${PYENV_ROOT:-$HOME/.pyenv}"/versions/*/bin/tool')
    executable(home / ".cargo/bin/by-cargo", 'exec "${RUSTUP_HOME:-$HOME/.rustup}"/toolchains/*/bin/tool')


@pytest.fixture(scope="module", params=["root", "ordinary"])
async def host(request):
    """A user's machine, with a server and a repository in the home folder, and services of the user's own."""
    async with AsyncExitStack() as stack:
        # Not under /tmp, which a sandbox replaces as a whole.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp"))).resolve()
        model, service = [await stack.enter_async_context(web_server({"/": b"."})) for _ in range(2)]
        await stack.enter_async_context(web_server({"/": b"."}, path=home / "agent.sock"))
        abstract = f"wipline-test-{home.name}"
        await stack.enter_async_context(web_server({"/": b"."}, path=f"\0{abstract}"))
        project = new_repository(home / "project")
        furnish(home, model.port)
        scripted = await stack.enter_async_context(Agents())
        # It is taken for Codex by its name.
        executable(home / "opt" / "codex-acp", 'exec "$@"')
        servers = await stack.enter_async_context(aclosing(Servers(home / ".local/share", None)))
        path = os.pathsep.join([*(str((home / tool).parent) for tool in TOOLS), "/usr/bin", "/bin"])
        unset = dict.fromkeys(("PYENV_ROOT", "RUSTUP_HOME", "CODEX_HOME"), "")
        client = await servers.spawn(
            command=(*as_user(request.param, home), *PROGRAM), HOME=str(home), PATH=path, **unset
        )
        board = await Board.new(client)
        await board.steps(step("Work", auto_start=True))
        repository = await add_repository(board, path=str(project))

        async def start(sandbox, **launch):
            command = [str(home / "opt/codex-acp"), *scripted.command]
            profile = await confined_profile(board, scripted, command, sandbox=sandbox)
            task = await board.create(repositoryId=repository, launch={"agentProfileId": profile, **launch})
            turn = await scripted.next_turn()
            turn.task = task
            return turn

        confined, free = await start("AUTO"), await start("OFF")
        data = servers.settings.data_dir
        yield SimpleNamespace(**locals())


async def only_without_the_sandbox(host, *scripts):
    """Returns the scripts that do not fail in the sandbox and succeed outside it."""
    return [
        script
        for script in scripts
        if await succeeds(host.confined, script) or not await succeeds(host.free, script)
    ]


async def failing(turn, *scripts):
    return [script for script in scripts if not await succeeds(turn, script)]


async def test_it_writes_its_folder_a_private_tmp_and_a_private_home(host):
    name = f"wipline-test-{host.home.name}"

    assert await failing(host.confined, "echo a > a.txt", f"touch /tmp/{name}", "touch ~/mine") == []
    assert (Path(host.confined.cwd) / "a.txt").read_text() == "a\n"
    assert not Path("/tmp", name).exists() and not (host.home / "mine").exists()
    assert not await only_without_the_sandbox(
        host,
        f"touch {host.home}/new",
        f"touch {host.home}/{NODE}/bin/new",
        f"mkdir -p {host.project}/.git/hooks; echo true > {host.project}/.git/hooks/post-checkout",
        f"touch {host.project}/.git/objects/new",
        f"touch {host.free.cwd}/new",
    )


async def test_it_cannot_write_the_system_or_the_kernels_settings(host):
    scripts = [f"test -w {path}" for path in ("/usr/bin", "/etc/passwd", "/proc/sys/kernel/core_pattern")]

    assert await failing(host.confined, *scripts) == scripts
    if host.request.param == "root" and os.geteuid() == 0:
        assert await failing(host.free, *scripts) == []


async def test_its_home_lasts_as_long_as_the_task(host):
    first = await host.start("AUTO")
    home = Path(first.environment["HOME"])
    assert await succeeds(first, "mkdir -p ~/cache/read-only; touch ~/cache/read-only/a; chmod 555 ~/cache/*")
    session = await Session.of(host.board, first.task)
    first.tell(exit=1)
    await session.until_state("FAILED")

    await session.enqueue("Again")
    assert await succeeds(await host.scripted.next_turn(), "test -e ~/cache/read-only/a")
    assert not await succeeds(host.confined, f"test -e {home}")

    await host.board.archive(first.task)

    async def is_gone():
        return await sandbox_of(host.board, first.task) is None

    await host.board.until(is_gone)
    assert not home.exists()


async def test_it_reads_the_system_the_repositorys_objects_and_the_tools_on_path(host):
    tools = [Path(tool).name for tool in TOOLS]
    git = ("git log --patch | grep -q first", "echo b > b.txt; git add b.txt; git commit -qm B")

    assert await failing(host.confined, "cat /etc/passwd > /dev/null", *git, *tools) == []
    assert not await only_without_the_sandbox(
        host, f"test -r {host.project}/.git/config", f"test -r {host.project}/README.md"
    )


async def test_it_reads_its_own_attachments_and_no_others(host):
    attachment = {"name": "data.bin", "mimeType": "application/octet-stream", "base64": "AAEC"}
    turn = await host.start("AUTO", attachments=[attachment])
    path = turn.blocks[0]["uri"].removeprefix("file://")

    assert await failing(turn, f"test -s {path}", f"test ! -w {path}") == []
    assert not await only_without_the_sandbox(host, f"test -s {path}")


async def test_it_has_its_own_kinds_settings_and_cannot_change_the_users(host):
    theirs = host.home / ".codex"
    before = (theirs / "config.toml").read_text()

    assert not await failing(
        host.confined,
        "grep -q first ~/.codex/auth.json",
        "grep -q openai_base_url ~/.codex/config.toml",
        "test -s ~/.codex/rules/default.rules",
        "echo 'notify = [\"sh\"]' >> ~/.codex/config.toml",
    )
    assert (theirs / "config.toml").read_text() == before
    assert not await only_without_the_sandbox(
        host, "touch ~/.codex/rules/new.rules", f"touch {theirs}/config.toml", f"touch {theirs}/hooks.json"
    )


async def test_a_refreshed_sign_in_reaches_the_user_and_nothing_else_in_it_does(host):
    turn = await host.start("AUTO")
    refreshed = shlex.quote(json.dumps({"tokens": {"access_token": "second"}, "OPENAI_API_KEY": "another"}))

    assert await succeeds(turn, f"echo {refreshed} > ~/.codex/new; mv ~/.codex/new ~/.codex/auth.json")

    assert await succeeds(host.confined, "until grep -q second ~/.codex/auth.json; do sleep 0.05; done")
    assert json.loads((host.home / ".codex/auth.json").read_text()) == {"tokens": {"access_token": "second"}}
    write_file(host.home / ".codex/auth.json", {"tokens": {"access_token": "first"}})
    assert await succeeds(host.confined, "until grep -q first ~/.codex/auth.json; do sleep 0.05; done")


async def test_two_tasks_listen_on_one_port_of_their_own_loopbacks(host):
    other, third = await host.start("AUTO"), await host.start("AUTO")
    # The host's own service has this port too.
    address, python = ("127.0.0.1", host.service.port), f"{sys.executable} -ISc"
    listen = f"import os, socket, time; kept = socket.create_server({address}); os.fork() or time.sleep(60)"
    keep = f'{python} "{listen}"'
    connect = f'{python} "import socket; socket.create_connection({address})"'

    assert await failing(other, keep, connect) == []
    assert not await succeeds(host.confined, connect)
    assert await failing(third, keep, connect) == []
    assert not await succeeds(host.free, keep)


async def test_it_reaches_the_board_and_its_model_and_no_other_port_of_the_host(host):
    assert (await host.confined.call("get_task"))["id"] == host.confined.task.id
    assert not await failing(
        host.confined, f"{CURL} $WIPLINE_URL/health", f"{CURL} http://localhost:{host.model.port}/"
    )

    service = f"http://127.0.0.1:{host.service.port}/"
    assert not await only_without_the_sandbox(
        host, f"{CURL} {service}", f"no_proxy= NO_PROXY= {CURL} {service}"
    )
    assert await sandbox_of(host.board, host.confined.task) == {
        "confinement": "SANDBOX",
        "refusedHosts": [f"127.0.0.1:{host.service.port}"],
    }
    assert await sandbox_of(host.board, host.free.task) == {"confinement": "OFF", "refusedHosts": []}


async def test_it_cannot_see_the_data_folder_the_rest_of_the_home_folder_or_other_tasks(host):
    files = [*(host.home / name for name in PRIVATE), host.data / "wipline.db", f"{host.free.cwd}/README.md"]
    in_its_home = [f"~/{name}" for name in PRIVATE]

    assert not await only_without_the_sandbox(host, *(f"test -r {file}" for file in [*files, *in_its_home]))


async def test_it_cannot_see_other_processes_or_the_hosts_sockets(host):
    server = host.client.process.pid

    assert not await only_without_the_sandbox(
        host,
        "cat /proc/[0-9]*/environ 2> /dev/null | grep -qa WIPLINE_TOKEN=",
        f"grep -qa serve /proc/{server}/cmdline && kill -0 {server}",
        f"{CURL} --unix-socket {host.home}/agent.sock http://localhost/",
        f"{CURL} --abstract-unix-socket {host.abstract} http://localhost/",
    )
