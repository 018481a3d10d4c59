"""Loops, retries and time limits for background work, which must outlast a database's outage."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import stamina
import structlog

from wipline.domain.core.ids import SECOND, Micros, wall_clock
from wipline.domain.core.refusals import Refusal

T = TypeVar("T")

log = structlog.get_logger()
# Its own log line would quote the arguments of what it retries, which can hold secrets.
stamina.instrumentation.set_on_retry_hooks([])

RETRY_SECONDS = 0.5
LONGEST_RETRY_SECONDS = 5
LONGEST_WAIT_SECONDS = 60
BEST_EFFORT_SECONDS = 5


def _should_retry(error: BaseException) -> bool:
    if is_a_fault := isinstance(error, Exception) and not isinstance(error, Refusal):
        log.warning("Background work failed and will be tried again", reason=repr(error))
    return is_a_fault


_retrying = stamina.AsyncRetryingCaller(
    attempts=None, timeout=None, wait_initial=2 * RETRY_SECONDS, wait_max=LONGEST_RETRY_SECONDS, wait_jitter=0
).on(_should_retry)


async def retry_forever(work: Callable[[], Awaitable[T]]) -> T:
    """Tries until the work gives an answer or a refusal. Use it only for work that is safe to repeat."""
    # The first try is made here: setting stamina up would nearly double the cost of each delivered event.
    try:
        return await work()
    except Exception as error:
        if not _should_retry(error):
            raise
    await asyncio.sleep(RETRY_SECONDS)
    return await _retrying(work)


class Loop:
    """Runs a step whenever it is woken, or after the seconds that the last step asked for."""

    def __init__(self, step: Callable[[], Awaitable[float | None]]) -> None:
        self._step = step
        self._woken = asyncio.Event()

    def wake(self) -> None:
        self._woken.set()

    async def run(self) -> None:
        while True:
            self._woken.clear()
            delay = await retry_forever(self._step)
            with suppress(TimeoutError):
                async with asyncio.timeout(delay):
                    await self._woken.wait()


class BackgroundTasks:
    """A set of asyncio tasks that a server waits for before it stops."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def finished(self) -> None:
        """Waits for all the tasks, including those that are started meanwhile."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def close(self) -> None:
        """Waits a few seconds for the tasks, and cancels the rest."""
        await best_effort(self.finished())
        await self.cancel()

    async def cancel(self) -> None:
        await stop(*self._tasks)


async def best_effort(work: Awaitable[None]) -> None:
    """Waits a few seconds for work, and ignores its failure.

    It is for the last writes of a process that is stopping. If the database is away, its leases run out
    instead.
    """
    with suppress(Exception):
        await asyncio.wait_for(work, BEST_EFFORT_SECONDS)


def seconds_until(moment: Micros | None) -> float:
    """Returns how long to sleep for this time: a minute at most, so that a lost wake-up costs little."""
    return min((moment - wall_clock()) / SECOND, LONGEST_WAIT_SECONDS) if moment else LONGEST_WAIT_SECONDS


@asynccontextmanager
async def within_seconds(
    seconds: float, failure: type[Exception], what_did_not_happen: str
) -> AsyncIterator[None]:
    """Raises `failure` if the block takes too long. A time-out from inside the block passes through."""
    deadline = asyncio.timeout(seconds)
    try:
        async with deadline:
            yield
    except TimeoutError:
        if deadline.expired():
            raise failure(f"{what_did_not_happen} within {seconds:g} s.") from None
        raise


async def stop(*tasks: asyncio.Task[object]) -> None:
    """Cancels these tasks, and waits for them to end."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def cancel_once(task: asyncio.Task[Any]) -> None:
    """Cancels a task unless it has been cancelled: a second time would cut its clean-up short."""
    if not task.cancelling():
        task.cancel()
