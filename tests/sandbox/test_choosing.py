"""Which agents are confined, who can change that, and what happens where no sandbox can start."""

import shutil
import sys
from pathlib import Path

import psutil
import pytest

from support.board import Board, refused, step
from support.queues import Session
from support.real_agents.boards import eventually
from support.sandboxes import UNATTENDED, confined_profile, confined_turn, sandbox_of, succeeds
from support.sessions import launch_failed
from support.workplaces import executor_profile
from wipline.domain.model.confinement import confinement_of
from wipline.domain.model.profiles import AgentProfile, OtherTools, SandboxMode, ToolKind
from wipline.ops.doctor.sandbox import try_to_leave
from wipline.plugins import Executor, Sandbox, Workplace, hookimpl
from wipline.plugins.local.executor import LocalSettings
from wipline.runtime.sandbox import bubblewrap
from wipline.runtime.sandbox.mounts import private_files

EDITS = {"allowed_tools": (ToolKind.EDIT,)}


@pytest.mark.parametrize(
    ("fields", "has_a_wrapper", "was_confined", "expected"),
    [
        ({}, False, False, "ATTENDED"),
        (EDITS, False, False, "SANDBOX"),
        ({"other_tools": OtherTools.DENY}, False, False, "SANDBOX"),
        ({}, False, True, "SANDBOX"),
        (EDITS, True, False, "WRAPPER"),
        ({"sandbox": SandboxMode.ON}, True, False, "SANDBOX"),
        (EDITS | {"sandbox": SandboxMode.OFF}, False, True, "OFF"),
    ],
)
def test_which_agents_are_confined(fields, has_a_wrapper, was_confined, expected):
    profile = AgentProfile(id="", workspace_id="", name="", environment=(), **{"allowed_tools": ()} | fields)

    assert confinement_of(profile, has_a_wrapper, was_confined) == expected


@pytest.mark.parametrize(
    "wider",
    [
        {"sandbox": "OFF"},
        {"sandboxReadPaths": ["/srv"]},
        {"sandboxWritePaths": ["~/.cache"]},
        {"sandboxHosts": ["localhost:5432"]},
        {"sandboxInternet": True},
    ],
    ids=lambda wider: next(iter(wider)),
)
async def test_only_the_owner_widens_a_sandbox_and_an_admin_can_narrow_it(board, wider):
    admin = (await board.as_a("ADMIN")).client
    profile = await board.profile(preset="codex", sandboxInternet=False)
    narrower = {"sandbox": "ON", "sandboxInternet": False}
    narrower |= {name: [] for name in ("sandboxReadPaths", "sandboxWritePaths", "sandboxHosts")}

    with refused("FORBIDDEN", f"input.{next(iter(wider))}"):
        await admin.mutate("agentProfileUpdate", id=profile, input=wider)
    await board.client.mutate("agentProfileUpdate", id=profile, input=wider)
    for input in (wider, narrower):
        await admin.mutate("agentProfileUpdate", id=profile, input=input)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("sandboxHosts", host) for host in ("localhost", "http://localhost:80", "*:443", "a:0", "a:65536")),
        *(("sandboxReadPaths", path) for path in ("cache", "~other/cache", " ", "/a\0b")),
    ],
)
async def test_a_wrong_host_or_path_is_refused(board, field, value):
    with refused("INVALID", f"input.{field}"):
        await board.profile(preset="codex", **{field: [value]})


@pytest.mark.parametrize(
    ("system", "remedy"),
    [("macOS", "worker on Linux"), ("bare", "install"), ("Ubuntu", "AppArmor"), ("Docker", "--security-opt")],
)
def test_the_refusal_is_one_sentence_with_the_systems_remedy(
    no_sandbox, monkeypatch, tmp_path, system, remedy
):
    (mark := tmp_path / "mark").write_text("1\n")
    monkeypatch.setattr(sys, "platform", "darwin" if system == "macOS" else "linux")
    monkeypatch.setattr(bubblewrap, "_APPARMOR", mark)
    monkeypatch.setattr(bubblewrap, "_CONTAINER_MARKS", [mark] if system == "Docker" else [])
    if system == "bare":
        monkeypatch.setenv("PATH", str(tmp_path))

    refusal = bubblewrap.why_none_starts()

    assert all(words in refusal for words in (remedy, "wrapper", "--no-sandbox"))
    assert ". " not in refusal


async def test_with_no_sandbox_an_unattended_launch_fails_and_starts_nothing(
    no_sandbox, board, scripted, tmp_path
):
    executor = await executor_profile(board, setup_script=f"touch {tmp_path}/ran")
    await confined_profile(board, scripted, executorProfileId=executor)
    await board.steps(step("Work", auto_start=True))

    task = await launch_failed(board, await board.create())

    assert task.launch["error"] == (await board.client.query("{ sandboxProblem }"))["sandboxProblem"]
    assert "--no-sandbox" in task.launch["error"]
    assert (scripted.started, (tmp_path / "ran").exists()) == ([], False)


@pytest.mark.parametrize("confinement", ["ATTENDED", "OFF", "WRAPPER"])
async def test_other_agents_need_no_sandbox(no_sandbox, board, scripted, confinement):
    fields = {
        "ATTENDED": {"allowedTools": [], "otherTools": "ASK"},
        "OFF": {"sandbox": "OFF"},
        "WRAPPER": {"executorProfileId": await executor_profile(board, wrapper=["nice"])},
    }

    task, _ = await confined_turn(board, scripted, **fields[confinement])

    assert (await sandbox_of(board, task))["confinement"] == confinement


class Folders(Executor[LocalSettings]):
    kind, settings_type = "folders", LocalSettings

    @hookimpl
    def wipline_executors(self):
        return [self]

    async def prepare(self, settings, request):
        (folder := request.work_dir / request.task_id).mkdir(exist_ok=True)
        return Workplace(folder=folder, command=request.command)


@pytest.mark.slow
@pytest.mark.parametrize("executor", [{"kind": "folders"}, {"wrapper": ["{{command}}", "--resumes"]}])
async def test_an_executor_that_wraps_nothing_does_not_let_the_agent_out(servers, scripted, executor):
    board = await Board.new(await servers.start(Folders()))

    _, turn = await confined_turn(
        board, scripted, executorProfileId=await executor_profile(board, **executor)
    )

    assert await succeeds(turn, f"test ! -e {servers.settings.data_dir}")


@pytest.mark.slow
async def test_an_attended_agent_is_confined_in_a_folder_where_a_confined_one_has_worked(
    servers, board, scripted
):
    await confined_profile(board, scripted)
    reviewer = await confined_profile(board, scripted, allowedTools=[], otherTools="ASK")
    wrapped = await confined_profile(
        board, scripted, executorProfileId=await executor_profile(board, wrapper=["nice"])
    )
    await board.steps(
        step("Work", auto_start=True, on_complete=["MOVE_TO_NEXT"]),
        step("Wrapped", auto_start=True, on_complete=["MOVE_TO_NEXT"], agentProfileId=wrapped),
        step("Review", auto_start=True, agentProfileId=reviewer),
    )
    await board.create()

    for _ in range(2):
        (await scripted.next_turn()).finish()

    assert await succeeds(await scripted.next_turn(), f"test ! -e {servers.settings.data_dir}")


@pytest.mark.slow
async def test_a_change_of_the_sandbox_reaches_an_agent_that_is_idle(servers, board, scripted):
    profile = await confined_profile(board, scripted, sandbox="OFF")
    await board.steps(step("Work", auto_start=True))
    session = await Session.of(board, await board.create())
    (await scripted.next_turn()).finish()

    await board.client.mutate("agentProfileUpdate", id=profile, input={"sandbox": "AUTO"})
    await session.enqueue("Again")

    assert await succeeds(await scripted.next_turn(), f"test ! -e {servers.settings.data_dir}")


@pytest.mark.slow
async def test_the_servers_own_folders_stay_hidden_inside_a_path_that_can_be_read(
    servers, board, scripted, tmp_path
):
    (tmp_path / "notes").touch()
    _, first = await confined_turn(board, scripted, sandboxReadPaths=[str(tmp_path)])
    await board.create()
    second = await scripted.next_turn()

    assert await succeeds(second, f"test -e {tmp_path}/notes; touch mine")
    for path in (first.cwd, first.environment["HOME"], servers.settings.data_dir / "wipline.db"):
        assert Path(path).exists()
        assert not await succeeds(second, f"test -e {path}")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("field", "name", "words"),
    [
        ("sandboxWritePaths", "", "holds the server's own files. Take it out of the paths to write."),
        ("sandboxReadPaths", "gone", "Make it, or take it out of the profile's paths to read."),
    ],
)
async def test_a_path_that_cannot_be_given_fails_the_launch(
    servers, board, scripted, tmp_path, field, name, words
):
    await confined_profile(board, scripted, **{field: [str(tmp_path / name)]})
    await board.steps(step("Work", auto_start=True))

    error = (await launch_failed(board, await board.create())).launch["error"]

    assert words in error and str(tmp_path / name) in error


@pytest.mark.slow
async def test_a_link_in_the_place_of_a_file_that_its_command_names_shows_it_nothing(
    board, scripted, tmp_path
):
    (secret := tmp_path / "secret").touch()
    (shared := tmp_path / "shared").mkdir()
    (shared / "settings").symlink_to(secret)
    command = [*scripted.command, f"--settings={shared}/settings"]

    _, turn = await confined_turn(board, scripted, command=command, sandboxWritePaths=[str(shared)])

    assert await succeeds(turn, f"test ! -e {secret}")


@pytest.mark.slow
async def test_a_program_that_is_not_there_is_named(board):
    await board.profile(["no-such-agent"], **UNATTENDED)
    await board.steps(step("Work", auto_start=True))

    task = await launch_failed(board, await board.create())

    assert "Cannot run no-such-agent in the sandbox" in task.launch["error"]


def sleepers(seconds):
    return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", seconds]]


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["archive", "exit", "crash"])
async def test_no_process_outlives_a_confined_agent_even_one_that_hides(servers, scripted, ending):
    board = await Board.new(await servers.spawn())
    task, turn = await confined_turn(board, scripted)
    seconds = f"100.{scripted.command[-1]}"
    hide = f"(trap '' TERM; setsid env -i {shutil.which('sh')} -c 'exec sleep {seconds}' &)"
    assert await succeeds(turn, hide)
    await eventually(lambda: sleepers(seconds))

    if ending == "exit":
        turn.tell(exit=0)
    else:
        await (board.archive(task) if ending == "archive" else board.client.kill())

    await eventually(lambda: not sleepers(seconds))


@pytest.mark.slow
async def test_a_confined_agent_has_time_to_tidy_up(board, scripted, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    script = f'trap "sleep 0.2; touch {shared}/tidied; exit" TERM; "$@"; sleep 100'
    command = ["sh", "-c", script, "sh", *scripted.command]
    task, _ = await confined_turn(board, scripted, command=command, sandboxWritePaths=[str(shared)])

    await board.archive(task)

    await eventually((shared / "tidied").exists)


def test_the_systems_files_that_are_not_for_everyone_are_found(tmp_path):
    for name, mode in {"open": 0o755, "open/keys": 0o750}.items():
        (tmp_path / name).mkdir()
        (tmp_path / name).chmod(mode)
    for name, mode in {"open/hosts": 0o644, "open/env": 0o640, "open/keys/one": 0o644}.items():
        (tmp_path / name).touch()
        (tmp_path / name).chmod(mode)

    assert sorted(path.name for path in private_files(tmp_path)) == ["env", "keys"]


async def test_the_doctors_proof_fails_with_a_sandbox_that_denies_nothing(tmp_path):
    result = await try_to_leave(Sandbox(), tmp_path)

    assert result.verdict == "FAILED"
    assert "read a file outside its folder and reach a port of this host" in result.text
