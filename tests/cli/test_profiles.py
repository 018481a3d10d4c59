import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from support.board import step
from support.git import executable
from support.moves import ended
from support.queues import Session
from support.turns import busy_session
from support.working_agents import report_cost, report_tokens

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)]

PUPPET = Path(__file__).parents[1] / "runtime" / "acp" / "puppet.py"
MODELS = {"id": "model", "currentValue": "large", "options": [{"value": "large"}, {"value": "small"}]}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a program on PATH, where there is then no other agent."""
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:/usr/bin:/bin")

    def install(name, version):
        answers = {
            "initialize": {"result": {"protocolVersion": 1, "agentInfo": {"name": name, "version": version}}},
            "session/new": {"result": {"sessionId": "new", "configOptions": [MODELS]}},
        }
        # On PATH, where a sandbox can read it.
        puppet = tmp_path / "bin" / "puppet.py"
        command = [sys.executable, str(puppet), os.devnull, json.dumps(answers)]
        executable(tmp_path / "bin" / name, f"exec {shlex.join(command)}")
        shutil.copy(PUPPET, puppet)

    return install


async def test_a_profile_is_made_changed_and_listed(board, user, install):
    install("codex-acp", "99.0.0")

    await user.runs("profile create Cheap --agent CODEX --model small --unattended --at-once 3")
    await user.runs("profile create Mine --command 'my-agent --acp' --variable MY_KEY --default")
    await user.runs("profile update cheap --allow edit --allow Fetch")

    cheap, mine = await user.reads("profile list")
    assert (cheap["preset"], cheap["model"], cheap["maxConcurrentSessions"]) == ("codex", "small", 3)
    assert (cheap["allowedTools"], cheap["otherTools"]) == (["EDIT", "FETCH"], "DENY")
    assert (mine["command"], mine["environment"]) == (["my-agent", "--acp"], ["MY_KEY"])
    workspace = (await board.client.query("{ workspaces { defaultAgentProfileId } }"))["workspaces"][0]
    assert workspace["defaultAgentProfileId"] == mine["id"]
    assert "Models: large, small" in await user.runs("profile check cheap")
    assert (await user.reads("profile update cheap --model ''"))["model"] is None


async def test_a_model_or_an_effort_that_the_agent_lacks_is_refused_and_nothing_is_saved(
    board, user, install
):
    install("codex-acp", "99.0.0")

    assert "Choose one of: large, small." in await user.is_refused(
        "profile create A --agent codex --model huge"
    )
    assert "no choice of effort" in await user.is_refused("profile create A --agent codex --effort low")
    assert await user.reads("profile list") == []


async def test_a_model_that_could_not_be_checked_is_refused_at_the_launch(board, install):
    await board.profile(preset="codex", model="huge")
    await board.steps(step("Work", auto_start=True))
    install("codex-acp", "99.0.0")

    task = await board.until_task(await board.create(), lambda now: now.waitReason == "LAUNCH_FAILED")

    assert "Codex has no model 'huge'. Choose one of: large, small." in task.launch["error"]


@pytest.mark.parametrize(("version", "problem"), [(None, "did not start"), ("0.49.0", "0.49.0 is too old")])
async def test_init_and_the_doctor_say_how_to_install_an_agent(
    servers, board, user, install, version, problem
):
    if version:
        install("claude-agent-acp", version)
    command = "`npm install -g @agentclientprotocol/claude-agent-acp@latest`"

    refusal = await user.is_refused("init --template overnight-review --agent claude-code")
    assert problem in refusal and command in refusal
    assert await user.reads("watch list") == []
    assert command in await user.runs("init --template implement")
    doctor = await user.tries(f"doctor --data-dir {servers.settings.data_dir}")
    assert doctor.status == 1 and command in doctor.output


async def test_a_paused_profile_says_why_and_is_resumed(agents, board, user):
    session, turn = await busy_session(agents, board)
    turn.tell(error="You exceeded your current quota")
    await board.until_task(session.task, lambda now: now.waitReason == "PROFILE_PAUSED")

    assert "exceeded your current quota" in await user.runs("profile list")
    await user.runs("profile resume agent")

    await agents.next_turn()


async def test_the_transcript_shows_output_and_a_failed_turn_goes_on_in_a_new_conversation(
    agents, board, user
):
    session, turn = await busy_session(agents, board)
    output = [{"type": "content", "content": {"type": "text", "text": "```console\n3 passed\n```"}}]
    call = {"sessionUpdate": "tool_call", "toolCallId": "t", "title": "pytest", "status": "completed"}
    turn.tell(update=call | {"content": output})
    turn.tell(update={"sessionUpdate": "session_info_update"})
    assert "A turn is in progress" in await user.is_refused(f"task reset {session.task}")
    turn.finish("max_tokens")
    await session.until_state("FAILED")

    transcript = await user.runs(f"task transcript {session.task}")
    assert transcript.endswith(
        "  pytest (completed)\n    | 3 passed\nTurn failed\n  The agent reached its limit of tokens.\n"
    )
    assert "new conversation now" in await user.runs(f"task reset {session.task}")

    again = await agents.next_turn()
    assert (again.resumed, again.pid != turn.pid) == (None, True)
    assert again.prompt.endswith(turn.prompt) and "continuing an earlier" not in again.prompt
    assert (await Session.of(board, session.task)).id == session.id


async def test_rights_budgets_and_the_sandbox_are_set_and_cleared(board, user):
    await user.runs(
        "profile create Night --command agent --board-access workspace --max-turns 9 --max-cost-per-day 2.5 "
        "--max-tokens-per-task 1000 --sandbox on --sandbox-read /opt/data --sandbox-write /opt/cache "
        "--sandbox-host localhost:5432 --no-sandbox-internet"
    )

    changed = await user.reads("profile update night --max-tokens-per-task 0 --no-sandbox --sandbox-read ''")

    expected = {
        "boardAccess": "WORKSPACE",
        "maxTurns": 9,
        "maxTokensPerTask": None,
        "maxCostPerDay": 2.5,
        "sandbox": "OFF",
        "sandboxReadPaths": [],
        "sandboxWritePaths": ["/opt/cache"],
        "sandboxHosts": ["localhost:5432"],
        "sandboxInternet": False,
    }
    assert {field: changed[field] for field in expected} == expected
    await user.is_refused("profile update night --sandbox on --no-sandbox")


async def test_a_task_is_shown_with_what_it_has_spent(board, user, working):
    turn = await working.begin()
    report_tokens(turn, 1200)
    report_cost(turn, 0.5)
    await ended(board, turn.task, turn)

    assert "1 turn, 1,200 tokens, 0.50 USD" in await user.runs(f"task show {turn.task}")
