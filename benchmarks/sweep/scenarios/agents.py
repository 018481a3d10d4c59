"""Operations on a task whose agent is at work. The agent is a real process that does as it is told."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from benchmarks.sweep.probe import Probe, expect
from benchmarks.sweep.scenarios.queries import leaves, on
from tests.support.agents import Turn

PERMISSION = {"title": "Run the tests", "kind": "execute"}


class Work(NamedTuple):
    task: str
    title: str
    session: str
    turn: Turn


async def session_in(probe: Probe, session: str, state: str) -> Any:
    document = on("session", session, "state question { id }")
    return await probe.until(document, lambda found: found["state"] == state)


@asynccontextmanager
async def at_work(probe: Probe, *, by_command: bool = False, **fields: str) -> AsyncIterator[Work]:
    ids, title = probe.ids, probe.fresh("At work")
    profile = await probe.create(
        "agentProfile",
        workspaceId=ids.workspace,
        name=title,
        command=probe.agents.command,
        allowedTools=["OTHER"],
        sandbox="OFF",
    )
    task = await probe.create(
        "task", workflowId=ids.projects, stepId=ids.steps["Doing"], title=title, **fields
    )
    if by_command:
        await probe.command("task start", task, "--profile", title, showing=title)
    else:
        await probe.mutate("taskStart", id=task, launch={"agentProfileId": profile})
    turn = await probe.agents.next_turn()
    session = (await probe.read(on("task", task, "sessionId")))["sessionId"]
    await session_in(probe, session, "RUNNING")
    try:
        yield Work(task, title, session, turn)
    finally:
        await probe.mutate("taskDelete", "with a session", id=task)


async def messages(probe: Probe) -> None:
    async with at_work(probe) as work:
        session = {"sessionId": work.session}
        picture = {"name": "a.png", "mimeType": "image/png", "base64": "AAAA"}
        await probe.mutate("autoRunSet", enabled=False, **session)
        for text in "abcd":
            await probe.mutate("messageEnqueue", input=session | {"text": text, "attachments": [picture]})
        await probe.mutate("taskMessage", id=work.task, text="e", idempotencyKey="e")
        entries = f"messageQueue {{ entries {{ {leaves('QueuedMessage')[1:-1]} attachments {{ base64 }} }} }}"
        queue = await probe.query("messageQueue", on("session", work.session, entries), "AAAA")
        a, b, c, d, e = (entry["id"] for entry in queue["messageQueue"]["entries"])
        await probe.mutate("messageEditBegin", entryId=a, **session)
        await probe.mutate("messageEditCancel", entryId=a, **session)
        await probe.mutate("messageEdit", entryId=a, text="Edited", **session)
        await probe.mutate("messageQueueReorder", entryIds=[d, e, c, b, a], **session)
        await probe.mutate("messageMerge", entryId=a, **session)
        await probe.mutate("messageRemove", entryId=c, **session)
        await probe.fetch(f"/tasks/{work.task}", "at work, with messages", "Show all")
        work.turn.finish()
        await session_in(probe, work.session, "IDLE")
        expect((await probe.mutate("messageQueueDrain", **session))["drained"], "Nothing was drained.")
        await probe.agents.next_turn()
        await session_in(probe, work.session, "RUNNING")
        turns = on("session", work.session, "turns { id attachments { id name } }")
        turn = (await probe.query("turns' attachments", turns, "a.png"))["turns"][-1]
        await probe.fetch(f"/turns/{turn['id']}/attachment?file={turn['attachments'][0]['id']}", showing="\0")
        await probe.mutate("messageSendNow", entryId=e, **session)
        await probe.agents.next_turn()
        await session_in(probe, work.session, "RUNNING")
        await probe.mutate("messageQueueClear", **session)
        await probe.mutate("sessionCancel", **session)
        await session_in(probe, work.session, "IDLE")
        spending = (
            f"spent {{ {leaves('Spent')[1:-1]} costs {leaves('Cost')} }} budgetUsed {leaves('BudgetUsed')}"
        )
        await probe.query("spent", on("task", work.task, spending), "inputTokens")
        await probe.mutate("sessionReset", **session)
        await probe.mutate("taskSignal", id=work.task)
        await probe.mutate("taskRefreshDiff", id=work.task)
        await probe.mutate("taskGiveUpWorktree", id=work.task)


async def questions(probe: Probe) -> None:
    async with at_work(probe) as work:
        (server,) = work.turn.mcp_servers
        token = server["headers"][0]["value"].removeprefix("Bearer ")

        async def answer() -> None:
            id = (await session_in(probe, work.session, "NEEDS_ANSWER"))["question"]["id"]
            await probe.query(
                "question", on("session", work.session, "question { text detail request }"), "Which"
            )
            await probe.mutate("questionAnswer", sessionId=work.session, questionId=id, answer="The first")

        await asyncio.gather(
            probe.tool("ask_question", "answered", "The first", token, question="Which?"), answer()
        )
        work.turn.tell(ask=PERMISSION)
        id = (await session_in(probe, work.session, "NEEDS_ANSWER"))["question"]["id"]
        await probe.fetch(f"/sessions/{work.session}/request?question={id}", showing="Run the tests")
        await probe.mutate(
            "questionAnswer", "a permission", sessionId=work.session, questionId=id, answer=True
        )
        await probe.tool("set_auto_run", "", '"auto_run": false', token, enabled=False)
        await probe.tool("message_session", "", '"waiting": 1', token, text="Later")
        await probe.tool("signal_step_complete", "", work.task, token)
