"""What keeps a task from being pulled out of a feeder."""

import pytest

from support.actions import note
from support.board import step
from support.moves import arrived, ended, move_to, waiting_for, work
from support.queues import Session

pytestmark = pytest.mark.one_database


class TestAPullPassesOver:
    """Each task stands in a feeder whose puller has room."""

    @pytest.fixture
    def feeder(self, agents, board):
        async def feeder(**settings):
            _, self.puller, _ = await board.steps(
                step("Feeder", auto_start=True, **settings),
                step("Puller", limit=5, pull_from="Feeder"),
                "End",
            )
            return await board.create()

        return feeder

    async def test_an_agent_that_is_due_starting_or_running(self, agents, board, feeder):
        agents.may_start.clear()
        task = await feeder()
        assert task.workflowStepId != self.puller
        await agents.next_start()
        assert await board.column(self.puller) == []
        agents.may_start.set()
        turn = await agents.next_turn()
        assert await board.column(self.puller) == []

        assert (await ended(board, task, turn)).workflowStepId == self.puller

    async def test_a_failed_launch(self, agents, board, feeder):
        profile = await board.profile(["no-such-agent"])
        task = await feeder(agentProfileId=profile)
        assert (await waiting_for(board, task, "LAUNCH_FAILED")).workflowStepId != self.puller

        await board.client.mutate("agentProfileUpdate", id=profile, input={"command": agents.command})
        await board.start(task)

        assert (await ended(board, task, await agents.next_turn())).workflowStepId == self.puller

    @pytest.mark.parametrize("reason", ["TURN_FAILED", "TURN_CANCELLED"])
    async def test_a_turn_that_did_not_end_well(self, agents, board, feeder, reason):
        task = await feeder()
        turn, session = await agents.next_turn(), await Session.of(board, task)
        turn.finish("refusal") if reason == "TURN_FAILED" else await session.cancel()
        assert (await waiting_for(board, task, reason)).workflowStepId != self.puller

        await session.enqueue("Try again")

        assert (await ended(board, task, await agents.next_turn())).workflowStepId == self.puller

    async def test_an_open_question(self, agents, board, feeder):
        task = await feeder()
        turn = await agents.next_turn()
        turn.tell(ask={"kind": "execute"})
        assert (await waiting_for(board, task, "NEEDS_ANSWER")).workflowStepId != self.puller

        await (await Session.of(board, task)).answer(True)

        assert (await ended(board, task, turn)).workflowStepId == self.puller

    async def test_a_move_that_awaits_approval(self, agents, board, feeder):
        task = await feeder(on_complete=[move_to("End")], requiresApproval=True)

        now = await ended(board, task, await agents.next_turn())

        assert now.waitReason == "NEEDS_APPROVAL" and now.workflowStepId != self.puller

    async def test_a_missing_signal(self, agents, board, feeder):
        task = await feeder(requiresSignal=True)
        (await agents.next_turn()).finish()
        assert (await ended(board, task, await agents.next_turn())).workflowStepId != self.puller

        await board.client.mutate("taskSignal", id=task)

        assert await board.admitted(self.puller) == [task]

    async def test_a_queued_message(self, agents, board, feeder):
        task = await feeder()
        turn, session = await agents.next_turn(), await Session.of(board, task)
        await session.set_auto_run(False)
        await session.enqueue("Later")
        assert (await ended(board, task, turn)).workflowStepId != self.puller

        await session.change("messageQueueClear")

        assert await board.admitted(self.puller) == [task]

    async def test_an_action_that_is_running(self, agents, board, feeder, notes):
        task = await feeder(on_complete=[note("push")])
        with notes.holding("push"):
            assert (await ended(board, task, await agents.next_turn())).workflowStepId != self.puller

        await arrived(board, task, self.puller)

    async def test_a_task_that_the_loop_guard_stopped(self, agents, board):
        _, _, puller = await board.steps(
            work("Ping"), work("Pong", on_complete=["MOVE_TO_PREVIOUS"]), step("Puller", 5, pull_from="Pong")
        )
        task = await board.create()

        for _ in range(26):
            (await agents.next_turn()).finish()

        assert (await waiting_for(board, task, "LOOP_GUARD")).workflowStepId != puller
