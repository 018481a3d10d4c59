"""Runs the process of `wipline serve` and `wipline worker`: its start-up lines, its signals and its stop."""

import asyncio
import gc
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress

import structlog
import uvloop

from wipline.cli import address, demo
from wipline.domain.core.storage.database import Unavailable
from wipline.plugins.registry import Plugins
from wipline.runtime.installation import Installation
from wipline.runtime.loops import stop
from wipline.server.logs import hide, log_to_stderr
from wipline.server.serving import CannotStart, Server, from_this_machine, serving
from wipline.server.settings import Settings

log = structlog.get_logger()

LONGEST_STOP_SECONDS = 25
"""How long a stop may take after the drain, before the process just exits.

A stop in good order can take 18, if the database is away and agents and clients hang.
"""


def run(settings: Settings, drain_seconds: float, *, as_json: bool, as_demo: bool = False) -> None:
    """Serves until a signal comes, and then drains. If the server cannot start, it exits with the reason."""
    log_to_stderr(as_json=as_json)
    hide(*settings.database_passwords())
    try:
        if as_demo:
            with demo.temporary_settings(settings) as settings:
                uvloop.run(_serve(settings, Plugins([demo.watcher]), demo.run_demo, 0))
        else:
            uvloop.run(_serve(settings, Plugins(), _log_start if as_json else _announce, drain_seconds))
    except (CannotStart, Unavailable) as error:
        if not as_json:
            sys.exit(f"wipline: {error}")
        log.error("Cannot start", reason=str(error))
        sys.exit(1)
    except Exception:
        log.exception("The server failed")
        sys.exit(1)


async def _serve(
    settings: Settings,
    plugins: Plugins,
    on_start: Callable[[Server, Settings], Awaitable[None]],
    drain_seconds: float,
) -> None:
    stop_now = _cancel_at_a_signal(drain_seconds)
    with suppress(asyncio.CancelledError):
        async with serving(settings, plugins) as server:
            # What start-up made lives for good, and each full collection would walk all of it.
            gc.freeze()
            # A large answer's objects all live until it is sent, and at the default of 700, looking for
            # garbage among them takes most of its time.
            gc.set_threshold(20_000)
            gc.enable()
            with ExitStack() as stack:
                try:
                    if not settings.is_worker:
                        stack.enter_context(address.publish(settings.data_dir, from_this_machine(server.url)))
                except OSError as error:
                    # A server on PostgreSQL that is given its token needs no folder that it can write to.
                    log.warning("Commands will need --url", reason=str(error))
                with suppress(asyncio.CancelledError):
                    await on_start(server, settings)
                    await asyncio.Future()
                await _drain(server.installation, drain_seconds, stop_now)


def _cancel_at_a_signal(drain_seconds: float) -> asyncio.Event:
    """Has the first stop signal cancel the current task, and returns an event that a second one sets."""
    loop, main, stop_now = asyncio.get_running_loop(), asyncio.current_task(), asyncio.Event()

    def on_signal() -> None:
        assert main
        # Only the first cancels: a second cancellation would cut short the ending of agents.
        stop_now.set() if main.cancelling() else main.cancel()
        seconds = LONGEST_STOP_SECONDS + (0 if stop_now.is_set() else drain_seconds)
        last_resort = threading.Timer(seconds, _quit)
        last_resort.daemon = True
        last_resort.start()

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, on_signal)
    # `nohup` has it ignored, so that the server outlives its terminal.
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        loop.add_signal_handler(signal.SIGHUP, on_signal)
    return stop_now


def _quit() -> None:
    """Exits at once. A silent database holds up every step of a stop, even the closing of its connections."""
    log.error("Gave up stopping in good order. The database or a plugin does not answer")
    os._exit(1)


async def _drain(installation: Installation, seconds: float, stop_now: asyncio.Event) -> None:
    installation.begin_draining()
    if seconds and (turns := installation.runner.turns_running):
        log.info("Waiting for turns to end. Signal again to stop now", turns=turns, seconds=seconds)
    ends = asyncio.create_task(installation.drained()), asyncio.create_task(stop_now.wait())
    await asyncio.wait(ends, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    await stop(*ends)


async def _announce(server: Server, settings: Settings) -> None:
    if settings.is_worker:
        print(f"Wipline is running agents in {settings.agents_folder()} and answers them at {server.url}/mcp")
    else:
        where = "WIPLINE_TOKEN" if settings.owner_token else settings.token_file
        print(f"Wipline is serving {server.url}/graphql\nThe owner's token is in {where}")
        print(f"Open the board: {server.sign_in_link}")
    sys.stdout.flush()


async def _log_start(server: Server, settings: Settings) -> None:
    """Logs the start. A JSON log is collected and kept, so it gets no link that signs the owner in."""
    log.info("Working" if settings.is_worker else "Serving", url=server.url)
