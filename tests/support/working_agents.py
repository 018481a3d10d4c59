"""Brings an agent into a turn under a profile of the test's choosing, and acts with its token."""

from support.board import step
from support.moves import as_the_agent
from support.queues import Session

UNASKED = {"allowedTools": ["OTHER"], "otherTools": "DENY"}
WORK = step("Work", auto_start=True)


class WorkingAgents:
    def __init__(self, board, scripted):
        self.board, self.scripted = board, scripted

    async def profile(self, **settings):
        """By default it changes the board unasked."""
        return await self.board.profile(self.scripted.command, **UNASKED | settings)

    async def begin(self, *steps, task=None, **settings):
        """Makes the default profile, a workflow and a task, and answers with that task's first turn."""
        self.default = await self.profile(**settings)
        self.steps = await self.board.steps(*steps or (WORK, "Later"))
        await self.board.create(**task or {})
        return await self.next_turn()

    async def next_turn(self):
        """The turn also has its `task`, and the `board` and its `session` through its agent's token."""
        turn = await self.scripted.next_turn()
        turn.task = turn.environment["WIPLINE_TASK_ID"]
        turn.board = as_the_agent(self.board, turn)
        turn.session = await Session.of(turn.board, turn.task)
        return turn


def report_tokens(turn, tokens):
    turn.tell(update={"sessionUpdate": "token_usage", "usage": {"inputTokens": tokens, "outputTokens": 0}})


def report_cost(turn, total):
    cost = {"amount": total, "currency": "USD"}
    turn.tell(update={"sessionUpdate": "usage_update", "used": 1, "size": 2, "cost": cost})
