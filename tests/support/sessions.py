"""Reads what agents did, and stands in for the passing of a lease."""

from contextlib import suppress

from wipline.domain.commands.turn_ends import ExpireLease
from wipline.domain.core.actors import SERVER
from wipline.domain.core.refusals import Refusal
from wipline.domain.core.rows import fetch_by_id
from wipline.domain.core.storage.urls import database_at
from wipline.domain.model.leases import Lease, leases

_TRANSCRIPT = """query($id: ID!, $first: Int!, $after: String) { session(id: $id) {
    transcript(first: $first, after: $after) { nodes { kind text update } pageInfo { hasNextPage endCursor } }
} }"""


async def transcript_pages(board, task, size=1000):
    """Of the task's newest session."""
    session_id, pages, after = (await board.task(task)).sessions[-1]["id"], [], None
    while True:
        answer = await board.client.query(_TRANSCRIPT, id=session_id, first=size, after=after)
        page = answer["session"]["transcript"]
        pages.append(page["nodes"])
        if not page["pageInfo"]["hasNextPage"]:
            return pages
        after = page["pageInfo"]["endCursor"]


async def transcript(board, task):
    return [(entry["kind"], entry["text"]) for page in await transcript_pages(board, task) for entry in page]


async def task_once(board, task, *states):
    """Read again once its sessions have these states: one query can read them later than the task."""
    return await board.task(await board.until_sessions(task, *states))


async def launch_failed(board, task):
    return await board.until_task(task, lambda now: now.waitReason == "LAUNCH_FAILED")


def run_out_leases(connection):
    connection.execute(leases.update().values(expires_at=0))


async def take_over(session):
    """Does what another server's runner does on finding the lease run out. Answers with the lost hold."""
    installation = session.board.client.installation
    (lease,) = await installation.database.read(fetch_by_id, Lease, [session.id])
    # The server's own runner may renew it, or expire it, first.
    with suppress(Refusal):
        while not await installation.writer.run(SERVER, ExpireLease(lease.id, lease.fence)):
            await installation.database.write(run_out_leases)
    return lease.id, lease.fence


async def let_leases_run_out(servers):
    """Saves waiting out the leases of a server that was killed or paused."""
    database = database_at(servers.settings.database())
    try:
        await database.write(run_out_leases)
    finally:
        await database.close()
