"""One session and its message queue, driven through the GraphQL API."""

from support.board import Thing

QUEUE = "sessionId autoRun entries { id text origin attachments { name mimeType size } }"
SESSION = f"""
id state error agentProfileId stalledSince question {{ id kind text detail request options {{ id kind }} }}
messageQueue {{ {QUEUE} }} turns {{ state error diff usage {{ inputTokens outputTokens cost }} }}
"""


class Session:
    def __init__(self, board, session_id):
        self.board, self.id = board, session_id

    @classmethod
    async def of(cls, board, task):
        """The task's latest."""
        return cls(board, (await board.task(task)).sessionId)

    def through(self, board):
        return Session(board, self.id)

    async def now(self):
        found = await self.board.client.query(
            f"query($id: ID!) {{ session(id: $id) {{ {SESSION} }} }}", id=self.id
        )
        return Thing(found["session"])

    async def until(self, holds):
        async def check():
            return holds(now := await self.now()) and now

        await self.board.until(check)
        return await self.now()

    async def until_state(self, state):
        return await self.until(lambda now: now.state == state)

    async def waiting(self):
        return [entry["text"] for entry in (await self.now()).messageQueue["entries"]]

    async def auto_run(self):
        return (await self.now()).messageQueue["autoRun"]

    async def enqueue(self, *texts, **more):
        """Answers with the queue's entries, by text."""
        for text in texts:
            input = {"sessionId": self.id, "text": text, **more}
            payload = await self.board.client.mutate(
                "messageEnqueue", f"messageQueue {{ {QUEUE} }}", input=input
            )
        return {entry["text"]: entry["id"] for entry in payload["messageQueue"]["entries"]}

    async def change(self, mutation, **arguments):
        """For the mutations that answer with the queue. Answers with its texts."""
        payload = await self.mutate(mutation, f"messageQueue {{ {QUEUE} }}", **arguments)
        return [entry["text"] for entry in payload["messageQueue"]["entries"]]

    async def set_auto_run(self, enabled):
        return (await self.mutate("autoRunSet", "dispatched", enabled=enabled))["dispatched"]

    async def send_now(self, entry_id=None):
        scope = "ENTRY" if entry_id else "ALL"
        return (await self.mutate("messageSendNow", "sentCount", scope=scope, entryId=entry_id))["sentCount"]

    async def cancel(self):
        return (await self.mutate("sessionCancel", "session { state }"))["session"]["state"]

    async def answer(self, answer):
        question = (await self.until_state("NEEDS_ANSWER")).question
        await self.mutate("questionAnswer", questionId=question["id"], answer=answer)

    def mutate(self, mutation, selection="", **arguments):
        return self.board.client.mutate(mutation, selection, sessionId=self.id, **arguments)
