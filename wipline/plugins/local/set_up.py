"""Runs the set-up script in a task's folder, as its agent would be run."""

import os
import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

from wipline.plugins import Failed, LaunchRequest
from wipline.plugins.local.processes import running
from wipline.plugins.local.wrappers import wrap

SHOWN_BYTES = 2000


async def run_setup_script(
    script: str, wrapper: Sequence[str], folder: Path, request: LaunchRequest, reading: Sequence[Path]
) -> None:
    # Output goes to a file, because a daemon that the script starts would hold a pipe open.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output:
        # Standard input passes through any wrapper unchanged.
        given.write(f'exec "$(command -v bash || echo sh)" -ec {shlex.quote(script)} </dev/null\n'.encode())
        given.seek(0)
        command = wrap(wrapper, ["sh", "-e"], folder)
        async with running(
            command, folder, request.environment, request.sandbox, reading=reading, stdin=given, output=output
        ) as process:
            status = await process.wait()
        if status == 0:
            return
        output.seek(max(output.seek(0, os.SEEK_END) - SHOWN_BYTES, 0))
        ending = output.read(SHOWN_BYTES).replace(b"\0", b"").decode(errors="replace").strip()
    raise Failed(
        f"The set-up script failed with status {status}. Correct it, and try again. "
        + (f"Its output ended:\n{ending}" if ending else "It printed nothing.")
    )
