"""No delete leaves a row that names what is gone, unless `support.references` says why it may."""

from contextlib import suppress

import pytest

from support.board import step
from support.client import Refused
from support.full_board import fill
from support.references import ROW_TYPES, RULES, dangling, declared_fields, rows_of, texts_in
from support.reviews import comment
from support.watches import update_watch

DELETES = {
    "Token": "tokenRevoke",
    "Connection": "connectionDelete",
    "ExecutorProfile": "executorProfileDelete",
    "AgentProfile": "agentProfileDelete",
    "Repository": "repositoryDelete",
    "Step": "stepDelete",
    "Task": "taskDelete",
    "Watch": "watchDelete",
    "Listener": "listenerDelete",
    "Workflow": "workflowDelete",
}


def test_every_stored_reference_has_a_rule():
    declared = declared_fields()
    references = {path for path in declared if path.endswith(("_id", "_ids", "_key"))}

    assert {path for path in references - RULES.keys() if not path.endswith(".workspace_id")} == set()
    assert RULES.keys() - declared == set()
    assert {name for rule in RULES.values() if rule for name in rule.target.split("|")} <= ROW_TYPES.keys()


@pytest.mark.slow
@pytest.mark.usefixtures("servers")
async def test_no_delete_on_a_full_board_leaves_a_reference_against_its_rule(board, agents, tmp_path):
    full, read = await fill(board, agents, tmp_path), board.client.installation.database.read
    launch = {"agentProfileId": full.missing, "executorProfileId": full.executor}
    await update_watch(board, full.watch, launch=launch)
    await board.profile(agents.command, name="Remote", executorProfileId=full.executor)
    await board.update_step(
        full.build, failureStepId=full.review, backPressureStepId=full.review, backPressureAt=9
    )
    await board.update_step(
        full.backlog, agentProfileId=full.missing, onTurnComplete=[{"kind": "MOVE_TO_STEP", "step": "Review"}]
    )
    await board.archive(await board.create(into=full.review))
    await comment(await board.as_a("MEMBER"), full.finished, "retry.py", "A draft", line=1)
    await board.steps(step("Elsewhere"))
    await board.create(parentId=full.queued, blockedBy=[full.busy])

    rows = await read(rows_of, board.id)
    ids = {row.id for some in rows.values() for row in some} - {board.id}
    naming_a_row = {path for name, some in rows.items() for path, text in texts_in(some, name) if text in ids}
    assert naming_a_row - RULES.keys() - {f"{name}.id" for name in rows} == set()

    for _ in range(2):
        for name, mutation in DELETES.items():
            for row in (await read(rows_of, board.id))[name]:
                more = {"Step": {"moveTasksToStepId": full.steps[-1]}, "Workflow": {"deleteTasks": True}}
                with suppress(Refused):
                    await board.client.mutate(mutation, id=row.id, **more.get(name, {}))
                assert await read(dangling, board.id) == set(), mutation

    left = await read(rows_of, board.id)
    assert [name for name in ("Task", "Step", "Workflow", "Connection", "Token") if left[name]] == []
    await board.client.mutate("workspaceDelete", id=board.id)
    assert {name for name, some in (await read(rows_of, board.id)).items() if some} <= {
        "Head",
        "Workplace",
        "Job",
        "Lease",
    }
