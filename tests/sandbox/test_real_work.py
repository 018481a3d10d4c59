"""Everyday work inside the sandbox. The index is the test's own, under a name that counts as public."""

import hashlib
import io
import json
import os
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from support.board import step
from support.git import executable
from support.real_agents.agent import write_file
from support.sandboxes import confined_profile, confined_turn, sandbox_of, succeeds, web_server
from support.sessions import launch_failed
from support.workplaces import executor_profile
from wipline.runtime.sandbox import bubblewrap, network, proxy

pytestmark = pytest.mark.slow

WHEEL = "tiny-1.0-py3-none-any.whl"


def wheel():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("tiny.py", "")
        archive.writestr("tiny-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n")
        archive.writestr(
            "tiny-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        archive.writestr("tiny-1.0.dist-info/RECORD", "")
    return content.getvalue()


def tarball():
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        for name, text in {"package.json": b'{"name": "tiny", "version": "1.0.0"}', "index.js": b""}.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    return content.getvalue()


@pytest.fixture
async def index(monkeypatch):
    async def look_up(host):
        return {"packages.test": ["127.0.0.1"], "inner.test": ["127.0.0.2"]}.get(host, [])

    monkeypatch.setattr(proxy, "_look_up", look_up)
    monkeypatch.setattr(proxy, "is_public", lambda ip, _: ip == "127.0.0.1")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    pages = {"/simple/tiny/": f'<a href="/{WHEEL}">{WHEEL}</a>'.encode(), f"/{WHEEL}": wheel()}
    async with web_server(pages) as server:
        url = f"http://packages.test:{server.port}"
        pages["/tiny.tgz"] = tarball()
        dist = {"tarball": f"{url}/tiny.tgz", "shasum": hashlib.sha1(pages["/tiny.tgz"]).hexdigest()}
        versions = {"1.0.0": {"name": "tiny", "version": "1.0.0", "dist": dist}}
        pages["/tiny"] = json.dumps(
            {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        ).encode()
        yield url


@pytest.mark.parametrize(
    "script",
    [
        "python -m venv v; . v/bin/activate; "
        "pip install -i $I/simple --trusted-host packages.test tiny; python -m tiny",
        "uv venv -q; uv pip install --index-url $I/simple tiny; .venv/bin/python -m tiny",
        "npm install --no-audit --registry $I tiny; node -e 'require(\"tiny\")'",
    ],
    ids=["pip", "uv", "npm"],
)
async def test_a_package_is_installed_through_the_proxy(index, board, scripted, script):
    task, turn = await confined_turn(board, scripted, sandboxInternet=True)

    assert await succeeds(turn, f"I={index}; {script}")
    assert (await sandbox_of(board, task))["refusedHosts"] == []


async def test_the_set_up_script_is_confined_and_shares_the_agents_home(index, board, scripted, tmp_path):
    write_file(tmp_path / "private", "")
    script = f"curl -fso ~/got {index}/{WHEEL}; test ! -e {tmp_path}/private; curl -s http://inner.test/"
    executor = await executor_profile(board, setup_script=script)

    task, turn = await confined_turn(board, scripted, sandboxInternet=True, executorProfileId=executor)

    assert await succeeds(turn, "test -s ~/got")
    assert (await sandbox_of(board, task))["refusedHosts"] == ["inner.test:80"]


async def test_a_set_up_script_that_fails_names_the_hosts_that_it_was_refused(
    index, servers, board, scripted
):
    executor = await executor_profile(board, setup_script=f"curl -fs {index}/{WHEEL}")
    await confined_profile(board, scripted, sandboxInternet=False, executorProfileId=executor)
    await board.steps(step("Work", auto_start=True))

    task = await launch_failed(board, await board.create())

    assert f"The sandbox refused {index.removeprefix('http://')}." in task.launch["error"]
    assert not [*servers.settings.agents_folder().glob(".wipline/homes/*")]


async def test_a_test_suite_listens_on_the_boards_own_port_and_calls_itself(board, scripted):
    port = board.client.url.rpartition(":")[2]
    _, turn = await confined_turn(board, scripted)

    serve = f"echo mine > page; {sys.executable} -m http.server -b 127.0.0.1 {port} &"
    fetch = f"curl -s --retry 20 --retry-connrefused http://localhost:{port}/page | grep -q mine"

    assert await succeeds(turn, f"{serve} {fetch}")


async def test_the_profiles_paths_and_hosts_are_added_and_found_under_the_home(
    board, scripted, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    for name in (".npmrc", ".cache/uv/old", ".cache/other"):
        write_file(home / name, "the user's")
    async with web_server({"/": b"."}) as database:
        settings = {"sandboxReadPaths": ["~/.npmrc"], "sandboxWritePaths": [f"{home}/.cache/uv/"]}
        _, turn = await confined_turn(
            board, scripted, sandboxHosts=[f"LocalHost:{database.port}"], **settings
        )

        assert await succeeds(turn, f"curl -fs http://127.0.0.1:{database.port}/")
    assert await succeeds(turn, "test -s ~/.npmrc; test ! -w ~/.npmrc; test ! -e ~/.cache/other")
    assert await succeeds(turn, "touch ~/.cache/uv/new")
    assert (home / ".cache/uv/new").exists()


async def test_connections_past_the_limit_wait_and_are_served_later(board, scripted, monkeypatch):
    monkeypatch.setattr(network, "MOST_CONNECTIONS", 3)
    _, turn = await confined_turn(board, scripted)
    script = f"""
import socket
first, second, third = (socket.create_connection(("127.0.0.1", {network.PROXY.port})) for _ in range(3))
for each in (third, second):
    each.sendall(b"Nothing\\r\\n\\r\\n" if each is third else b"Noth")
third.settimeout(0.5)
try:
    raise SystemExit(third.recv(1))
except TimeoutError:
    first.close()
third.settimeout(20)
assert third.recv(12) == b"HTTP/1.1 400"
"""

    assert await succeeds(turn, f"{sys.executable} -IS - <<'END'\n{script}\nEND")


async def test_bubblewrap_itself_has_neither_the_agents_libraries_nor_the_servers_proxy(
    board, scripted, monkeypatch
):
    monkeypatch.setenv("LD_LIBRARY_PATH", ":/nowhere")
    monkeypatch.setenv("HTTPS_PROXY", "http://name:a-password@127.0.0.1:1")

    _, turn = await confined_turn(board, scripted, environment=["LD_LIBRARY_PATH"])

    assert turn.environment["LD_LIBRARY_PATH"] == ":/nowhere"
    assert await succeeds(turn, "cat /proc/1/environ > seen; grep -qa PATH= seen")
    assert not await succeeds(turn, "grep -qa -e LD_LIBRARY -e a-password seen")


async def test_a_folder_on_path_gives_its_programs_and_not_the_data_beside_them(
    board, scripted, tmp_path, monkeypatch
):
    private = ("brew/var/postgres/table", "project/.env", "project/.git/config")
    for name in (*private, "brew/Cellar/tool/library"):
        write_file(tmp_path / name, "")
    for name in ("brew/bin/brewed", "project/own"):
        monkeypatch.setenv("PATH", str(executable(tmp_path / name, "true").parent), prepend=os.pathsep)

    _, turn = await confined_turn(board, scripted)

    assert await succeeds(turn, f"brewed; own; test -e {tmp_path}/brew/Cellar/tool/library")
    assert await succeeds(turn, "; ".join(f"test ! -e {tmp_path / name}" for name in private))


async def test_a_private_file_of_the_system_is_there_only_if_it_is_named(
    board, scripted, tmp_path, monkeypatch
):
    for name in ("named", "other"):
        write_file(tmp_path / "etc" / name, "a key")
    monkeypatch.setattr(bubblewrap, "private_files", (tmp_path / "etc").iterdir)
    monkeypatch.setattr(bubblewrap, "SYSTEM", (*bubblewrap.SYSTEM, tmp_path / "etc"))
    monkeypatch.setenv("KEY_FILE", str(tmp_path / "etc/named"))

    _, turn = await confined_turn(board, scripted, environment=["KEY_FILE"])

    assert await succeeds(turn, f"test -s $KEY_FILE; test ! -s {tmp_path}/etc/other")
