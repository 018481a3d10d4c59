"""What tests of confined agents share."""

import asyncio
import os
import shutil
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import wipline
from support.board import step

ORDINARY_USER = 4242
UNATTENDED = {"allowedTools": ["EDIT", "EXECUTE", "OTHER"], "otherTools": "DENY"}


def as_user(user, folder):
    """The words before a command that run it as "root", or as an "ordinary" user who owns `folder`."""
    if os.geteuid():
        return ("unshare", "--map-root-user") if user == "root" else ()
    if user == "root":
        return ()
    for path in (folder, *folder.rglob("*")):
        shutil.chown(path, ORDINARY_USER, ORDINARY_USER) if not path.is_symlink() else None
    needed = (sys.prefix, sys.base_prefix, Path(wipline.__file__).parent.parent)
    script = Path(__file__).with_name("as_user.py")
    return (sys.executable, "-IS", script, str(ORDINARY_USER), ":".join(map(str, needed)))


async def confined_profile(board, scripted, command=None, **more):
    """An unattended profile of the scripted agent, whose sandbox lets it reach its test."""
    hosts = [f"127.0.0.1:{scripted.command[-1]}", *more.pop("sandboxHosts", ())]
    fields = UNATTENDED | {"sandbox": "AUTO", "sandboxHosts": hosts} | more
    return await board.profile(command or scripted.command, **fields)


async def confined_turn(board, scripted, **more):
    """Starts a task under such a profile. Answers with the task and its agent's turn."""
    await confined_profile(board, scripted, **more)
    await board.steps(step("Work", auto_start=True))
    return await board.create(), await scripted.next_turn()


async def succeeds(turn, script):
    return (await turn.answer_to(shell=f"set -e; {script}"))["status"] == 0


async def sandbox_of(board, task):
    document = "query($id: ID!) { task(id: $id) { workplace { confinement refusedHosts } } }"
    return (await board.client.query(document, id=task))["task"]["workplace"]


@asynccontextmanager
async def web_server(pages, **where):
    """Serves bytes by path, on a local port or at a Unix socket's `path`. It has `port` and `heads`."""

    async def answer(reader, writer):
        server.heads.append(head := (await reader.readuntil(b"\r\n\r\n")).decode())
        page = pages.get(path := head.split()[1])
        kind = "text/html" if path.endswith("/") else "application/json"
        status = "404 Not Found" if page is None else "200 OK"
        lines = (f"HTTP/1.1 {status}", f"Content-Length: {len(page or b'')}", f"Content-Type: {kind}")
        writer.write("\r\n".join([*lines, "Connection: close", "", ""]).encode() + (page or b""))
        writer.close()

    class server:
        heads = []  # noqa: RUF012

    listening = await (
        asyncio.start_unix_server(answer, **where) if where else asyncio.start_server(answer, "127.0.0.1", 0)
    )
    server.port = None if where else listening.sockets[0].getsockname()[1]
    try:
        yield server
    finally:
        listening.close()
