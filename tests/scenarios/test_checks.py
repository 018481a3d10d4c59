"""The action `check`, with real commands in real folders."""

import asyncio
import re
import shlex

import psutil
import pytest

from support.board import refused, step
from support.git import TASK_ID, commit, git, in_diff, new_repository, prepare
from support.merging import write
from support.moves import waiting_for
from support.queues import Session
from support.sandboxes import confined_profile
from support.workplaces import add_repository, executor_profile, work_in
from wipline.plugins import ActionContext, AgentEnvironment, Checkout, Runner
from wipline.plugins.local import checking
from wipline.plugins.local.check import Check, CheckSettings
from wipline.plugins.local.settings import LocalSettings

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)]


@pytest.fixture
def project(tmp_path):
    return new_repository(tmp_path / "project")


def is_running(mark):
    return any(mark in each.info["cmdline"] for each in psutil.process_iter(["cmdline"], ad_value=[]))


async def test_a_failure_goes_to_the_agent_once_and_a_pass_lasts_until_an_edit(merging, project, tmp_path):
    runs = tmp_path / "runs"
    script = f"echo run >>{runs}; seq 5000; printf '\\033[31mis %s\\0\\n' $(cat a); test $(cat a) = right"
    await merging.begin(script, path=str(project))
    task = await merging.started("Mend", {"a": "wrong"})

    turn = await merging.agents.next_turn()
    assert "failed with status 1" in turn.prompt
    assert turn.prompt.endswith("5000\nis wrong\n```")
    assert len(turn.prompt) < 9000
    assert ((await merging.now(task)).state, runs.read_text()) == ("FAILED", "run\n")
    write(turn.cwd, {"a": "right"})
    turn.finish()
    assert (await merging.reviewable(task)).state == "PASSED"

    await (await Session.of(merging.board, task)).enqueue("Why?")
    turn = await merging.agents.next_turn()
    assert (await merging.now(task)).state == "STALE"
    turn.finish()
    await merging.until(task, lambda now: now.output == checking.ALREADY_PASSED)
    await merging.board.until_task(task, lambda now: now.waitReason == "NEEDS_APPROVAL")

    write(task.folder, {"b": "by hand"})
    await merging.refresh(task)
    assert in_diff((await merging.until(task, lambda now: now.state == "STALE")).diff) == ["a", "b"]
    write(task.folder, {"b": None})
    await merging.refresh(task)
    await merging.until(task, lambda now: now.state == "PASSED")

    await merging.approved(task)
    assert runs.read_text() == "run\nrun\n"


async def test_output_streams_and_moving_the_card_ends_the_check(merging, project):
    await merging.begin("echo begun; setsid sleep 601.5 & sleep 601.5", path=str(project))
    task = await merging.started("Wait", {"a": ""})
    await merging.until(task, lambda now: (now.state, now.output) == ("RUNNING", "begun\n"))

    await merging.board.move(task, to=merging.backlog)

    assert (await merging.now(task)).check is None
    sleepers = [
        each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", "601.5"]
    ]
    await ended(sleepers)


async def ended(processes):
    async with asyncio.timeout(30):
        while any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in processes):
            await asyncio.to_thread(psutil.wait_procs, processes, 0.05)


async def test_a_check_that_hangs_floods_or_leaves_children_is_ended(merging, project):
    await merging.begin(". ./script", path=str(project), checkTimeoutSeconds=1)
    task = await merging.started("Misbehave", {"script": "trap '' TERM; echo stuck; sleep 602.5"})
    turn = await merging.agents.next_turn()
    assert "stopped after its limit of 1 s" in turn.prompt
    assert "stuck" in turn.prompt
    await merging.set_check(". ./script", checkTimeoutSeconds=600)

    write(turn.cwd, {"script": "yes flood"})
    turn.finish()
    assert "stopped after printing 100 MB" in (await merging.work({"script": "setsid sleep 602.5 &"})).prompt

    assert (await merging.reviewable(task)).state == "PASSED"
    assert not is_running("602.5")


async def test_an_approval_during_the_check_does_not_cover_files_that_change_after_it(
    merging, project, tmp_path
):
    await merging.begin(None, path=str(project))
    task = await merging.in_review("Add", {"a": "shown\n"})
    await merging.set_check(f"until test -e {tmp_path}/go; do sleep 0.05; done; echo unseen >>a")
    await (await Session.of(merging.board, task)).enqueue("Check it.")
    await merging.work({})
    await merging.until(task, lambda now: now.state == "RUNNING")

    await merging.board.approve(task)
    (tmp_path / "go").touch()

    now = await merging.until(task, lambda now: now.state == "STALE")
    assert (now.workflowStepId, now.waitReason, "unseen" in now.diff) == (
        merging.review,
        "NEEDS_APPROVAL",
        True,
    )


async def test_what_a_check_leaves_is_not_the_tasks_work(merging, project):
    commit(project, ".gitignore", "kept\n")
    await merging.begin("mkdir -p cache; date +%N >cache/x.pyc; touch kept", path=str(project))

    now = await merging.reviewable(task := await merging.started("Add", {"a": ""}))

    assert (now.state, in_diff(now.diff)) == ("PASSED", ["a"])
    assert "cache/x.pyc" in now.output
    assert (task.folder / "kept").exists()


async def test_files_that_are_removed_after_a_restart_are_named_too(cluster, project, tmp_path):
    checkout = Checkout(repository_id="project", path=project, check_command="true")
    place, outputs = await prepare(tmp_path / "work", checkout), []

    class Restarting(Runner):
        async def agent_environment(self):
            return AgentEnvironment(executor_settings=LocalSettings())

        async def show_check(self, state, version, output):
            outputs.append(output)
            if len(outputs) == 1:
                raise ConnectionError

    context = ActionContext(
        run_id="run",
        task_id=TASK_ID,
        title="Add",
        http_for=None,
        place=place,
        checkout=checkout,
        runner=Restarting(),
    )
    with pytest.raises(ConnectionError):
        await Check().run(CheckSettings(), context)
    write(place.folder, {"notes": "by hand"})

    await Check().run(CheckSettings(), context)

    kept_in = re.search(r"does not ignore: notes. Commit (\w+) has it", outputs[-1])
    assert kept_in, outputs
    assert git(place.folder, "show", f"{kept_in[1]}:notes") == "by hand"


async def test_it_runs_through_the_wrapper_with_the_profiles_variables_masked(merging, project, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "a secret that is long")
    monkeypatch.setenv("UNNAMED", "private")
    executor = await executor_profile(merging.board, wrapper=["env", "WRAPPED=yes"])
    profile = await merging.board.profile(
        merging.agents.command, name="Wrapped", environment=["DEPLOY_TOKEN"], executorProfileId=executor
    )
    await merging.begin('echo "$WRAPPED $DEPLOY_TOKEN [$UNNAMED]"; false', path=str(project))
    await merging.board.update_step(merging.implement, agentProfileId=profile)

    task = await merging.started("Print", {})

    assert "yes *** []" in (await merging.agents.next_turn()).prompt
    assert (await merging.now(task)).output.startswith("yes *** []")


async def test_both_checks_of_a_confined_agent_are_confined(merging, project, tmp_path):
    (outside := tmp_path / "outside").write_text("private")
    commit(project, ".gitignore", "node_modules\n")
    profile = await confined_profile(merging.board, merging.agents, name="Confined")
    script = (
        f"test ! -e {shlex.quote(str(outside))}; test ! -e {project}; cat node_modules/tool; git log -1; pwd"
    )
    await merging.begin(script, path=str(project))
    await merging.board.update_step(merging.implement, agentProfileId=profile)
    task = await merging.started("Look", {"a": "", "node_modules/tool": "installed\n"})

    assert (await merging.reviewable(task)).output.endswith(f"{task.folder}\n")
    assert f"{task.folder}-merge-" in (await merging.approved(task)).output


async def test_with_no_command_it_fails_at_once_unless_it_is_optional(board, agents, project):
    checks = [{"kind": "PLUGIN", "plugin": "check", "settings": each} for each in ({"required": False}, {})]
    await board.steps(step("Work", auto_start=True, on_complete=checks))
    await work_in(board, await add_repository(board, path=str(project)))
    task = await board.create()
    (await agents.next_turn()).finish()

    assert "has no check command" in (await waiting_for(board, task, "ACTION_FAILED")).error


async def test_only_the_owner_sets_the_command(board, project):
    repository = await add_repository(board, path=str(project), checkCommand=" make\r\nmake test\r\n")
    admin = await board.as_a("ADMIN")
    template = {"workspaceId": board.id, "template": "review-and-merge", "repositoryId": repository}

    with refused("FORBIDDEN"):
        await admin.client.mutate("repositoryUpdate", id=repository, input={"checkCommand": "true"})
    with refused("FORBIDDEN"):
        await admin.client.mutate("workflowFromTemplate", input=template | {"checkCommand": "true"})
    with refused("INVALID", "input.checkTimeoutSeconds"):
        await board.client.mutate("repositoryUpdate", id=repository, input={"checkTimeoutSeconds": 0})

    document = "query($id: ID!) { workspace(id: $id) { workflows { id } repositories { checkCommand } } }"
    found = (await board.client.query(document, id=board.id))["workspace"]
    assert found == {"workflows": [], "repositories": [{"checkCommand": "make\nmake test"}]}
