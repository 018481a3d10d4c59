"""A workspace with something in every place that a page can show."""

from random import Random
from types import SimpleNamespace

from support.board import Board, step
from support.git import new_repository
from support.queues import Session
from support.turns import picture
from support.watches import connect, create_watch, poll
from support.workplaces import add_repository, executor_profile, work_in
from wipline.domain.commands.pull_requests import RecordPullRequest
from wipline.domain.core.actors import SERVER
from wipline.domain.core.command import Command
from wipline.domain.core.ids import SECOND, wall_clock
from wipline.domain.model.sessions import Usage
from wipline.domain.model.tasks import Task
from wipline.domain.operations.history import record_usage

HOUR = 3_600 * SECOND
ANSWER = """The retry loop now backs off. Two things changed:

## What changed
1. `upload()` retries **three times**, then gives up.
2. A [test](https://example.com/tests) covers the time-out.

| Case | Before | After |
|---|--:|--:|
| Time-out | fails | retried |

```python
for attempt in range(3):
    send(chunk, timeout=2**attempt)
```
"""
FORM = {
    "type": "object",
    "required": ["database"],
    "properties": {
        "database": {"type": "string", "title": "Database", "enum": ["PostgreSQL", "SQLite"]},
        "reason": {"type": "string", "title": "Why", "description": "A sentence is enough."},
    },
}


async def fill(board, agents, folder):
    backlog, build, review, _ = steps = await board.steps(
        "Backlog",
        step("Build", limit=3, auto_start=True, pull_from="Backlog"),
        step("Review", limit=2),
        step("Done", completesTask=True),
    )
    repository = await add_repository(board, "example/shop", path=str(new_repository(folder / "shop")))
    await work_in(board, repository)
    finished = await _finished(board, agents, build, review)
    busy = await _busy(board, agents, build)
    asking = await board.create(into=build, title="Choose a store for the price cache", priority="HIGH")
    (await agents.next_turn()).tell(elicit="Which database should hold the cache?", schema=FORM)
    await board.until_sessions(asking, "NEEDS_ANSWER")
    missing = await board.profile(["no-such-agent"], name="Missing agent")
    failed = await board.create(into=build, title="Drop the unused index", launch={"agentProfileId": missing})
    await board.until_task(failed, lambda now: now.waitReason == "LAUNCH_FAILED")

    await board.create(into=build, title="Check addresses at sign-up", priority="CRITICAL")
    await board.create(into=build, title="A_title_with_no_spaces_" * 4)
    await board.update(await board.create(into=backlog, title="Move the docs to their own site"), held=True)
    for title in ("Add a dark theme", "Speed up the search", "Fix the off-by-one in paging"):
        queued = await board.create(into=review, title=title, url="https://github.com/example/shop/pull/7")
    await board.archive(await board.create(into=steps[-1], title="Remove the old importer"))
    await board.create(into=steps[-1], title="Log slow queries")

    connection = await connect(board, "https://github.example.com/api/v3", "NO_SUCH_VARIABLE")
    watch = await create_watch(board, review, "github-review", connectionId=connection)
    await poll(board, watch)
    events_to = {
        "workspaceId": board.id,
        "settings": {"url": "https://example.com/events"},
        "secretVariable": "NO_SUCH_VARIABLE",
    }
    listener = (await board.client.mutate("listenerCreate", "listener { id }", input=events_to))["listener"][
        "id"
    ]
    opened = RecordPullRequest(str(finished), "pull:8", 8, "https://github.com/example/shop/pull/8")
    await board.client.installation.writer.run(SERVER, opened)
    executor = await executor_profile(board, wrapper=["ssh", "builder"])
    token = (await board.as_a("MEMBER")).token_id
    return SimpleNamespace(**locals())


async def _finished(board, agents, build, review):
    task = await board.create(
        into=build, title="Retry failed uploads", description="Uploads fail on a time-out."
    )
    turn = await agents.next_turn()
    thought = {"type": "text", "text": "The time-out is not caught."}
    turn.tell(update={"sessionUpdate": "agent_thought_chunk", "content": thought})
    entries = [
        {"content": "Find where uploads fail", "priority": "high", "status": "completed"},
        {"content": "Retry with a back-off", "priority": "high", "status": "pending"},
    ]
    turn.tell(update={"sessionUpdate": "plan", "entries": entries})
    edit = {"type": "diff", "path": "README.md", "oldText": "first\n", "newText": "Uploads are retried.\n"}
    call = {"toolCallId": "1", "title": "Edit README.md", "status": "completed", "content": [edit]}
    turn.tell(update={"sessionUpdate": "tool_call", **call})
    await turn.answer_to(shell="echo 'Uploads are retried.' > README.md; echo 'import time' > retry.py")
    turn.say(ANSWER)
    turn.finish()
    await board.move(task, to=review)
    return await board.until_task(task, lambda now: now.result)


async def _busy(board, agents, build):
    task = await board.create(into=build, title="Cache the price list")
    turn = await agents.next_turn()
    turn.say("I will run the tests first, to see what passes today.")
    turn.tell(ask={"title": "Run the tests", "kind": "execute", "rawInput": {"command": "pytest -q"}})
    await board.until_sessions(task, "NEEDS_ANSWER")
    session = await Session.of(board, task)
    await session.enqueue("Keep the cache for five minutes.", "Add a test for an empty list. " * 8)
    await session.enqueue("It should look like this.", attachments=[picture(b"not really a picture")])
    return task


class Spend(Command[None], frozen=True):
    about = Task
    id: str
    usage: Usage

    def run(self, tx):
        record_usage(tx, tx.get(Task, self.id), self.usage)


def set_clock(client, moment=None):
    """Commands happen at that moment, or with none in the present."""
    client.installation.writer._clock = (lambda: moment) if moment else wall_clock


async def with_a_past(client):
    """A workspace that has been at work for twelve days, and whose reviews have piled up."""
    dice, began = Random(3), wall_clock() - 12 * 24 * HOUR
    set_clock(client, began)
    board = await Board.new(client)
    backlog, build, review, done = await board.steps(
        "Backlog", step("Build", limit=3), step("Review", limit=2), step("Done", completesTask=True)
    )
    verbs = ("Cache", "Speed up", "Test", "Document", "Translate", "Simplify")
    nouns = ("price list", "checkout", "search", "importer", "invoice export", "sign-up form", "audit log")
    titles = [f"{verb} the {noun}" for verb in verbs for noun in nouns]
    for hour in range(0, 12 * 24, 3):
        set_clock(client, began + int((hour + dice.random()) * HOUR))
        if dice.random() < 0.55:
            await board.create(into=backlog, title=dice.choice(titles))
        for source, target, chance in ((review, done, 0.45), (build, review, 0.6), (backlog, build, 0.6)):
            if dice.random() < chance and (present := await board.admitted(source)):
                task = await board.move(dice.choice(present[:3]), to=target)
                if source == build:
                    read = dice.randrange(40_000, 900_000)
                    usage = Usage(read, read // dice.randrange(15, 40), read / 300_000, "USD")
                    await client.installation.writer.run(SERVER, Spend(str(task), usage))
    set_clock(client)

    estimated, _ = [await board.create(into=review, title=title) for title in titles[:2]]
    await board.update_step(build, backPressureStepId=review, backPressureAt=2)
    await board.create(into=build, title="Check addresses at sign-up")
    finished = await board.create(into=done, title="Log slow queries")
    blocked = await board.create(into=backlog, title="Announce the release", blockedBy=[estimated, finished])
    return SimpleNamespace(**locals())
