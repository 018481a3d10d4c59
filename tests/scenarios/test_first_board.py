"""`boardSetUp` makes a first board whole or not at all, and once."""

import asyncio
from uuid import uuid4

import pytest

from support.board import Board, refused
from support.git import new_repository

EVERYTHING = "{ workspaces { id agentProfiles { name } repositories { name } workflows { name } } }"


@pytest.fixture
def first():
    return {
        "workspace": {"name": "Home", "idempotencyKey": str(uuid4())},
        "profile": {"name": "Agent", "command": ["true"]},
        "workflow": {"template": "implement"},
    }


def set_up(client, input):
    return client.mutate("boardSetUp", "created workflow { id } task { title }", input=input)


async def workspaces(client):
    return (await client.query(EVERYTHING))["workspaces"]


async def test_repeats_of_a_key_make_one_board_and_one_task(client, first):
    answers = await asyncio.gather(*(set_up(client, first | {"taskTitle": "Begin"}) for _ in range(3)))

    assert sorted((each["created"], bool(each["task"])) for each in answers) == [(False, False)] * 2 + [
        (True, True)
    ]
    assert len({each["workflow"]["id"] for each in answers}) == 1
    (made,) = await workspaces(client)
    assert (made["agentProfiles"], made["workflows"]) == ([{"name": "Agent"}], [{"name": "Implement"}])


async def test_a_refusal_of_any_part_names_its_field_and_leaves_nothing(client, first):
    for field, code, fault in (
        ("workspaceId", "INVALID", {"workspace": None}),
        ("workspace.name", "INVALID", {"workspace": {"name": " "}}),
        ("repositoryPath", "INVALID", {"repositoryPath": "not/absolute"}),
        ("profile.command", "INVALID", {"profile": {"name": "Agent"}}),
        ("workflow.githubRepository", "INVALID", {"workflow": {"template": "issue-to-pull-request"}}),
        ("taskTitle", "LIMIT_EXCEEDED", {"taskTitle": "x" * 10_000}),
    ):
        with refused(code, f"input.{field}"):
            await set_up(client, first | fault)
    assert await workspaces(client) == []

    assert (await set_up(client, first))["created"]


async def test_a_key_does_not_bring_a_deleted_workspace_back(client, first):
    await set_up(client, first)
    await client.mutate("workspaceDelete", id=(await workspaces(client))[0]["id"])

    with refused("STALE", "input.workspace.idempotencyKey"):
        await set_up(client, first)


async def test_an_admin_sets_up_their_own_workspace_with_no_more_than_their_rights(client, first):
    board, other = await Board.new(client), await Board.new(client)
    admin, member = (await board.as_a("ADMIN")).client, (await board.as_a("MEMBER")).client
    own = {"workspaceId": board.id, "workflow": first["workflow"]}
    for caller, code, input in (
        (admin, "FORBIDDEN", first),
        (admin, "NOT_FOUND", own | {"workspaceId": other.id}),
        (admin, "FORBIDDEN", own | {"profile": first["profile"]}),
        (admin, "FORBIDDEN", own | {"repositoryPath": "/somewhere"}),
        (member, "FORBIDDEN", own),
    ):
        with refused(code):
            await set_up(caller, input)

    assert [(await set_up(admin, own))["created"] for _ in range(2)] == [True, False]


@pytest.mark.slow
async def test_a_repository_that_the_workspace_has_is_not_added_again(client, first, tmp_path):
    board, path = await Board.new(client), str(new_repository(tmp_path / "shop"))
    await client.mutate("repositoryCreate", input={"workspaceId": board.id, "name": "Mine", "path": path})

    await set_up(client, {"workspaceId": board.id, "workflow": first["workflow"], "repositoryPath": path})

    assert (await workspaces(client))[0]["repositories"] == [{"name": "Mine"}]
