"""`wipline doctor`. Its services are stand-ins."""

import json
import os
import sys

import pytest
from httpx2 import Response

from support.contents import contents, run_sql
from support.git import new_repository
from support.github import GitHubStandIn
from support.github_polls import external_id
from support.github_records import Organization
from support.plugins import install
from support.postgres import Cluster, find_binaries, free_port
from support.watches import connect, create_watch, polled_watch
from support.workplaces import add_repository, executor_profile
from wipline.domain.commands.pull_requests import RecordPullRequest
from wipline.domain.core.actors import SERVER
from wipline.ops.doctor import credentials, programs
from wipline.ops.doctor.database import check_database
from wipline.plugins.registry import Plugins
from wipline.plugins.testing import local_service
from wipline.runtime.sandbox.host import Sandboxes

pytestmark = pytest.mark.slow

on_sqlite = pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)


@pytest.fixture
def github(node_modules):
    with GitHubStandIn(node_modules) as github:
        yield github


async def config_of(servers):
    return (await check_database(servers.settings.database()))[1]


async def of_the_database(url):
    return [(each.verdict, each.text) for each in (await check_database(url))[0]]


async def of_the_watches(servers):
    return [
        (each.verdict, each.text)
        for each in await credentials.check_watches(await config_of(servers), Plugins())
    ]


@on_sqlite
async def test_a_sound_installation_passes_with_or_without_its_server_and_is_not_changed(
    servers, board, github, wipline, monkeypatch, scripted
):
    monkeypatch.setenv("FORGE_TOKEN", github.token)
    await board.steps("Work")
    await board.profile([*scripted.command, "--key", "an-argument"])
    await polled_watch(
        board, kind="github-review", connectionId=await connect(board, github.url, "FORGE_TOKEN")
    )
    github.add(3)
    folder = servers.settings.data_dir

    async with wipline("doctor", "--data-dir", folder) as program:
        beside = await program.end()
    assert await board.tasks() == []
    await board.client.stop()
    files = {each: each.read_bytes() for each in folder.iterdir()}
    async with wipline("doctor", "--data-dir", folder, "--json") as program:
        alone = await program.end()

    assert (beside.status, beside.errors, alone.status) == (0, "", 0)
    assert [line.split()[:2] for line in beside.output.splitlines()] == [
        ["ok", subject] for subject in ("database:", "plugins:", "git:", "sandbox:", "agent", "watch")
    ]
    assert json.loads(alone.output)[-1]["text"] == "127.0.0.1 answered a request with FORGE_TOKEN."
    assert github.token not in beside.output and "an-argument" not in beside.output
    assert {each: each.read_bytes() for each in folder.iterdir()} == files


@on_sqlite
async def test_each_failure_is_named_with_what_to_do_and_no_secret(
    servers, board, wipline, tmp_path, monkeypatch
):
    await board.steps("Work")
    await board.profile(preset="codex")
    await add_repository(board, "shop", path=str(new_repository(tmp_path / "shop")))
    input = {"workspaceId": board.id, "secretVariable": "NO_HOOK"}
    with local_service(
        lambda request: Response(401, json={"message": request.headers["authorization"]})
    ) as url:
        for variable in ("WRONG_TOKEN", "NO_TOKEN"):
            await polled_watch(board, kind="github-review", connectionId=await connect(board, url, variable))
        await board.client.mutate("listenerCreate", input=input | {"settings": {"url": url}})
        install(tmp_path, monkeypatch, {"broken": "a_broken"}, "import no_such_module")
        variables = {
            "PYTHONPATH": os.pathsep.join([str(tmp_path / "site-packages"), *sys.path]),
            "PATH": tmp_path,
        }

        async with wipline(
            "doctor", "--data-dir", servers.settings.data_dir, WRONG_TOKEN="a-wrong-secret", **variables
        ) as program:
            ended = await program.end()

    failures = [line for line in ended.output.splitlines() if line.startswith("FAILED")]
    advice = (
        "uninstall a_broken",
        "install git",
        "npm install -g @agentclientprotocol/codex-acp@latest",
        "NO_HOOK is not set",
        "Put a valid token",
        "NO_TOKEN",
    )
    assert [each in line for each, line in zip(advice, failures, strict=True)] == [True] * 6, failures
    assert (ended.status, ended.errors) == (1, "wipline: 6 of the checks failed.\n")
    assert "a-wrong-secret" not in ended.output and "[secret]" in ended.output


@on_sqlite
@pytest.mark.parametrize(
    ("option", "subjects"), [("--worker", ["repository"]), ("--no-agents", ["listener", "watch"])]
)
async def test_a_worker_and_its_server_are_each_asked_for_only_their_own_secrets(
    servers, board, wipline, option, subjects
):
    await board.steps("Work")
    with local_service(lambda _: Response(401)) as url:
        connection = await connect(board, url, "NO_TOKEN")
        await add_repository(board, "shop", url=f"{url}/shop.git", connectionId=connection)
        await create_watch(board, kind="github-review", connectionId=connection)
        input = {"workspaceId": board.id, "secretVariable": "NO_HOOK", "settings": {"url": url}}
        await board.client.mutate("listenerCreate", input=input)

        async with wipline("doctor", "--data-dir", servers.settings.data_dir, option) as program:
            ended = await program.end()

    assert [line.split()[1] for line in ended.output.splitlines() if "is not set" in line] == subjects


@on_sqlite
async def test_a_token_that_cannot_see_members_is_noted(servers, board, github, monkeypatch):
    monkeypatch.setenv("FORGE_TOKEN", github.token)
    (work,) = await board.steps("Work")
    github.organizations["org"] = Organization(shows_members=False)
    github.add()
    (pull,) = github.add(repository="org/app")
    github.write_review(pull, "Rename it.", author="colleague", association="MEMBER")
    opened = RecordPullRequest((await board.create()).id, external_id(github, pull), 2, github.url)
    await board.client.installation.writer.run(SERVER, opened)
    connection = await connect(board, github.url, "FORGE_TOKEN")
    watches = [
        await polled_watch(board, work, kind=kind, connectionId=connection)
        for kind in ("github-review", "github-pull-request")
    ]

    results = await of_the_watches(servers)

    for watch, (verdict, text) in zip(watches, results, strict=True):
        assert verdict == "note" and "Members: read" in text and text.endswith(" ".join(watch.notes))
    assert "Feedback by colleague is dropped" in text


@on_sqlite
async def test_a_watcher_that_asked_nothing_is_not_said_to_be_accepted(servers, board, github, monkeypatch):
    monkeypatch.setenv("FORGE_TOKEN", "a-wrong-secret")
    (work,) = await board.steps("Work")
    connection = await connect(board, github.url, "FORGE_TOKEN")
    await polled_watch(board, work, kind="github-pull-request", connectionId=connection)
    await create_watch(board, kind="github-review", connectionId=connection, paused=True)

    assert await of_the_watches(servers) == [
        ("note", "FORGE_TOKEN is set, but the watcher had nothing to ask 127.0.0.1."),
        ("note", "It is paused, so it was not checked."),
    ]

    opened = RecordPullRequest(
        str(await board.create()),
        f"github:{github.url.removeprefix('http://')}:PR_1",
        1,
        f"{github.url}/pull/1",
    )
    await board.client.installation.writer.run(SERVER, opened)
    (verdict, text), _ = await of_the_watches(servers)
    assert verdict == "FAILED" and "Put a valid token" in text


@on_sqlite
async def test_an_agents_program_is_found_behind_env_and_a_wrapper_is_not_looked_behind(servers, board):
    await board.profile(["env", "KEY=a-secret", "no-such-agent"])
    await board.profile(["KEY=a-secret no-such-agent"])
    await board.profile(["./agent"])
    for wrapper in ("sh", "no-such-wrapper"):
        await board.profile(["elsewhere"], executorProfileId=await executor_profile(board, wrapper=[wrapper]))

    found = list(programs.check_profiles(await config_of(servers), Plugins(), Sandboxes([])))

    assert [each.verdict for each in found] == ["FAILED", "FAILED", "note", "note", "FAILED"]
    assert "no-such-agent" in found[0].text and "no-such-wrapper" in found[-1].text
    assert "a-secret" not in str(found)


async def test_an_old_git_is_reported(tmp_path, monkeypatch):
    (tmp_path / "git").write_text("#!/bin/sh\necho git version 2.4.9\n")
    (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    assert programs.check_git(programs.Configuration()).text.startswith("Version 2.4.9 is too old")


@pytest.mark.usefixtures("postgres")
async def test_settings_that_lose_writes_on_postgresql_are_failures():
    with Cluster(find_binaries(), durable=True) as durable:
        assert [verdict for verdict, _ in await of_the_database(durable.url())] == ["note"]
        await run_sql(durable.url(), "ALTER DATABASE postgres SET synchronous_commit = off")

        _, (verdict, text) = await of_the_database(durable.url())

        assert verdict == "FAILED" and text.startswith("synchronous_commit is off")
        assert await contents(durable.url()) == {}


async def test_a_database_from_a_newer_release_is_a_failure(servers, client):
    url = servers.settings.database()
    assert (await of_the_database(url))[0][0] == "ok"
    await run_sql(url, "UPDATE wipline_version SET version_num = '9999'")

    ((verdict, text),) = await of_the_database(url)

    assert verdict == "FAILED" and "Upgrade Wipline" in text


async def test_a_database_that_is_away_or_missing_is_reported_and_not_made(tmp_path):
    ((verdict, text),) = await of_the_database(f"postgres://me:a-password@127.0.0.1:{free_port()}/board")
    assert verdict == "FAILED" and "Check --database-url" in text and "a-password" not in text

    ((verdict, _),) = await of_the_database(f"sqlite:///{tmp_path}/wipline.db")
    assert (verdict, list(tmp_path.iterdir())) == ("note", [])


@on_sqlite
async def test_a_damaged_sqlite_file_is_a_failure(servers, board):
    await board.client.stop()
    url = servers.settings.database()
    ((page,),) = await run_sql(url, "SELECT rootpage FROM sqlite_master WHERE name = 'events'")
    with (servers.settings.data_dir / "wipline.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)

    assert [text for verdict, text in await of_the_database(url) if "Restore a backup" in text]


@on_sqlite
async def test_an_agent_that_does_not_start_fails_with_its_words_and_not_its_arguments(
    servers, board, wipline
):
    await board.profile(["sh", "-c", 'echo "Unknown key $0" >&2', "a-key-that-is-long-enough"])

    async with wipline("doctor", "--data-dir", servers.settings.data_dir) as program:
        ended = await program.end()

    assert ended.status == 1 and "Unknown key ***" in ended.output


@on_sqlite
@pytest.mark.parametrize(("other_tools", "verdict"), [("ASK", "NOTE"), ("DENY", "FAILED")])
async def test_having_no_sandbox_is_a_failure_once_a_profile_needs_one(
    no_sandbox, servers, board, wipline, scripted, other_tools, verdict
):
    await board.profile(scripted.command, otherTools=other_tools, sandbox="AUTO")

    async with wipline("doctor", "--data-dir", servers.settings.data_dir, "--json") as program:
        (line,) = (each for each in json.loads((await program.end()).output) if each["subject"] == "sandbox")

    assert (line["verdict"], "--no-sandbox" in line["text"]) == (verdict, True)
