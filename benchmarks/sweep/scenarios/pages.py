"""The board's pages, and the other routes."""

import json
from datetime import UTC, datetime

from standardwebhooks import Webhook

from benchmarks.sweep.probe import WEBHOOK_VARIABLE, Probe

SECTIONS = "workflows profiles repositories watches listeners connections executors tokens workspace"


async def entrance(probe: Probe) -> None:
    ids, ours = probe.ids, {"Origin": probe.url}
    await probe.fetch("/", showing=ids.workspace, status=303)
    await probe.fetch(f"/workspaces/{ids.workspace}", showing=ids.reviews, status=303)
    await probe.fetch("/start", showing="<form")
    await probe.fetch("/sign-in", "the form", "<form")
    await probe.fetch("/sign-in", "a token", "/", 303, "POST", data={"token": probe.token}, headers=ours)
    await probe.fetch("/sign-out", "", "/sign-in", 303, "POST", headers=ours)
    await probe.fetch("/static/mutations.js", showing="taskCreate")
    await probe.fetch("/static/main.js", showing="import")


async def supervision(probe: Probe) -> None:
    await probe.fetch("/health", showing="ok")
    await probe.fetch("/ready", showing="ok")
    await probe.fetch("/metrics", showing="wipline_")
    await probe.fetch("/graphql", "the least query", "Query", 200, "POST", json={"query": "{ __typename }"})


async def board_pages(probe: Probe) -> None:
    ids = probe.ids
    await probe.fetch(f"/workflows/{ids.reviews}", "full feeder", "Held")
    await probe.fetch(f"/workflows/{ids.pipeline}", "50 steps", "Stage 49")
    await probe.fetch(f"/workflows/{ids.projects}", "trees", "Begun")
    await probe.fetch(f"/steps/{ids.steps['Backlog']}/cards", "full feeder", "ACTIVE:")
    changed = {"Wipline-Changed": ids.steps["Stage 49"]}
    await probe.fetch(f"/workflows/{ids.pipeline}", "one changed column", "Pipeline", headers=changed)


async def insights_pages(probe: Probe) -> None:
    ids = probe.ids
    await probe.fetch(f"/workflows/{ids.reviews}/insights", "a month and a full feeder", "Finished")
    await probe.fetch(f"/workflows/{ids.reviews}/insights?days=90", "90 days", "Finished")
    await probe.fetch(f"/workflows/{ids.pipeline}/insights", "50 steps", "Stage 49")


async def list_pages(probe: Probe) -> None:
    home = f"/workspaces/{probe.ids.workspace}"
    await probe.fetch(f"{home}/needs-you", showing="Untrusted")
    await probe.fetch(f"{home}/search", "no words", "Finished")
    await probe.fetch(f"{home}/search?q=parked", "a late word", "Parked")
    await probe.fetch(f"{home}/search?q=zebra", "an absent word", "zebra")
    await probe.fetch(f"{home}/search?q=finished&archived", "archived", "Finished")


async def settings_pages(probe: Probe) -> None:
    settings = f"/workspaces/{probe.ids.workspace}/settings"
    for section in SECTIONS.split():
        await probe.fetch(f"{settings}/{section}", section, "Settings")
    await probe.fetch(f"{settings}/workflows?edit={probe.ids.pipeline}", "a workflow of 50 steps", "Stage 49")
    await probe.fetch(f"{settings}/steps?edit={probe.ids.steps['Stage 25']}", "one of 50 steps", "Stage 49")
    await probe.fetch(f"{settings}/watches?edit=new", "a new watch", "schedule")
    await probe.fetch(f"{settings}/workflow-file", "a workflow file", "<form")
    await probe.fetch(f"/workflows/{probe.ids.pipeline}/export", "50 steps", "Stage 49")


async def task_pages(probe: Probe) -> None:
    ids = probe.ids
    await probe.fetch(f"/tasks/{ids.finished}", "long transcript", "words of the answer")
    await probe.fetch(f"/tasks/{ids.finished}?view=changes", "changes", "new")
    await probe.fetch(f"/tasks/{ids.finished}?view=history", "history", "Created")
    await probe.fetch(f"/tasks/{ids.finished}/diff", showing="+new")
    await probe.fetch(f"/tasks/{ids.mid_queue}", "mid-queue", "Parked")
    await probe.fetch(f"/tasks/{ids.most_dependent}?view=details", "many dependencies", "Begun")
    for side in ("before", "after"):
        await probe.fetch(
            f"/sessions/{ids.long_session}/transcript?{side}={ids.mid_transcript}", side, "words"
        )


async def dependency_picker(probe: Probe) -> None:
    details = f"/tasks/{probe.ids.wide_root}?view=details"
    await probe.fetch(f"{details}&q=parked", "picker, a common word", "Parked")
    await probe.fetch(f"{details}&q=zebra", "picker, an absent word", "zebra")


async def webhooks(probe: Probe) -> None:
    watch = await probe.create(
        "watch",
        workflowId=probe.ids.reviews,
        kind="webhook",
        settings={},
        maxInflight=probe.size.tasks,
        webhookSecretVariable=WEBHOOK_VARIABLE,
    )
    body, now = json.dumps({"title": "Delivered"}), datetime.now(UTC)
    headers = {
        "webhook-id": "first",
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(probe.environment[WEBHOOK_VARIABLE]).sign("first", now, body),
    }
    await probe.fetch(f"/webhooks/{watch}", "", "Created", 201, "POST", content=body, headers=headers)
    await probe.mutate("watchDelete", id=watch)
