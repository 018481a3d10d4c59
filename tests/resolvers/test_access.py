from pathlib import Path

import pytest

from support.board import Board, refused, step
from support.client import Refused
from support.workplaces import kept_folders
from wipline.domain.core.rows import metadata

EVERYTHING = """query($id: ID!) {
    workspace(id: $id) { id } workflow(id: $id) { id } step(id: $id) { id }
    task(id: $id) { id } session(id: $id) { id } watch(id: $id) { id } }"""


async def test_a_viewer_reads_a_member_changes_tasks_and_an_admin_changes_workflows(board):
    (review,) = await board.steps(step("Review", limit=1))
    viewer, member, admin = [await board.as_a(role) for role in ("VIEWER", "MEMBER", "ADMIN")]

    task = await member.create()
    assert await viewer.tasks() == [task]
    with refused("FORBIDDEN"):
        await viewer.update(task, title="Mine")
    with refused("FORBIDDEN"):
        await member.update_step(review, wipLimit=9)
    with refused("FORBIDDEN"):
        await member.as_a("ADMIN")
    assert (await admin.update_step(review, wipLimit=9)).wipLimit == 9
    assert await (await admin.as_a("VIEWER")).tasks() == [task]


async def test_only_the_owner_makes_or_deletes_a_workspace_or_names_a_command_or_a_variable(board):
    admin = await board.as_a("ADMIN")
    with_a_secret = await board.profile(["agent"], environment=["DEPLOY_KEY"])

    with refused("FORBIDDEN"):
        await Board.new(admin.client)
    with refused("FORBIDDEN"):
        await admin.client.mutate("workspaceDelete", id=board.id)
    with refused("FORBIDDEN", "input.command"):
        await admin.profile(["sh"])
    with refused("FORBIDDEN", "input.environment"):
        await admin.profile(preset="codex", environment=["WIPLINE_TOKEN"])
    with refused("FORBIDDEN", "input.preset"):
        await admin.client.mutate("agentProfileUpdate", id=with_a_secret, input={"preset": "codex"})
    assert await admin.profile(preset="codex")


async def test_what_is_another_workspaces_looks_the_same_as_what_does_not_exist(board):
    (theirs,) = await board.steps("Theirs")
    their_task, their_workflow = await board.create(), board.workflow_id
    ours = await Board.new(board.client)
    await ours.steps("Ours")
    deleted = await ours.create()
    await ours.delete(deleted)
    viewer = await ours.as_a("VIEWER")

    messages = set()
    for task_id in (their_task, deleted, "nonsense", "nul\0"):
        with refused("NOT_FOUND", "id") as refusal:
            await viewer.archive(task_id)
        messages.add(refusal.value.message)

    assert len(messages) == 1
    for row_id in (board.id, their_workflow, theirs, their_task, "nul\0"):
        assert set((await viewer.client.query(EVERYTHING, id=row_id)).values()) == {None}
    assert (await viewer.client.query("{ workspaces { id } }"))["workspaces"] == [{"id": ours.id}]


@pytest.mark.parametrize("field", ["stepId", "parentId", "launch.agentProfileId"])
async def test_even_the_owner_cannot_link_one_workspace_to_another(board, field):
    (their_step,) = await board.steps("Theirs")
    theirs = {
        "stepId": {"into": their_step},
        "parentId": {"parentId": await board.create()},
        "launch.agentProfileId": {"launch": {"agentProfileId": await board.profile(preset="codex")}},
    }
    ours = await Board.new(board.client)
    await ours.steps("Ours")

    with refused("NOT_FOUND", f"input.{field}"):
        await ours.create(**theirs[field])
    with refused("NOT_FOUND", "input.stepId"):
        await ours.move(await ours.create(), to=their_step)


async def test_only_an_admin_sees_tokens_and_commands(board):
    await board.profile(["agent", "--key=hunter2"])
    member, admin = await board.as_a("MEMBER"), await board.as_a("ADMIN")
    document = "{ workspaces { tokens { name role } agentProfiles { command } } }"

    assert (await member.client.query(document))["workspaces"] == [
        {"tokens": None, "agentProfiles": [{"command": None}]}
    ]
    (seen,) = (await admin.client.query(document))["workspaces"]
    assert [token["role"] for token in seen["tokens"]] == ["MEMBER", "ADMIN"]
    assert seen["agentProfiles"] == [{"command": ["agent", "--key=hunter2"]}]


async def test_a_token_that_is_demoted_or_revoked_loses_its_rights_at_once(board):
    await board.steps("Inbox")
    member = await board.as_a("MEMBER")
    await member.create()

    await board.client.mutate("tokenUpdate", id=member.token_id, input={"role": "VIEWER"})
    with pytest.raises(Refused, match="FORBIDDEN"):
        await member.create()
    await board.client.mutate("tokenRevoke", id=member.token_id)

    assert (await member.client.post("{ workspaces { id } }")).status_code == 401


@pytest.mark.usefixtures("servers")
async def test_deleting_a_workspace_leaves_none_of_its_rows_and_all_of_the_others(board, agents):
    await board.steps(step("Review", auto_start=True))
    await board.create(description="long " * 200)
    turn = await agents.next_turn()
    member = await board.as_a("MEMBER")
    other = await Board.new(board.client)
    await other.steps("Inbox")
    kept = await other.create()

    await board.client.mutate("workspaceDelete", id=board.id)

    await turn.process_ended()
    assert (await kept_folders(board), Path(turn.cwd).exists()) == ([], False)
    assert await board.client.installation.database.read(tables_with_rows_of, board.id) == ["events"]
    assert (await member.client.post("{ workspaces { id } }")).status_code == 401
    assert await other.tasks() == [kept]
    with refused("NOT_FOUND"):
        await board.create()


def tables_with_rows_of(connection, workspace_id):
    owned = (table for table in metadata.sorted_tables if "workspace_id" in table.c)
    return [
        table.name
        for table in owned
        if connection.execute(table.select().where(table.c.workspace_id == workspace_id)).all()
    ]


async def test_the_first_profile_is_the_default_and_one_in_use_cannot_be_deleted(board):
    first, second = await board.profile(preset="gemini"), await board.profile(["agent"])
    await board.steps(step("Review", agentProfileId=second))
    document = "{ workspaces { name defaultAgentProfileId agentProfiles { id preset command } } }"
    assert (await board.client.query(document))["workspaces"][0]["defaultAgentProfileId"] == first

    with refused("INVALID", "id"):
        await board.client.mutate("agentProfileDelete", id=second)
    await board.client.mutate("agentProfileUpdate", id=second, input={"preset": "opencode"})
    await board.client.mutate(
        "workspaceUpdate", id=board.id, input={"name": "New", "defaultAgentProfileId": second}
    )
    await board.client.mutate("agentProfileDelete", id=first)

    assert (await board.client.query(document))["workspaces"] == [
        {
            "name": "New",
            "defaultAgentProfileId": second,
            "agentProfiles": [{"id": second, "preset": "opencode", "command": None}],
        }
    ]
