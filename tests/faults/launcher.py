"""`wipline` with a short lease, and with a safeguard broken if a test asks for that."""

import multiprocessing
import os
import sys
from functools import partialmethod
from importlib.metadata import entry_points
from unittest.mock import patch

from wipline.cli import main
from wipline.domain.commands.reports import SessionReport
from wipline.domain.core.transaction import Transaction
from wipline.runtime import leases
from wipline.runtime.agents import runner
from wipline.runtime.timing import Timing

_IMPORTED_ONCE = [
    *("wipline.cli.serving", "wipline.cli.commands.servers", "unittest.mock", "pytest", "asyncpg"),
    *("sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite", "wipline.domain.core.storage.postgres"),
    *(plugin.module for plugin in entry_points(group="wipline")),
]


def break_the_lock():
    """A server stores what it worked out from memory, whatever other servers have done since."""
    start = Transaction.start

    def trusting_the_cache(tx, cache):
        start(tx, None)
        if cache:
            cache.head = tx.cache.head
            start(tx, cache)

    patch.object(Transaction, "start", trusting_the_cache).start()


def break_the_fence():
    """A runner that has lost its lease is neither refused nor told."""
    patch.object(SessionReport, "authorize", lambda report, tx: None).start()
    patch.object(runner, "cancel_once", lambda *_: None).start()
    patch.object(leases, "cancel_once", lambda *_: None).start()


def launch(arguments, environment, *, lease, broken, output, log):
    """Forks a process that has imported the server and done nothing else, since importing takes seconds."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_IMPORTED_ONCE)
    process = context.Process(
        target=_run, args=(arguments, environment, lease, broken, output, log), daemon=True
    )
    process.start()
    return process


def _run(arguments, environment, lease, broken, output, log):
    for number, path in ((1, output), (2, log)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    os.environ.update(environment, FAULTS_SERVER=str(os.getpid()))
    sys.argv = ["wipline", *map(str, arguments)]
    Timing.__init__ = partialmethod(Timing.__init__, lease=lease, idle=1, launch_back_off=0.1)
    if broken:
        broken()
    main()
