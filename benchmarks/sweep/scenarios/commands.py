"""The command line. Each figure includes the start of Python."""

import json
import shlex
from pathlib import Path
from subprocess import PIPE, STDOUT

from benchmarks.sweep.probe import Probe, expect
from benchmarks.sweep.scenarios.agents import PERMISSION, at_work, session_in
from benchmarks.sweep.scenarios.mutations import SCHEDULE, untrusted
from benchmarks.sweep.scenarios.queries import on

REVIEWS = ("--workflow", "Reviews")


async def reading_commands(probe: Probe) -> None:
    run, ids = probe.command, probe.ids
    await run("board", *REVIEWS, shape="full feeder", showing="Held")
    await run("board", "--workflow", "Pipeline", shape="50 steps", showing="Stage 49")
    await run("insights", *REVIEWS, showing="Finished")
    cursor = (await probe.read(on("workspace", ids.workspace, "cursor")))["cursor"]
    earlier = f"{ids.workspace}.{int(cursor.partition('.')[2]) - 1_000}"
    await run("events", "--after", earlier, shape="the last 1,000", showing=cursor)
    await run("task list", showing="Finished")
    await run("task search", "parked", showing="Parked")
    await run("task show", ids.mid_queue, shape="by id", showing="queued for Review")
    await run("workflow list", showing="Stage 49")
    await run("workflow export", "Pipeline", showing="Stage 49")
    await run("plugins", showing="schedule", workspace=None)


async def commands_in_every_workspace(probe: Probe) -> None:
    """The owner's token sees them all, and none is named."""
    for command, arguments, showing in (
        ("board", REVIEWS, "Held"),
        ("workflow list", (), "Stage 49"),
        ("watch list", (), "KIND"),
        ("task list", ("--needs-approval", "--limit", "0"), "Untrusted"),
        ("task show", (await untrusted(probe, "title"),), "not trusted"),
    ):
        await probe.command(command, *arguments, shape="no workspace named", showing=showing, workspace=None)


async def transcript_command(probe: Probe) -> None:
    await probe.command("task transcript", probe.ids.finished, shape="every chunk", showing="words")


async def task_commands(probe: Probe) -> None:
    run, title = probe.command, probe.fresh("Typed")
    id = json.loads(await run("task create", title, *REVIEWS, "--json", showing=title))["id"]
    await run("task update", title, "--priority", "low", shape="by title", showing=title)
    await run("task depend", id, probe.ids.chain_end, showing="blocked")
    await run("task undepend", id, probe.ids.chain_end, showing=title)
    await run("task move", id, "Done", showing="complete")
    await run("task archive", id, showing="archived")
    await run("task unarchive", id, showing="complete")
    await run("task history", id, showing="unarchived")
    await run("task delete", id, "--yes", showing="Deleted")
    await run("task approve", await untrusted(probe, "id"), showing="Untrusted")


async def agent_commands(probe: Probe) -> None:
    run = probe.command
    async with at_work(probe, by_command=True) as work:
        work.turn.tell(ask=PERMISSION)
        await session_in(probe, work.session, "NEEDS_ANSWER")
        await run("task answer", work.task, "allow", showing="Answered")
        await run("queue auto-run", work.task, "off", showing="is off")
        await run("queue add", work.task, "First", showing="First")
        for text in ("Second", "Third"):
            await probe.mutate("messageEnqueue", input={"sessionId": work.session, "text": text})
        await run("queue edit", work.task, "1", "Edited", showing="Edited")
        await run("queue list", work.task, showing="Third")
        await run("queue remove", work.task, "2", "--yes", showing="Third")
        await run("queue send-now", work.task, "1", showing="Sent 1")
        await probe.agents.next_turn()
        await run("queue clear", work.task, "--yes", showing="No message waits")
        await run("task cancel", work.task, showing="The session is")
        await session_in(probe, work.session, "IDLE")
        await run("task reset", work.task, showing="new conversation")
    name = probe.fresh("Spare")
    await run("profile create", name, "--command", shlex.join(probe.agents.command), showing="Made")
    its_test = ("--sandbox-host", f"127.0.0.1:{probe.agents.command[-1]}")
    await run("profile update", name, "--unattended", *its_test, showing="Changed")
    await run("profile list", showing=name)
    await run("profile check", name, showing="starts")
    await run("profile resume", name, showing="not paused")


async def watch_commands(probe: Probe) -> None:
    run, settings = probe.command, [f"--set={key}={value}" for key, value in SCHEDULE.items()]
    id = json.loads(await run("watch create", "schedule", *REVIEWS, *settings, "--json", showing="Yearly"))[
        "id"
    ]
    await run("watch poll", id, showing="ok")
    await run("watch preview", id, showing="A poll would create")
    await run("watch update", id, "--interval", "600", "--json", showing="600")
    await run("watch pause", id, showing="paused")
    await run("watch resume", id, showing=id)
    await run("watch list", showing=id)
    await run("watch delete", id, "--yes", showing="Deleted")


async def workflow_commands(probe: Probe) -> None:
    run, file = probe.command, probe.folder / "workflow.yaml"
    document = (await probe.read(on("workflow", probe.ids.pipeline, "export")))["export"]
    file.write_text(document := document.replace("Pipeline", "Copy"))
    await run("workflow import", str(file), showing="Imported Copy")
    file.write_text(document.replace("wip_limit: 2", "wip_limit: 3"))
    await run("workflow apply", str(file), "--yes", showing="Applied Copy")
    await run("workflow step", "Stage 9", "--workflow", "Copy", "--limit", "4", showing="limit 4")
    await run("workflow delete", "Copy", "--yes", showing="Deleted")


async def access_commands(probe: Probe) -> None:
    run, name = probe.command, probe.fresh("Guest")
    await run("repository create", name, f"{probe.url}/code.git", showing="Added")
    await run("repository update", name, "--base-branch", "main", showing="Changed")
    await run("repository list", showing=name)
    await run("repository delete", name, "--yes", showing="Forgot")
    await run("token create", name, "--json", showing="secret")
    await run("token list", showing=name)
    await run("token revoke", name, "--yes", showing="Revoked")
    agent = shlex.join(probe.agents.command)
    made = await run(
        "init", "--template", "implement", "--command", agent, "--json", showing="Done", workspace=name
    )
    await probe.mutate("workspaceDelete", "a new one", id=json.loads(made)["workspaceId"])


async def kept_folders(probe: Probe) -> None:
    run, name = probe.command, probe.fresh("Kept")
    profile = await probe.create(
        "agentProfile", workspaceId=probe.ids.workspace, name=name, command=probe.agents.command
    )
    workflow = await probe.create(
        "workflow", workspaceId=probe.ids.workspace, name=name, steps=[{"name": "Only"}]
    )
    kept = []
    for _ in range(2):
        kept.append(
            await probe.create("task", workflowId=workflow, title=name, launch={"agentProfileId": profile})
        )
        Path((await probe.agents.next_turn()).cwd, "notes").write_text("Unsaved")
    await run("workflow delete", name, "--with-tasks", "--yes", shape="with folders", showing="is kept")
    await probe.query("keptFolders", "{ keptFolders { id keptBecause isBeingRemoved } }", kept[0])
    await probe.fetch("/folders", showing="is kept")
    await run("folder list", showing="is kept")
    await run("folder remove", kept[0], showing="is kept")
    await run("folder forget", kept[0], showing="Forgot")
    for mutation in ("folderRemove", "folderForget"):
        await probe.mutate(mutation, id=kept[1])


async def mcp_command(probe: Probe) -> None:
    params = {"name": "get_task", "arguments": {"task_id": probe.ids.finished}}
    call = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    with probe.timing("wipline mcp", "one call"):
        async with probe.running("mcp", stdin=PIPE) as bridge:
            printed, _ = await bridge.communicate(f"{call}\n".encode())
        expect(b"The change is sound" in printed, printed)


async def worker_command(probe: Probe) -> None:
    is_possible = probe.environment["WIPLINE_DATABASE_URL"].startswith("postgres")
    options = ("--port", "0", "--data-dir", str(probe.folder / "worker"))
    with probe.timing("wipline worker", "started and stopped" if is_possible else "refused on SQLite"):
        async with probe.running("worker", *options, stderr=STDOUT) as worker:
            said = worker.stdout and await worker.stdout.readline()
        expect(said and (b"running agents" if is_possible else b"needs PostgreSQL") in said, said)
