"""The owner's token sees every workspace, and a command must not ask about each in turn."""

import asyncio

import pytest

from support.board import Board
from support.statements import statements

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)]
WORKSPACES = 40


@pytest.mark.parametrize(
    ("line", "shown"),
    [("workflow list", "Last step"), ("task list needle", "Needle"), ("task show needle", "Needle")],
)
async def test_a_command_sends_fewer_statements_than_there_are_workspaces(client, user, line, shown):
    await asyncio.gather(*(Board.new(client) for _ in range(WORKSPACES - 1)))
    last = await Board.new(client)
    await last.steps("Last step")
    await last.create(title="Needle")

    with statements(client) as seen:
        assert shown in await user.runs(line)

    assert len(seen) < WORKSPACES


@pytest.mark.usefixtures("servers")
async def test_a_command_reads_the_steps_of_only_the_workspace_that_it_names(board, client, user):
    other = await Board.new(client)
    await other.steps("Elsewhere")
    await board.steps("Here")

    with statements(client) as seen:
        assert "Here" in await user.runs(f"board --workspace {board.id}")

    assert not [sql for sql in seen if other.workflow_id in sql.parameters]
