"""The world around the servers: a source that they poll, a sender of webhooks, and a receiver of events."""

import asyncio
import json
import time
from itertools import count

import httpx2
from faults.checker.deliveries import KINDS
from faults.checker.replay import number_of

from support.webhooks import SECRET, signature, signed

ITEM_SECONDS = 0.7
SIGNATURE_SECONDS = 300
_SECRET_VARIABLE, _ADDRESS_VARIABLE = "FAULTS_SECRET", "FAULTS_RECEIVER"


class Outside:
    """Watches put their tasks in a workflow of their own, where a timer archives each after a second."""

    def __init__(self, calls, chance):
        self.items, self.polls, self.webhooks, self.deliveries = [], [], [], []
        self.accepted_up_to = 0
        self._tick = calls.tick
        self._chance = chance

    def environment_for(self, server, url):
        """Each server has its own address at the receiver, which so knows who is sending."""
        return {_SECRET_VARIABLE: SECRET, _ADDRESS_VARIABLE: f"{url}/{server.name}"}

    async def set_up(self, client, workspace_id, url):
        inbox = {"name": "Inbox", "steps": [{"name": "Inbox", "archiveAfterSeconds": 1}]}
        made = await client.mutate(
            "workflowCreate", "workflow { id }", input=inbox | {"workspaceId": workspace_id}
        )

        async def watch(kind, settings, **more):
            more |= {"workflowId": made["workflow"]["id"], "kind": kind, "settings": settings}
            return (await client.mutate("watchCreate", "watch { id webhookPath }", input=more))["watch"]

        await watch("feed", {"url": url}, intervalSeconds=1)
        self._webhook_path = (await watch("webhook", {}, webhookSecretVariable=_SECRET_VARIABLE))[
            "webhookPath"
        ]
        # The sixth field is for seconds.
        self._schedule_id = (await watch("schedule", {"cron": "* * * * * *", "title": "scheduled"}))["id"]
        listener = {"workspaceId": workspace_id, "eventKinds": KINDS, "after": f"{workspace_id}.0"}
        listener |= {"settings": {"url_variable": _ADDRESS_VARIABLE}, "secretVariable": _SECRET_VARIABLE}
        await client.mutate("listenerCreate", input=listener)

    async def end_the_schedule(self, client):
        await client.mutate("watchUpdate", id=self._schedule_id, input={"paused": True})

    async def keep_adding_items(self, chance, stopping):
        while not stopping.is_set():
            self.items.append(f"item-{len(self.items) + 1}")
            await asyncio.sleep(chance.expovariate(1 / ITEM_SECONDS))

    async def keep_sending_webhooks(self, servers, chance, stopping):
        """Sends each, to any server, until it is acknowledged. Now and then it sends one again even so."""
        names = (f"hook-{number}" for number in count(1))
        name = next(names)
        while not stopping.is_set():
            status = await self._send_webhook(chance.choice(servers), name)
            self.webhooks.append({"name": name, "status": status})
            if status in (200, 201) and chance.random() < 0.8:
                name = next(names)
            await asyncio.sleep(chance.expovariate(1 / ITEM_SECONDS))

    def answer(self, request):
        """Runs on a thread of the request's own."""
        if request.method == "GET":
            self.polls.append(self._tick())
            return httpx2.Response(200, json=self.items[int(request.url.params["after"]) :])
        return httpx2.Response(self._receive(request))

    async def _send_webhook(self, server, name):
        body = json.dumps({"title": name, "trusted": True}).encode()
        url = server.client.url + self._webhook_path
        try:
            return (await server.client.http.post(url, content=body, headers=signed(name, body))).status_code
        except httpx2.TransportError:
            return None

    def _receive(self, request):
        """It fails by chance, and refuses what a wrong clock has signed, as the standard tells it to."""
        message_id, timestamp = request.headers["webhook-id"], request.headers["webhook-timestamp"]
        if len(request.content) < int(request.headers["content-length"]):
            return 400
        is_signed = request.headers["webhook-signature"] == signature(message_id, timestamp, request.content)
        if not is_signed or abs(time.time() - int(timestamp)) > SIGNATURE_SECONDS:
            status = 401
        else:
            status = 503 if self._chance.random() < 0.03 else 204
        event = json.loads(request.content)["data"]
        delivery = {"cursor": event["cursor"], "kind": event["kind"], "id": message_id, "status": status}
        self.deliveries.append(delivery | {"server": request.url.path[1:], "at": self._tick()})
        if status == 204:
            self.accepted_up_to = max(self.accepted_up_to, number_of(event))
        return status
