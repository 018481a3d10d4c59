"""Runs a plugin's work on a thread and loop of its own, so that if it blocks it stalls only itself."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

from wipline.domain.core.refusals import Refusal
from wipline.plugins import Failed
from wipline.runtime.loops import within_seconds

GRACE_SECONDS = 1


class PluginThreads:
    def __init__(self) -> None:
        self._blocked: dict[str, threading.Thread] = {}

    async def run(
        self,
        owner_id: str,
        what: str,
        seconds: float,
        work: Callable[[], Coroutine[Any, Any, None]],
        abandoned: Future[None] | None = None,
    ) -> BaseException | None:
        """Runs the work within a time limit, and answers with its error or None.

        A thread cannot be killed, so an owner whose last one still blocks is not given another.
        Once `abandoned` is done, the work is cancelled and not waited for.
        """
        self._blocked = {each: thread for each, thread in self._blocked.items() if thread.is_alive()}
        if owner_id in self._blocked:
            return Failed(f"An earlier {what} still blocks. Fix the plugin and restart.")
        outcome: Future[BaseException | None] = Future()
        outcome.set_running_or_notify_cancel()

        def end_with(error: BaseException | None) -> None:
            with suppress(InvalidStateError):
                outcome.set_result(error)

        async def within_its_time() -> None:
            if abandoned and (task := asyncio.current_task()):
                abandoned.add_done_callback(lambda _: _cancel_from_outside(task))
            async with within_seconds(seconds, Failed, f"The {what} did not end"):
                await work()

        def run_in_thread() -> None:
            try:
                end_with(asyncio.run(within_its_time()))
            except BaseException as error:
                end_with(error)

        if abandoned:
            abandoned.add_done_callback(lambda _: end_with(Failed(f"The {what} was abandoned.")))
        thread = threading.Thread(target=run_in_thread, name=f"{what}-{owner_id}", daemon=True)
        thread.start()
        try:
            # The grace lets work that is only slow be cancelled inside its thread.
            return await asyncio.wait_for(asyncio.wrap_future(outcome), seconds + GRACE_SECONDS)
        except TimeoutError:
            self._blocked[owner_id] = thread
            return Failed(f"The {what} did not end within {seconds:g} s.")


def _cancel_from_outside(task: asyncio.Task[Any]) -> None:
    # Its loop has closed if the work has ended meanwhile.
    with suppress(RuntimeError):
        task.get_loop().call_soon_threadsafe(task.cancel)


def message_for(error: BaseException) -> str:
    """Returns a plugin's error as a sentence."""
    error = first_cause(error)
    return str(error) if isinstance(error, Failed | Refusal) else f"{type(error).__name__}: {error}"


def retry_after(error: BaseException | None) -> float:
    """Returns the seconds that a plugin's error asks to wait, or 0."""
    cause = error and first_cause(error)
    return cause.retry_after if isinstance(cause, Failed) else 0


def first_cause(error: BaseException) -> BaseException:
    """Returns the first error inside a group, whose own text says nothing of what went wrong."""
    return first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
