import pytest

from support.git import commit, new_repository
from support.merging import Merging
from support.reviews import Reviewed

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)]


async def test_a_person_reviews_with_tools_and_an_agent_cannot(tools_of, board, agents, tmp_path):
    it = await Reviewed.after(board, agents, tmp_path, "seq 20000 > long.txt; echo short > short.txt")
    task = {"task_id": it.task}
    async with tools_of(board.client) as tools:
        changes = await tools.call("get_changes", **task)
        assert [(file["path"], bool(file["patch"])) for file in changes["files"]] == [
            ("long.txt", False),
            ("short.txt", True),
        ]
        end = await tools.call("get_changes", path="long.txt", offset=100_000, **task)
        assert end["files"][0]["patch"].endswith("+20000\n") and end["next_offset"] is None
        draft = await tools.call("add_comment", path="short.txt", line=1, text="Longer", **task)
        await tools.call("edit_comment", comment_id=draft["id"], text="Much longer")
        assert (await tools.call("request_changes", **task))["workflow_step_id"] == it.work

        turn = await agents.next_turn()
        assert turn.prompt.endswith("Much longer")
        assert (await turn.call("get_changes"))["file_count"] == 2
        for tool, arguments in (
            ("approve_task", {"version": changes["version"]}),
            ("request_changes", {"summary": "Mine"}),
            ("add_comment", {"path": "short.txt", "text": "Mine"}),
        ):
            assert (await turn.call(tool, **arguments, **task))["code"] == "FORBIDDEN"
        approval = {"version": changes["version"], **task}
        assert (await tools.refusal("approve_task", **approval)).startswith("STALE: The agent is at work")
        turn.finish()
        await board.until_task(it.task, lambda now: now.waitReason == "NEEDS_APPROVAL")

        assert (await tools.call("approve_task", **approval))["workflow_step_id"] == it.done


async def test_a_finished_task_has_no_conflicts(tools_of, board, agents, tmp_path):
    merging = Merging(board, agents)
    await merging.begin(None, path=str(project := new_repository(tmp_path / "project")))
    task = await merging.in_review("Task", {"README.md": "task\n"})
    commit(project, "README.md", "base\n")
    await merging.refresh(task)
    await merging.until(task, lambda now: now.conflicts)
    async with tools_of(board.client) as tools:
        assert (await tools.call("get_task", task_id=task))["conflicts"] == ["README.md"]

        await board.move(task, to=merging.done)

        assert not (await tools.call("get_task", task_id=task)).get("conflicts")
