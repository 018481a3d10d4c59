"""Steps that move their tasks on, and waiting for what they do."""

from support.board import step
from support.queues import Session

NEXT = "MOVE_TO_NEXT"


def work(name="Work", **more):
    return step(name, **{"auto_start": True, "on_complete": [NEXT], **more})


def move_to(name):
    return {"kind": "MOVE_TO_STEP", "step": name}


def as_the_agent(board, turn):
    return board.through(board.client.with_token(turn.environment["WIPLINE_AGENT_TOKEN"]))


async def arrived(board, task, column):
    return await board.until_task(task, lambda now: now.workflowStepId == column)


async def waiting_for(board, task, reason):
    return await board.until_task(task, lambda now: now.waitReason == reason)


async def ended(board, task, turn, reason="end_turn"):
    """The task once the end of its latest turn is committed."""
    session = await Session.of(board, task)
    count = len((await session.now()).turns)
    turn.finish(reason)
    await session.until(lambda now: now.turns[count - 1]["state"] != "RUNNING")
    return await board.task(task)


async def let_agents_change_the_board(board, **more):
    """Has every profile allow the board's tools unasked."""
    document = "query($id: ID!) { workspace(id: $id) { agentProfiles { id } } }"
    for profile in (await board.client.query(document, id=board.id))["workspace"]["agentProfiles"]:
        changes = {"allowedTools": ["OTHER"], "sandbox": "OFF", **more}
        await board.client.mutate("agentProfileUpdate", id=profile["id"], input=changes)
