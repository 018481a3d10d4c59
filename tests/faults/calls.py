"""Sends mutations, and notes what each client was told."""

import asyncio
from collections import Counter
from itertools import count

import httpx2
from faults.waiting import until

from support.client import mutation_document

ANSWER_SECONDS = 60


class Calls:
    def __init__(self):
        self.all = []
        self.outcomes = Counter()
        self.tick = count().__next__
        """Numbers the moments of a run, on any thread. It says only what came first."""

    async def until_one_is(self, outcome, what):
        before = self.outcomes[outcome]
        await until(lambda: self.outcomes[outcome] > before, what)

    async def send(self, server, name, selection="", **arguments):
        """`outcome` is DONE, UNKNOWN, or the code of an answer that says that nothing was changed."""
        call = {"name": name, "arguments": arguments, "server": server.name, "outcome": "UNKNOWN"}
        call["sent"] = self.tick()
        self.all.append(call)
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                document = mutation_document(name, selection, tuple(arguments))
                body = (await server.client.post(document, **arguments)).json()
        except (httpx2.TransportError, TimeoutError) as error:
            call["reason"] = type(error).__name__
        else:
            call |= _meaning(body, name)
        call["answered"] = self.tick()
        self.outcomes[call["outcome"]] += 1
        return call


def _meaning(body, name):
    if "errors" in body:
        code = body["errors"][0]["extensions"]["code"]
        return {"reason": code} if code == "OUTCOME_UNKNOWN" else {"outcome": code}
    payload = body["data"][name]
    errors = payload.pop("errors")
    return {"outcome": errors[0]["code"]} if errors else {"outcome": "DONE", "answer": payload}
