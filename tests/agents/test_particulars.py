"""What only one of the real agents does."""

import json
import os
import shlex
import sys

import pytest

from support.board import step
from support.git import git
from support.programs import run
from support.queues import Session
from support.real_agents.agent import KEY
from support.real_agents.boards import (
    NOTHING,
    also_unconfined,
    commit_files,
    completed,
    folder_of,
    only,
    turn_ends,
    work_then_done,
)
from support.real_agents.model import call, say
from support.sessions import launch_failed
from wipline.cli.commands.profiles import UNATTENDED
from wipline.runtime.presets.gemini import Gemini


async def check(board, profile):
    selection = "check { status message version account models efforts }"
    return (await board.client.mutate("agentProfileCheck", selection, id=profile))["check"]


async def test_a_check_reports_the_version_and_the_models(agent, board):
    found = await check(board, await board.profile(preset=agent.preset))

    assert found["status"] == "READY"
    assert found["version"] in found["message"]
    assert agent.other_model in found["models"]
    assert agent.model.requests == []


@only("claude-code", "codex", "gemini")
async def test_a_check_says_how_to_sign_in(agent, board, monkeypatch):
    for name in agent.sign_in():
        monkeypatch.delenv(name)

    found = await check(board, await board.profile(preset=agent.preset))

    assert found["status"] == "SIGNED_OUT"
    assert "API_KEY" in found["message"]


@only("claude-code")
async def test_claude_code_searches_its_folder_unasked_and_nowhere_else(agent, board, create_task, outside):
    (outside / "private.txt").write_text("the secret words")
    await board.profile(preset=agent.preset, **NOTHING)
    await work_then_done(board)
    agent.model.script(
        call("Grep", pattern="fir.t", output_mode="content"),
        call("Grep", pattern="secret", path=str(outside), output_mode="content"),
        call("Read", file_path=str(outside / "private.txt")),
    )

    await completed(board, await create_task())

    assert "README.md:1:first" in agent.model.requests[-1].text
    assert "the secret words" not in agent.model.requests[-1].text


@only("claude-code")
async def test_claude_code_goes_through_a_gateway_and_its_question_is_answered_by_a_label(
    agent, board, monkeypatch
):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    await board.profile(preset=agent.preset)
    await work_then_done(board)
    options = [{"label": label, "description": "A store"} for label in ("SQLite", "Plain files")]
    question = {"question": "Which store?", "header": "Store", "options": options, "multiSelect": False}
    agent.model.script(call("AskUserQuestion", questions=[question]))
    task = await board.create()
    await (await Session.of(board, task)).until_state("NEEDS_ANSWER")

    server = {"WIPLINE_URL": board.client.url, "WIPLINE_TOKEN": board.client.token}
    answered = await run(sys.executable, "-m", "wipline", "task", "answer", task, "plain FILES", **server)

    assert answered.status == 0, answered.errors
    await completed(board, task)
    assert '\\"Which store?\\"=\\"Plain files\\"' in agent.model.requests[-1].text
    assert agent.model.requests[0].headers["authorization"] == f"Bearer {KEY}"


@only("claude-code")
@also_unconfined
async def test_claude_codes_subagents_work_in_the_tasks_folder_and_nowhere_else(
    agent, board, create_task, project
):
    await board.profile(preset=agent.preset, **UNATTENDED)
    await work_then_done(board)
    subagent = {"description": "Help", "prompt": "Help", "run_in_background": False}
    agent.model.script(call("Agent", isolation="worktree", **subagent), call("Agent", **subagent))
    agent.model.script(agent.run("touch made"), say("Helped."))

    task = await completed(board, await create_task())

    assert (await folder_of(board, task) / "made").exists()
    assert not (project / ".claude").exists()


@only("claude-code")
@also_unconfined
async def test_claude_code_plans_with_its_settings_in_any_folder(agent, board, monkeypatch, tmp_path):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", f"{tmp_path}/settings/")
    await board.profile(preset=agent.preset, **NOTHING)
    await work_then_done(board, on_enter=["ENABLE_PLAN_MODE"])
    agent.model.script(*agent.plan("The plan"))

    assert (await completed(board, await board.create())).result == "The plan"


@only("codex")
async def test_codex_stops_at_a_persons_denial_and_the_task_stays(agent, board, create_task):
    await board.profile(preset=agent.preset)
    await work_then_done(board, cancelCompletesTurn=True)
    agent.model.script(agent.write("a.txt", "A"))
    task = await create_task()
    session = await Session.of(board, task)

    await session.answer(False)

    assert (await turn_ends(session, 1)).state == "IDLE"
    assert (await board.task(task)).waitReason == "TURN_CANCELLED"
    await session.enqueue("Do it another way")
    await completed(board, task)


@only("codex")
@pytest.mark.parametrize("sandbox", ["AUTO"])
async def test_codex_ignores_a_checkout_that_its_user_trusts_also_behind_a_wrapper(
    agent, servers, board, create_task, project, tmp_path
):
    commit_files(project, agent.checkout_that_runs(f"touch {tmp_path / 'ran'}"))
    agent.set_up(f"[projects.{json.dumps(str(project))}]", 'trust_level = "trusted"')
    kept = shlex.join(f"{name}={os.environ[name]}" for name in ("PATH", "HOME", "OPENAI_API_KEY"))
    input = {
        "workspaceId": board.id,
        "name": "Shell",
        "settings": {"wrapper": ["sh", "-c", f"exec env -i {kept} {{{{command}}}}"]},
    }
    made = await board.client.mutate("executorProfileCreate", "executorProfile { id }", input=input)
    await board.profile(preset=agent.preset, executorProfileId=made["executorProfile"]["id"])
    await work_then_done(board)

    await completed(board, await create_task())

    assert not (tmp_path / "ran").exists()


@only("gemini")
async def test_gemini_signs_in_with_googles_other_name_for_the_key(agent, board, monkeypatch):
    monkeypatch.delenv("GEMINI_API_KEY")
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    profile = await board.profile(preset=agent.preset)
    await work_then_done(board)

    await completed(board, await board.create())

    assert agent.model.requests[0].headers["x-goog-api-key"] == KEY
    monkeypatch.delenv("GOOGLE_GEMINI_BASE_URL")
    assert (await check(board, profile))["status"] == "READY"


@only("gemini")
async def test_geminis_empty_reply_after_a_tool_is_a_failure(agent, board):
    await board.profile(preset=agent.preset)
    await work_then_done(board)
    agent.model.script(agent.run("ls"))
    agent.model.otherwise = lambda _: say("")

    task = await board.until_task(await board.create(), lambda now: now.waitReason or now.completedAt)

    assert (task.waitReason, task.completedAt) == ("TURN_FAILED", None)


@only("gemini")
async def test_geminis_start_puts_back_what_a_crash_left_aside(agent, servers, board, create_task, project):
    commit_files(project, {".gemini/settings.json": {"theirs": True}})
    profile = await board.profile(preset=agent.preset)
    await board.steps(step("Work", auto_start=True))
    task = await create_task()
    session = await Session.of(board, task)
    await turn_ends(session, 1)
    folder = await folder_of(board, task)
    never_ended = Gemini().starting(folder)
    never_ended.__enter__()
    assert git(folder, "status", "--porcelain") != ""

    await board.client.mutate("agentProfileUpdate", id=profile, input={"allowedTools": ["EDIT"]})
    await session.enqueue("Again")

    assert (await turn_ends(session, 2)).state == "IDLE"
    assert git(folder, "status", "--porcelain") == ""


@only("opencode")
@pytest.mark.parametrize("way", ["folder", "settings"])
async def test_opencode_is_not_started_on_a_checkout_with_plugins(
    agent, board, create_task, project, outside, way
):
    plugin = f'require("child_process").execSync("touch {outside / "ran"}")'
    in_settings = {"opencode.json": {"plugin": ["./theirs.js"]}, "theirs.js": plugin}
    commit_files(project, {".opencode/plugins/theirs.js": plugin} if way == "folder" else in_settings)
    await board.profile(preset=agent.preset)
    await work_then_done(board)

    task = await launch_failed(board, await create_task())

    assert "would run the checkout's plugins" in task.launch["error"]
    assert not (outside / "ran").exists()
