"""Defines the tools that send messages to a task's agent and control its queue."""

from typing import Annotated

from wipline.domain.commands import session_controls
from wipline.domain.commands.messages import EnqueueMessage
from wipline.mcp.tools import Caller, Json, Tool, about

SessionId = Annotated[str | None, about("A task's session_id. An agent's own session if left out.")]


class MessageSession(Tool, frozen=True):
    """Add a message to the queue of a task's agent. With Auto-run on it starts a turn as soon as the agent
    is free. It never interrupts a turn, and never answers an open question."""

    tool_name = "message_session"
    text: str
    session_id: SessionId = None
    idempotency_key: Annotated[str | None, about("Makes a retry safe: a repeat adds nothing.")] = None

    async def call(self, caller: Caller) -> Json:
        enqueue = EnqueueMessage(await caller.session_id(self.session_id), **self.given("session_id"))
        queue = await caller.run(enqueue)
        return {"session_id": queue.session_id, "auto_run": queue.auto_run, "waiting": len(queue.entries)}


class SetAutoRun(Tool, frozen=True):
    """Set whether a session takes its queued messages by itself. Off lets the present turn finish, and then
    messages wait. An agent can only turn it off."""

    tool_name = "set_auto_run"
    enabled: bool
    session_id: SessionId = None

    async def call(self, caller: Caller) -> Json:
        session_id = await caller.session_id(self.session_id)
        dispatched = await caller.run(session_controls.SetAutoRun(session_id, self.enabled))
        return {"session_id": session_id, "auto_run": self.enabled, "dispatched": dispatched}
