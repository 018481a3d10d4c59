import asyncio
import shlex
import subprocess

import pytest

from support.git import TASK_ID, prepare
from support.sshd import Sshd
from wipline.plugins import Failed
from wipline.plugins.local.executor import LocalExecutor

COMMAND = ["agent", "two words", "{{folder}}"]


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
    while not (work / TASK_ID / "begun").exists():
        await asyncio.sleep(0.01)

    preparing.cancel()
    await asyncio.wait([preparing])

    assert not (work / TASK_ID).exists()
