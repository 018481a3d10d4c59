"""The real agents in the sandbox. A test's own proxy stands in for the hosts of their models and sign-ins."""

import base64
import json
import time

import pytest

from support.internet import internet
from support.real_agents.agent import write_file
from support.real_agents.boards import NOTHING, completed, eventually, folder_of, only, work_then_done
from support.real_agents.model import call
from support.sandboxes import sandbox_of, web_server
from wipline.cli.commands.profiles import UNATTENDED
from wipline.runtime.presets import PRESETS


@pytest.fixture
def sandbox():
    return "AUTO"


def go_through(company, agent, monkeypatch):
    """Lets the agent reach its usual hosts, which the server's own proxy then serves."""
    monkeypatch.setenv("https_proxy", company.url)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setattr(PRESETS[agent.preset], "model_hosts", agent.model_hosts)
    for name in ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"):
        monkeypatch.setenv(name, str(company.authority))


async def test_its_commands_reach_neither_the_users_files_nor_the_hosts_ports(agent, board, create_task):
    write_file(key := agent.home / ".ssh/id_ed25519", "the user's key")
    await board.profile(preset=agent.preset, **UNATTENDED)
    await work_then_done(board)
    async with web_server({"/": b"a service"}) as service:
        tries = f"cat {key}; no_proxy= NO_PROXY= curl -s http://127.0.0.1:{service.port}/"
        agent.model.script(agent.run(f"({tries}) > tried 2>&1; true"))

        task = await completed(board, await create_task())

    tried = (await folder_of(board, task) / "tried").read_text()
    assert "No such file" in tried and "sandbox does not allow" in tried
    assert service.heads == []
    assert f"127.0.0.1:{service.port}" in (await sandbox_of(board, task))["refusedHosts"]


@only("codex")
async def test_codex_runs_commands_in_its_own_sandbox_inside_ours_and_reads_nothing_of_the_users(
    agent, board, create_task
):
    write_file(key := agent.home / ".ssh/id_ed25519", "the user's key")
    await board.profile(preset=agent.preset, **NOTHING)
    await work_then_done(board)
    agent.model.script(call("exec_command", cmd=f"rev README.md; cat {key}"))

    await completed(board, await create_task())

    assert "tsrif" in agent.model.requests[-1].text
    assert "the user's key" not in agent.model.requests[-1].text


async def test_it_reaches_its_models_host_over_https_through_the_proxy(agent, board, tmp_path, monkeypatch):
    async with internet(tmp_path, {"model.test": agent.model.port}) as company:
        go_through(company, agent, monkeypatch)
        agent.model.url = "https://model.test"
        agent.set_up()
        for name, value in agent.sign_in().items():
            monkeypatch.setenv(name, value)
        await board.profile(preset=agent.preset, **UNATTENDED)
        await work_then_done(board, requiresSignal=True)
        agent.model.script(agent.board_tool("signal_step_complete"))

        await completed(board, await board.create())

    assert {head.split()[1] for head in company.heads} == {"model.test:443"}


@only("claude-code")
async def test_claude_code_refreshes_its_log_in_and_the_user_stays_signed_in(
    agent, board, tmp_path, monkeypatch
):
    for name in agent.sign_in():
        monkeypatch.delenv(name)
    expired = {"accessToken": "old", "refreshToken": "first", "expiresAt": 1, "scopes": ["user:inference"]}
    write_file(file := agent.home / ".claude/.credentials.json", {"claudeAiOauth": expired})
    tokens = {
        "access_token": "fresh",
        "refresh_token": "second",
        "expires_in": 3600,
        "scope": "user:inference",
    }
    async with (
        web_server({"/v1/oauth/token": json.dumps(tokens).encode()}) as sign_in,
        internet(
            tmp_path, {"api.anthropic.com": agent.model.port, "platform.claude.com": sign_in.port}
        ) as company,
    ):
        go_through(company, agent, monkeypatch)
        await board.profile(preset=agent.preset, **UNATTENDED)
        await work_then_done(board)

        await completed(board, await board.create())

    assert agent.model.requests[0].headers["authorization"] == "Bearer fresh"
    await eventually(lambda: json.loads(file.read_text())["claudeAiOauth"]["refreshToken"] == "second")
    assert json.loads(file.read_text())["claudeAiOauth"]["expiresAt"] > time.time() * 1000


def jwt(**claims):
    return ".".join(
        base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in ({}, claims, 0)
    )


@only("codex")
async def test_codex_refreshes_its_log_in_and_the_user_stays_signed_in(agent, board, tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    write_file(agent.home / ".codex/config.toml", "features.enable_request_compression = false")
    identity = jwt(
        **{"https://api.openai.com/auth": {"chatgpt_plan_type": "plus", "chatgpt_account_id": "a"}}
    )
    expired = {"id_token": identity, "access_token": jwt(exp=1), "refresh_token": "first", "account_id": "a"}
    log_in = {"auth_mode": "chatgpt", "tokens": expired, "last_refresh": "2020-01-01T00:00:00Z"}
    write_file(file := agent.home / ".codex/auth.json", log_in)
    tokens = {"id_token": identity, "access_token": jwt(exp=2**32), "refresh_token": "second"}
    account = {
        "id": "a",
        "workspace_backend_origin": "https://chatgpt.com",
        "account_routing_override": "NO_CONSTRAINT",
    }
    agent.model.pages["/backend-api/wham/accounts/check"] = json.dumps({"accounts": [account]})
    async with (
        web_server({"/oauth/token": json.dumps(tokens).encode()}) as sign_in,
        internet(tmp_path, {"chatgpt.com": agent.model.port, "auth.openai.com": sign_in.port}) as company,
    ):
        go_through(company, agent, monkeypatch)
        await board.profile(preset=agent.preset, **UNATTENDED)
        await work_then_done(board)

        await completed(board, await board.create())

    assert agent.model.requests[0].headers["authorization"] == f"Bearer {tokens['access_token']}"
    await eventually(lambda: json.loads(file.read_text())["tokens"] == expired | tokens)
