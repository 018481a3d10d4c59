"""`wipline` with a short lease and a clock that the run can set, and with a safeguard broken if asked."""

import multiprocessing
import os
import sqlite3
import sys
import time
from datetime import datetime
from functools import partialmethod
from importlib.metadata import entry_points
from unittest.mock import patch

import sqlalchemy as sa
from faults import feed

from wipline.cli import main
from wipline.domain.commands.reports import SessionReport
from wipline.domain.core.transaction import Transaction
from wipline.plugins.registry import Plugins
from wipline.runtime import leases
from wipline.runtime.agents import runner
from wipline.runtime.timing import Timing

_IMPORTED_ONCE = [
    *("wipline.cli.serving", "wipline.cli.commands.servers", "unittest.mock", "pytest", "asyncpg"),
    *("sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite", "wipline.domain.core.storage.postgres"),
    # A server loads this for its first agent, and under load that takes as long as many servers here live.
    "wipline.runtime.acp.conversation",
    *(plugin.module for plugin in entry_points(group="wipline")),
]
_ASK_DATETIME_FOR_THE_TIME = (
    "wipline.plugins.schedule",
    "wipline.plugins.webhooks",
    "standardwebhooks.webhooks",
)
_JULIAN_DAY_OF_1970 = 2440587.5


def new_clock_error():
    """Its `value` is the seconds by which a server's clock is ahead. Setting it takes effect at once."""
    return multiprocessing.get_context("forkserver").RawValue("i", 0)


def _make_the_clock_wrong_by(error):
    """As a machine's would be: for SQLite too, and not for the time that has passed."""
    time_ns = time.time_ns
    time.time_ns = lambda: time_ns() + error.value * 10**9
    time.time = lambda: time.time_ns() / 10**9

    class WrongDatetime(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.fromtimestamp(time.time(), tz)

    for module in _ASK_DATETIME_FOR_THE_TIME:
        patch(f"{module}.datetime", WrongDatetime).start()

    @sa.event.listens_for(sa.Engine, "connect")
    def tell_sqlite(connection, _record):
        if isinstance(connection, sqlite3.Connection):
            connection.create_function(
                "julianday", 1, lambda _now: _JULIAN_DAY_OF_1970 + time.time() / 86_400
            )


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


def launch(arguments, environment, *, clock_error, lease, broken, output, log):
    """Forks a process that has imported the server and done nothing else, since importing takes seconds."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_IMPORTED_ONCE)
    process = context.Process(
        target=_run, args=(arguments, environment, clock_error, lease, broken, output, log), daemon=True
    )
    process.start()
    return process


def _run(arguments, environment, clock_error, lease, broken, output, log):
    for number, path in ((1, output), (2, log)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    os.environ.update(environment, FAULTS_SERVER=str(os.getpid()))
    sys.argv = ["wipline", *map(str, arguments)]
    Timing.__init__ = partialmethod(
        Timing.__init__, lease=lease, idle=1, launch_back_off=0.1, listener_back_off=0.05
    )
    load_plugins = Plugins.__init__
    Plugins.__init__ = lambda self, extra=(), **how: load_plugins(self, [*extra, feed], **how)
    _make_the_clock_wrong_by(clock_error)
    if broken:
        broken()
    main()
