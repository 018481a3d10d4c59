import asyncio
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from support.git import TASK_ID, prepare
from support.sshd import Sshd
from wipline.plugins import Failed
from wipline.plugins.local.executor import LocalExecutor

COMMAND = ["agent", "two words", "{{folder}}"]
SERVER = """
import asyncio, pathlib, sys
from support.git import prepare

asyncio.run(prepare(pathlib.Path(sys.argv[1]), setup_script=sys.argv[2]))
"""


async def until(holds):
    while not holds():
        await asyncio.sleep(0.01)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def work(tmp_path):
    return tmp_path / "it's $(work)"


@pytest.fixture
def over_ssh(tmp_path):
    with Sshd(tmp_path / "sshd") as sshd:
        yield [*sshd.command, "cd {{folder}} && exec {{command}}"]


async def test_a_placeholder_is_quoted_only_inside_a_longer_argument(work):
    folder = str(work / TASK_ID)

    async def wrapped(*wrapper):
        return (await prepare(work, command=COMMAND, wrapper=wrapper)).command

    assert await wrapped("run", "-w", "{{folder}}") == ["run", "-w", folder, *COMMAND]
    assert await wrapped("run", "{{command}}", "last") == ["run", *COMMAND, "last"]
    _, script = await wrapped("run", "cd {{folder}} && {{command}}")
    assert shlex.split(script) == ["cd", folder, "&&", *COMMAND]


async def test_over_ssh_an_agent_gets_its_folder_its_arguments_and_its_input(work, over_ssh):
    awkward = 'it\'s "$HOME"; `false`'
    agent = ["sh", "-c", 'pwd; echo "$1"; echo "${SSH_CONNECTION%% *}"; cat', "agent", awkward]

    workplace = await prepare(work, command=agent, wrapper=over_ssh)

    said = subprocess.check_output(workplace.command, input="a prompt\n", text=True)
    assert said.splitlines() == [str(workplace.folder), awkward, "127.0.0.1", "a prompt"]


async def test_the_setup_script_goes_through_the_wrapper_and_so_does_its_failure(work, over_ssh):
    with pytest.raises(Failed, match=r"(?s)status 3.*from 127\.0\.0\.1"):
        await prepare(work, wrapper=over_ssh, setup_script='pwd >../at\necho "from $SSH_CONNECTION"\nexit 3')

    assert (work / "at").read_text() == f"{work / TASK_ID}\n"


async def test_the_setup_script_runs_once_for_each_workplace(work):
    script = "cat  # must not swallow the next line\necho run >> ../runs"

    for _ in range(2):
        workplace = await prepare(work, setup_script=script)
    assert (work / "runs").read_text() == "run\n"

    await LocalExecutor().clean_up(workplace, None)
    await prepare(work, setup_script=script)
    assert (work / "runs").read_text() == "run\nrun\n"


async def test_a_failed_setup_script_shows_the_end_of_its_output_and_runs_again(work):
    script = "seq 100000\necho 'last words' >&2\ntest -e ../ready\ntouch done"
    with pytest.raises(Failed, match=r"100000\nlast words$") as failure:
        await prepare(work, setup_script=script)
    assert len(str(failure.value)) < 3000

    (work / "ready").touch()

    assert ((await prepare(work, setup_script=script)).folder / "done").exists()


async def test_the_setup_script_gets_only_the_agents_environment(work, monkeypatch):
    monkeypatch.setenv("WIPLINE_TOKEN", "secret")

    workplace = await prepare(work, setup_script='echo "$FROM_PROFILE,$WIPLINE_TOKEN,$HOME" > seen')

    assert (workplace.folder / "seen").read_text() == "yes,,\n"


async def test_a_wrapper_that_is_not_installed_is_named(work):
    with pytest.raises(Failed, match="no-such-wrapper could not start"):
        await prepare(work, wrapper=["no-such-wrapper"], setup_script="true")


async def test_a_failed_setup_script_keeps_a_folder_that_an_agent_has_had(work):
    folder = (await prepare(work)).folder
    (folder / "notes").touch()

    with pytest.raises(Failed):
        await prepare(work, setup_script="false")

    assert (folder / "notes").exists()


async def test_a_setup_script_that_is_stopped_leaves_no_folder(work):
    preparing = asyncio.create_task(prepare(work, setup_script="touch begun; sleep 600"))
    await until((work / TASK_ID / "begun").exists)

    preparing.cancel()
    await asyncio.wait([preparing])

    assert not (work / TASK_ID).exists()


async def test_a_setup_script_can_use_source(work):
    workplace = await prepare(work, setup_script="echo A=1 >settings; source ./settings; echo $A >seen")

    assert (workplace.folder / "seen").read_text() == "1\n"


@pytest.mark.slow
class TestWhenAServerStopsInTheSetupScript:
    @pytest.fixture
    async def stopped(self, work):
        """Another server's process, in a script that never ends, and that script's processes."""
        script = (
            "touch half-built; setsid sleep 600 & echo $$ $! >../pids.new; mv ../pids.new ../pids; sleep 600"
        )
        command = [sys.executable, "-c", SERVER, work, script]
        with subprocess.Popen(command, cwd=Path(__file__).parent.parent, stderr=subprocess.DEVNULL) as server:
            await until((work / "pids").exists)
            processes = [psutil.Process(int(pid)) for pid in (work / "pids").read_text().split()]
            yield server, processes
            for process in (server, *filter(is_alive, processes)):
                process.kill()

    async def test_after_a_kill_the_old_script_does_not_run_beside_the_new_one(self, work, stopped):
        server, (script, daemon) = stopped

        server.kill()

        await until(lambda: not is_alive(script))
        workplace = await prepare(work, setup_script="touch built")
        assert not is_alive(daemon)
        assert [path.name for path in workplace.folder.iterdir()] == ["built"]

    async def test_a_frozen_server_is_taken_over_and_leaves_the_folder_alone_when_it_wakes(
        self, work, stopped
    ):
        server, processes = stopped
        server.send_signal(signal.SIGSTOP)

        workplace = await prepare(work, setup_script="touch built")

        assert not any(map(is_alive, processes))
        server.send_signal(signal.SIGCONT)
        assert server.wait() != 0
        assert [path.name for path in workplace.folder.iterdir()] == ["built"]


async def test_a_launch_that_is_abandoned_leaves_no_folder_unless_a_later_one_has_it(work):
    await LocalExecutor().abandon(await prepare(work, setup_script="touch built"))
    assert not (work / TASK_ID).exists()

    first, second = [await prepare(work, setup_script="touch built") for _ in range(2)]
    for launch in (first, second):
        await LocalExecutor().abandon(launch)

    assert (work / TASK_ID / "built").exists()
