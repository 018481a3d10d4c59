import random

from support.board import step
from wipline.domain.commands.moves import MoveTask
from wipline.domain.commands.tasks import CreateTask, CreateTasks, UpdateTask
from wipline.domain.core.actors import OWNER
from wipline.domain.model.tasks import Priority
from wipline.domain.operations import pools

FRONT = 64


async def test_a_queue_longer_than_its_remembered_front_is_served_in_order_while_more_arrive(
    board, monkeypatch
):
    monkeypatch.setattr(pools, "FRONT", FRONT)
    _, done = await board.steps(step("Review", limit=1), "Done")
    writer, chance, ranks = board.client.installation.writer, random.Random(1), list(Priority)

    async def arrivals(count):
        creates = [CreateTask(board.workflow_id, "Task", priority=chance.choice(ranks)) for _ in range(count)]
        return await writer.run(OWNER, CreateTasks(creates))

    occupant, *waiting = await arrivals(3 * FRONT)
    for round in range(6 * FRONT):
        await writer.run(OWNER, MoveTask(occupant.id, str(done)))
        occupant = min(waiting, key=lambda task: (ranks.index(task.priority), task.queued_at))
        waiting.remove(occupant)
        waiting += await arrivals(3 * FRONT if round == FRONT else 1)
        assert (await writer.run(OWNER, UpdateTask(occupant.id))).wip_admitted
