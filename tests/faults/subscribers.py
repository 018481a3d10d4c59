"""Clients that follow the event log or a transcript, and go on from their cursor when they are cut off."""

import asyncio
import json
from contextlib import aclosing, suppress

from websockets.exceptions import WebSocketException

TASK = "id title workflowStepId wipAdmitted queuedForStepId held createdAt archivedAt sessionId externalId"
_EVENTS = f"""subscription ($id: ID!, $after: Cursor) {{ events(workspaceId: $id, after: $after) {{
  cursor kind occurredAt
  ... on TaskEvent {{ cause task {{ {TASK} }} }}
  ... on StepEvent {{ step {{ id name wipLimit pullFromStepId }} }}
  ... on SessionEvent {{ session {{ id taskId state }} }}
  ... on MessageQueueEvent {{ messageQueue {{ sessionId autoRun entries {{ id text origin }} }} }}
  ... on AgentProfileEvent {{ agentProfile {{ maxConcurrentSessions }} }}
}} }}"""
_TRANSCRIPT = (
    "subscription ($id: ID!, $after: String) { transcript(sessionId: $id, after: $after) { cursor } }"
)


class Subscriber:
    def __init__(self, document, subject_id, start, known):
        """Results that are equal are kept once, in `known`, for all the subscribers that share it."""
        self.subject_id = subject_id
        self.received = []
        self.resumes = 0
        self._document = document
        self._start = start
        self._known = known

    @classmethod
    def to_events(cls, workspace_id, known):
        return cls(_EVENTS, workspace_id, f"{workspace_id}.0", known)

    @classmethod
    def to_transcript(cls, session_id):
        return cls(_TRANSCRIPT, session_id, None, {})

    @property
    def cursor(self):
        return self.received[-1]["cursor"] if self.received else self._start

    async def follow(self, choose_server, at_most=None):
        """With `at_most`, it hangs up by itself each time that it has had so many."""
        while True:
            before = len(self.received)
            with suppress(OSError, WebSocketException):
                async with aclosing(self._results(choose_server())) as results:
                    async for result in results:
                        self.resumes += 0 < before == len(self.received)
                        known = self._known.setdefault(result["cursor"], result)
                        self.received.append(known if known == result else result)
                        if len(self.received) - before == at_most:
                            break
            await asyncio.sleep(0.1)

    async def _results(self, server):
        async with server.client.subscribe(self._document, id=self.subject_id, after=self.cursor) as stream:
            async for text in stream.socket:
                message = json.loads(text)
                if message["type"] != "next":
                    return
                (result,) = message["payload"]["data"].values()
                yield result
