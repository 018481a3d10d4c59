"""Has source code coloured by a process of its own.

A lexer's regular expression can run for hours on the wrong text, and in a thread it would hold the GIL.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

WAIT_SECONDS = 1
"""How long a page waits for other pages' colours before it goes without its own."""

Runs = Sequence[tuple[str, int]]
"""The stretches of a text, each a CSS class and a length."""

_PROGRAM = Path(__file__).with_name("lexing.py")


class Colourist:
    """The process that colours, which is started when it is first needed and ends with the server."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def runs_in(self, files: Sequence[tuple[str, Sequence[str]]]) -> Sequence[Sequence[Runs] | None]:
        """Returns the runs of each named file's texts, or None for a file that stays plain. It blocks."""
        if files and self._lock.acquire(timeout=WAIT_SECONDS):
            try:
                return self._ask(json.dumps(files).encode())
            except (OSError, ValueError):
                self.stop()
            finally:
                self._lock.release()
        return [None] * len(files)

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            with suppress(OSError, ValueError):
                process.communicate()

    def _ask(self, request: bytes) -> Sequence[Sequence[Runs] | None]:
        process = self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={name: os.environ[name] for name in ("HOME", "PYTHONPATH") if name in os.environ},
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        process.stdin.write(request + b"\n")
        process.stdin.flush()
        answer: list[list[Runs] | None] = json.loads(process.stdout.readline())
        return answer


COLOURIST = Colourist()
atexit.register(COLOURIST.stop)
