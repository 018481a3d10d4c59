"""One run of the merge queue: tasks go from Implement to Done while what runs them is killed."""

import asyncio
import json
import random
from contextlib import AsyncExitStack, suppress

import psutil
from faults.fleet import Server
from faults.merges.kills import Kills, supervise
from faults.merges.project import CHECK, Project
from faults.merges.reviewer import Reviewer
from faults.merges.user import User
from faults.waiting import Stalled, until

from support.postgres import Cluster, find_binaries


async def run(
    database,
    tasks,
    folder,
    *,
    seed=1,
    kills=0,
    remote=False,
    one_host=False,
    depth=None,
    broken=None,
    tell=lambda _: None,
):
    """Answers with the history. On PostgreSQL there are two workers, with `one_host` on one work folder.

    `depth` is the limit of Merge, in place of the template's.
    """
    project = Project(folder, tasks, has_remote=remote)
    (agents_folder := folder / "agents").mkdir()
    async with AsyncExitStack() as stack:
        server, workers = await _start(stack, database, folder, one_host, broken)
        reviewer = Reviewer(server.client, tasks, tell)
        # Workers on two machines would each clone a remote.
        clones = remote and len({each.work_dir for each in workers}) > 1
        repository = {"url": project.base.as_uri()} if clones else {"path": str(project.checkout)}
        await reviewer.set_up(agents_folder, repository, depth)
        user, killing = User(project, reviewer), Kills(workers, project, reviewer, tell)
        work = [*map(supervise, workers), reviewer.attend()]
        if not remote and (plain := [task for task in tasks if task["kind"] == "plain"]):
            work.append(user.get_in_the_way(plain[0]))
        await reviewer.file_tasks()

        async with asyncio.TaskGroup() as group:
            stopping, background = asyncio.Event(), list(map(group.create_task, work))
            group.create_task(user.keep_committing(random.Random(f"{seed} user"), stopping))
            killer = group.create_task(killing.inflict(kills, len(tasks), random.Random(f"{seed} kills")))
            # If the board comes to a stop, the checker says which tasks were left.
            with suppress(Stalled):
                while not reviewer.is_finished():
                    await until(
                        lambda seen=reviewer.moves: reviewer.moves > seen or reviewer.is_finished(), "a move"
                    )
            killer.cancel()
            stopping.set()
            with suppress(Stalled):
                await until(lambda: not _processes_in(folder), "agents, checks and git to end")
            for task in background:
                task.cancel()

        return {
            "base": str(project.base),
            "checkout": str(project.checkout),
            "first_commit": project.first_commit,
            "check": CHECK,
            "tasks": [_with_its_end(task, reviewer, agents_folder) for task in tasks],
            "users_commits": user.commits,
            "uncommitted": user.uncommitted,
            "in_the_way": user.in_the_way,
            "work_folders": sorted({str(each.work_dir) for each in workers}),
            "processes_left": _processes_in(folder),
            "kills": dict(killing.moments),
            "retries": reviewer.retries,
        }


async def _start(stack, database, folder, one_host, broken):
    """Returns the server that people reach, and the processes that run agents and merges."""
    if database == "sqlite":
        workers = servers = [Server("server", folder, None, broken=broken)]
    else:
        cluster = stack.enter_context(Cluster(find_binaries(), durable=True))
        options = {
            "command": ("worker",),
            "work_dir": folder / "work" if one_host else None,
            "broken": broken,
        }
        workers = [Server(f"worker-{n}", folder, cluster, **options) for n in range(2)]
        servers = [Server("server", folder, cluster, command=("serve", "--no-agents")), *workers]
    for server in servers:
        await stack.enter_async_context(server)
    await asyncio.gather(*(server.start() for server in servers))
    return servers[0], workers


def _with_its_end(task, reviewer, agents_folder):
    card = reviewer.cards[task["name"]]
    log = agents_folder / f"{card['id']}.log"
    entries = map(json.loads, log.read_text().splitlines() if log.exists() else ())
    return task | {"card": card, "prompts": [entry["prompt"] for entry in entries if "prompt" in entry]}


def _processes_in(folder):
    """Those that work in one of the run's folders, or name one."""
    found = []
    for each in psutil.process_iter(["cmdline", "cwd"]):
        command = " ".join(each.info["cmdline"] or ())
        if f"{folder}/" in f"{command} {each.info['cwd']}":
            found.append(command)
    return found
