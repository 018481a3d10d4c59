"""Deleting a workflow or a workspace removes its folders, apart from those with work that is nowhere else."""

import shutil
from pathlib import Path

import pytest

from support.board import refused, step
from support.git import PrivateRemote, commit, git, new_repository
from support.sessions import task_once
from support.watches import connect
from support.workplaces import add_repository, cleaned_up, kept_folders, work_in

pytestmark = [pytest.mark.slow, pytest.mark.one_database]
WORK = step("Work", auto_start=True)


@pytest.fixture
def remote(tmp_path, monkeypatch):
    monkeypatch.setenv("REMOTE_PASSWORD", PrivateRemote.password)
    with PrivateRemote(tmp_path / "remote") as remote:
        yield remote


async def delete(board, what):
    if what == "workflow":
        await board.client.mutate("workflowDelete", id=board.workflow_id, deleteTasks=True)
    else:
        await board.client.mutate("workspaceDelete", id=board.id)


@pytest.mark.parametrize(
    ("what", "given"), [("workflow", "url"), ("workspace", "url"), ("workspace", "path")]
)
async def test_a_delete_removes_its_folders_and_keeps_and_lists_those_with_unpushed_work(
    agents, board, remote, what, given
):
    await board.steps(WORK)
    connection = await connect(board, remote.url.rpartition("/")[0], "REMOTE_PASSWORD")
    place = (
        {"url": remote.url, "connectionId": connection} if given == "url" else {"path": str(remote.author)}
    )
    await work_in(board, await add_repository(board, **place))
    tasks = await board.create(3)
    running, unpushed, uncommitted = await agents.next_turns(3)
    tip = commit(unpushed.cwd)
    Path(uncommitted.cwd, "draft").write_text("unsaved")
    unpushed.finish()
    await task_once(board, tasks[1], "IDLE")

    await delete(board, what)

    kept = await kept_folders(board)
    await running.process_ended()
    assert [each["folder"] for each in kept] == [unpushed.cwd, uncommitted.cwd]
    assert "not pushed" in kept[0]["keptBecause"] and "uncommitted" in kept[1]["keptBecause"]
    assert not Path(running.cwd).exists()
    assert git(unpushed.cwd, "rev-parse", "HEAD") == tip
    assert Path(uncommitted.cwd, "draft").read_text() == "unsaved"

    Path(uncommitted.cwd, "draft").unlink()
    for task in tasks[1:]:
        await board.client.mutate("folderRemove", id=task)
    assert [each["id"] for each in await kept_folders(board)] == [tasks[1]]
    assert not Path(uncommitted.cwd).exists()
    await board.client.mutate("folderForget", id=tasks[1])
    assert (await kept_folders(board), Path(unpushed.cwd).exists()) == ([], True)


async def test_the_servers_own_clone_does_not_count_as_elsewhere_for_a_deleted_workspace(
    agents, board, remote
):
    await board.steps(WORK)
    connection = await connect(board, remote.url.rpartition("/")[0], "REMOTE_PASSWORD")
    await work_in(board, await add_repository(board, url=remote.url, connectionId=connection))
    task = await board.create()
    turn = await agents.next_turn()
    tip = commit(turn.cwd)
    turn.finish()
    await task_once(board, task, "IDLE")
    # With the folder gone, the clean-up puts the branch in the server's clone.
    shutil.rmtree(turn.cwd)
    await board.archive(task)
    assert await cleaned_up(board, task) is None
    await board.unarchive(task)
    await board.start(task)
    assert git((await agents.next_turn()).cwd, "rev-parse", "HEAD") == tip

    await delete(board, "workspace")

    (kept,) = await kept_folders(board)
    assert "not pushed" in kept["keptBecause"]


async def test_a_deleted_workspaces_commits_stay_on_their_branch_in_a_repository_with_no_remote(
    agents, board, tmp_path
):
    project = new_repository(tmp_path / "project")
    await board.steps(WORK)
    task = await board.create(repositoryId=await add_repository(board, path=str(project)))
    turn = await agents.next_turn()
    tip = commit(turn.cwd)
    for mutation in ("folderRemove", "folderForget"):
        with refused("INVALID", "id"):
            await board.client.mutate(mutation, id=task)

    await delete(board, "workspace")

    assert (await kept_folders(board), Path(turn.cwd).exists()) == ([], False)
    assert "wipline/" in git(project, "branch", "--contains", tip)
