"""Loading plugins, and running agents through an executor that a plugin adds."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from support.board import Board, refused, step
from support.plugins import install
from support.sessions import launch_failed, task_once
from support.watches import Plugin, Source, item, polled_watch, titles
from support.workplaces import cleaned_up, diff_of, executor_profile
from wipline.plugins import Executor, Workplace

HOOK = "from wipline.plugins import hookimpl\n@hookimpl\ndef "


@pytest.fixture
def cluster():
    """Loading a plugin and calling it are the same on both databases."""


@dataclass
class WrappingSettings:
    mark: str


class WrappingCommand(Executor[WrappingSettings]):
    kind = "wrapping"
    settings_type = WrappingSettings

    def __init__(self, *failures):
        self.requests, self._failures = [], list(failures)

    async def prepare(self, settings, request):
        self.requests.append(request)
        if self._failures:
            raise self._failures.pop()
        folder = request.work_dir / "wrapped" / request.task_id
        folder.mkdir(parents=True, exist_ok=True)
        return Workplace(folder=folder, command=["env", f"WRAPPED={settings.mark}", *request.command])

    async def diff(self, place):
        return f"The diff of {place.folder.name}"

    async def clean_up(self, place, checkout):
        place.folder.rmdir()


async def board_using(executor, servers, scripted):
    board = await Board.new(await servers.start(Plugin(executors=[executor])))
    wrapping = await executor_profile(board, "wrapping", mark="yes")
    await board.profile(scripted.command, executorProfileId=wrapping)
    await board.steps(step("Work", limit=1, auto_start=True))
    return board


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import a_missing_dependency", "No module named 'a_missing_dependency'"),
        ("raise SystemExit('Not configured')", "SystemExit: Not configured"),
        (f"{HOOK}wipline_watcher(): return []", "unknown hook 'wipline_watcher'"),
        ("def wipline_watchers(): return []", "@hookimpl"),
        (f"{HOOK}wipline_watchers(): raise OSError('No file')", "OSError: No file"),
        (f"{HOOK}wipline_watchers(): return ['not a watcher']", "AttributeError"),
    ],
    ids=["import fails", "exits", "misspelt hook", "unmarked hook", "hook raises", "wrong answer"],
)
async def test_a_broken_plugin_is_logged_and_the_server_and_other_watches_go_on(
    servers, tmp_path, monkeypatch, capfd, code, words
):
    install(tmp_path, monkeypatch, {"broken": "broken_plugin"}, code)

    board = await Board.new(await servers.start(Plugin(Source(item("a")))))

    (line,) = [line for line in capfd.readouterr().err.splitlines() if "A plugin did not load" in line]
    assert "plugin=broken" in line and words in line
    await board.steps("Work")
    await polled_watch(board)
    assert titles(await board.tasks()) == ["a"]


async def test_a_plugin_that_claims_a_kind_already_taken_is_left_out_whole(servers, capfd):
    client = await servers.start(
        Plugin(Source(kind="github-review"), Source(), executors=[WrappingCommand()])
    )

    found = await client.query("{ watcherKinds { kind settingsSchema } executorKinds { kind } }")

    schemas = {each["kind"]: each["settingsSchema"] for each in found["watcherKinds"]}
    assert "repositories" in schemas["github-review"]["properties"]
    assert "source" not in schemas and found["executorKinds"] == [{"kind": "local"}]
    assert "another plugin already provides github-review" in capfd.readouterr().err


async def test_an_executor_chooses_the_folder_and_command_and_is_called_only_for_admitted_tasks(
    scripted, servers
):
    executor = WrappingCommand()
    board = await board_using(executor, servers, scripted)

    admitted, _ = await board.create(2)

    turn = await scripted.next_turn()
    assert Path(turn.cwd) == servers.settings.agents_folder() / "wrapped" / admitted
    assert turn.environment["WRAPPED"] == "yes"
    assert [(each.task_id, list(each.command)) for each in executor.requests] == [
        (admitted, scripted.command)
    ]


async def test_an_executor_gives_the_diff_and_cleans_up(scripted, servers):
    board = await board_using(WrappingCommand(), servers, scripted)
    task = await board.create()
    turn = await scripted.next_turn()
    turn.finish()
    await task_once(board, task, "IDLE")
    assert await diff_of(board, task) == f"The diff of {task}"

    await board.archive(task)

    assert await cleaned_up(board, task) is None
    assert not Path(turn.cwd).exists()


async def test_an_executor_that_fails_twice_is_asked_a_third_time(scripted, servers):
    board = await board_using(WrappingCommand(OSError("Busy"), OSError("Busy")), servers, scripted)

    task = await board.create()

    await scripted.next_turn()
    assert (await task_once(board, task, "RUNNING")).launch is None


@pytest.mark.parametrize("error", [OSError("No space"), TimeoutError("No container")], ids=repr)
async def test_an_executors_own_error_is_shown_on_the_task(scripted, servers, error):
    board = await board_using(WrappingCommand(*[error] * 3), servers, scripted)

    task = await launch_failed(board, await board.create())

    assert task.launch["error"] == f"{type(error).__name__}: {error}"


async def test_a_profile_whose_executor_is_gone_fails_its_launch_and_runs_nothing_unwrapped(
    scripted, servers
):
    board = await board_using(WrappingCommand(), servers, scripted)
    await board.client.stop()
    board = board.through(await servers.start())

    task = await launch_failed(board, await board.create())

    assert task.launch["error"] == "No plugin on this server provides the executor wrapping."
    assert scripted.started == []
    with refused("INVALID", "input.kind"):
        await executor_profile(board, "wrapping", mark="yes")
