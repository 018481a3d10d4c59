"""The wheel, and as much of the container files as can be run without a Docker engine."""

import asyncio
import json
import re
import shutil
import signal
import sys
from urllib.parse import urlsplit
from zipfile import ZipFile

import pytest
from ruamel.yaml import YAML

from support.board import Board
from support.client import Client
from support.installs import CHECKOUT, UV, succeed
from support.programs import PATIENCE_SECONDS, run, started
from support.turns import busy_session

DOCKERFILE = (CHECKOUT / "Dockerfile").read_text()
SERVICES = YAML(typ="safe").load(CHECKOUT / "compose.yaml")["services"]


@pytest.mark.slow
def test_a_wheel_built_from_what_the_image_copies_holds_every_file_of_the_package(tmp_path):
    copied = [
        name for line in re.findall(r"^COPY (?!--)(.*) \S+$", DOCKERFILE, re.M) for name in line.split()
    ]
    for name in copied:
        (shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy)(CHECKOUT / name, tmp_path / name)
    # The build leaves out what this names, in a checkout.
    shutil.copy(CHECKOUT / ".gitignore", tmp_path)

    succeed(*UV, "build", "--python", sys.executable, cwd=tmp_path)

    with ZipFile(next(tmp_path.glob("dist/*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if name.startswith("wipline/")}
    files = [each for each in CHECKOUT.glob("wipline/**/*") if each.is_file() and each.suffix != ".pyc"]
    assert packed == {each.relative_to(CHECKOUT).as_posix() for each in files}
    for kind in ("templates/.*html", "static/.*js", "static/.*css", "locales/.*po", "versions/.*py", "yaml"):
        assert any(re.search(f"{kind}$", name) for name in packed), kind
    assert re.findall(r"^!(.*)", (CHECKOUT / ".dockerignore").read_text(), re.M) == copied


def test_compose_has_no_default_secret_and_keeps_the_owners_token_from_the_worker():
    secrets = [
        value
        for service in SERVICES.values()
        for name, value in service["environment"].items()
        if value and re.search("PASSWORD|TOKEN|KEY", name)
    ]

    assert secrets and all(re.fullmatch(r"\$\{\w+:\?.*}", value) for value in secrets)
    assert "WIPLINE_TOKEN" not in SERVICES["worker"]["environment"]
    assert urlsplit(SERVICES["api"]["environment"]["WIPLINE_DATABASE_URL"]).password is None


@pytest.mark.parametrize("cluster", ["postgres"], indirect=True)
@pytest.mark.no_tables
async def test_the_commands_of_compose_serve_a_board_and_run_its_agent(servers, scripted, tmp_path):
    def start(name, *more):
        given = dict(re.findall(r"(WIPLINE_\w+)=(\S+)", DOCKERFILE)) | SERVICES[name]["environment"]
        variables = {
            key: re.sub(r"\$\{.*}", "a-secret", value).replace("/var/lib/wipline", str(tmp_path / name))
            for key, value in given.items()
            if value
        }
        variables["WIPLINE_DATABASE_URL"] = servers.settings.database_url
        command = [each.replace("0.0.0.0", "127.0.0.1") for each in SERVICES[name]["command"]]
        return started(sys.executable, "-m", "wipline", *command, *more, **variables)

    async with start("api", "--port", 0) as api, start("worker") as worker:
        client = Client(await url_of(api), "a-secret")
        async with client.http:
            await (board := await Board.new(client)).profile(scripted.command)
            session, turn = await busy_session(scripted, board)
            turn.finish()
            await session.until_state("IDLE")
        *_, check = SERVICES["api"]["healthcheck"]["test"]
        healthy = await run(
            sys.executable, "-c", check.replace("http://127.0.0.1:8420", client.url), no_proxy="*"
        )
        stop = signal.Signals[re.search(r"STOPSIGNAL (\w+)", DOCKERFILE)[1]]

        assert turn.cwd.startswith(str(tmp_path / "worker"))
        assert [healthy.status, (await worker.end(stop)).status, (await api.end(stop)).status] == [0, 0, 0]


async def url_of(server):
    async with asyncio.timeout(PATIENCE_SECONDS):
        async for line in server.process.stderr:
            if url := json.loads(line).get("url"):
                return url
    raise AssertionError(await server.end())
