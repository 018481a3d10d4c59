"""What an agent's own token can do, and for how long."""

from dataclasses import replace

import pytest

from support.board import Board, refused, step
from support.client import SubscriptionFailed
from support.moves import as_the_agent, let_agents_change_the_board, work
from support.queues import Session
from support.servers import QUICK


async def test_an_agents_token_works_as_a_member_but_cannot_do_what_takes_a_person(agents, board):
    (working,) = await board.steps(step("Work", requiresSignal=True))
    profile, other = await board.profile(agents.command), await board.create()
    task = await board.create(launch={})
    turn = await agents.next_turn()
    await let_agents_change_the_board(board)
    agent = as_the_agent(board, turn)
    session = await Session.of(agent, task)
    entry = (await session.enqueue("A note to myself"))["A note to myself"]
    await session.set_auto_run(False)
    turn.tell(ask={"kind": "execute"})

    assert (await agent.create(parentId=task)).parentId == task
    for act in (
        lambda: agent.approve(task),
        lambda: session.answer(True),
        lambda: session.set_auto_run(True),
        lambda: session.mutate("messageQueueDrain"),
        lambda: session.send_now(entry),
        lambda: agent.create(launch={"agentProfileId": profile}),
        lambda: agent.start(other, {"agentProfileId": profile}),
        lambda: agent.client.mutate("taskSignal", id=other),
        lambda: agent.update_step(working, requiresSignal=False),
        lambda: agent.as_a("MEMBER"),
    ):
        with refused("FORBIDDEN"):
            await act()


async def test_an_idle_agents_token_and_subscriptions_end_with_its_process(scripted, servers):
    board = await Board.new(await servers.start(timing=replace(QUICK, idle=0.01)))
    await board.profile(scripted.command)
    await board.steps(work())
    await board.create()
    turn = await scripted.next_turn()
    agent = as_the_agent(board, turn)

    async with agent.events(await agent.cursor(), kinds=["WATCH_CHANGED"]) as events:
        turn.finish()
        await turn.process_ended()
        with pytest.raises(SubscriptionFailed):
            await events.next()

    assert (await agent.client.post("{ workspaces { id } }")).status_code == 401
