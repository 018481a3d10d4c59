"""Random boards, and the order in which a step really admits its line."""

from support.board import step
from wipline.domain.commands.tasks import CreateTask
from wipline.domain.core.actors import OWNER

PRIORITIES = ["NONE"] * 6 + ["HIGH", "LOW"]


async def random_board(board, dice):
    """Two steps that share a feeder, with waiters of every kind, and tasks that are passed over."""
    inbox, backlog, review, other, done = await board.steps(
        "Inbox",
        step("Backlog", limit=dice.choice([0, 100])),
        step("Review", limit=1, pull_from="Backlog"),
        step("Other", limit=1, pull_from="Backlog"),
        "Done",
    )
    blocker = await board.create(into=inbox)
    await board.bulk_create([board.task_input(each) for each in (review, other)], "id")
    columns = [backlog, backlog, review, review, other, inbox]
    made = await board.bulk_create(
        [board.task_input(dice.choice(columns), priority=dice.choice(PRIORITIES)) for _ in range(30)]
    )
    for task in dice.sample(made, 15):
        match dice.choice(["hold", "block", "queue", "queue and hold", "raise", "archive", "place"]):
            case "hold":
                await board.update(task, held=True)
            case "block":
                await board.depend(task, on=blocker)
            case "queue":
                await board.move(task, to=review)
            case "queue and hold":
                await board.update(await board.move(task, to=review), held=True)
            case "raise":
                await board.update(task, priority="CRITICAL")
            case "archive":
                await board.archive(task)
            case "place":
                await board.move(task, to=backlog, before=dice.choice(await board.column(backlog, "ACTIVE")))
    unapproved = CreateTask(board.workflow_id, "Unapproved", str(review), needs_approval=True)
    await board.client.installation.writer.run(OWNER, unapproved)
    return review, done


async def admissions(board, target, done):
    """Frees the step's one slot until nobody takes it, and returns who did."""
    order = []
    while holders := await board.admitted(target):
        order += holders
        await board.move(*holders, to=done)
    return order[1:]
