"""Runs `wipline backup` and `wipline restore`, with a progress bar and a summary."""

import asyncio
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich import progress as bars
from rich.console import Console
from rich.filesize import decimal

from wipline.cli.client.failures import Failure
from wipline.cli.client.output import print_lines
from wipline.domain.core.storage.database import Unavailable
from wipline.ops.backups import restoring, saving
from wipline.ops.backups.archives import Progress

STEPS_SHOWN = 500
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def back_up(file: Path, database_url: str) -> None:
    with show_progress() as progress:
        manifest = asyncio.run(saving.back_up(database_url, file, progress))
    print_lines([f"Saved {manifest.rows:,} rows to {file} ({decimal(file.stat().st_size)})."])


def restore(file: Path, database_url: str, as_is: bool) -> None:
    with show_progress() as progress:
        manifest, paused = asyncio.run(restoring.restore(file, database_url, progress, as_is=as_is))
    lines = [f"Restored {manifest.rows:,} rows, as of {manifest.taken_at:%Y-%m-%d %H:%M:%S} UTC."]
    lines += [f"The log of {each.workspace.name} now begins after {each.first_cursor}." for each in paused]
    if paused:
        lines += [
            "Every workspace is paused: nothing goes out, no folder changes and no restored token works.",
            "As the owner, check its waiting work and its tokens. Then resume it under Needs you, "
            "or with `wipline resume`.",
        ]
    elif as_is:
        lines.append("Nothing was paused. A workspace that was paused in the backup still is.")
    print_lines([*lines, "A backup does not hold the owner's token. A server that has none makes a new one."])


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Yields a callback that draws a progress bar, and stops the work between two rows after a signal."""
    signals: list[int] = []

    def on_signal(number: int, _frame: object) -> None:
        signals.append(number)
        # If the database does not answer, there is no next row.
        signal.signal(number, signal.SIG_DFL)

    handled = [number for number in STOP_SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]
    handlers = {number: signal.signal(number, on_signal) for number in handled}
    bar = bars.Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    task, shown = bar.add_task("Starting", total=None), ("", 0)

    def progress(doing: str, done: int, total: int) -> None:
        nonlocal shown
        if signals:
            raise Unavailable("Stopped. Nothing was changed.")
        # It is called for each row, and Rich keeps a sample for each update.
        if (step := (doing, done * STEPS_SHOWN // max(total, 1))) != shown:
            if doing != shown[0]:
                bar.reset(task, description=doing, total=max(total, 1))
            bar.update(task, completed=done)
            shown = step

    try:
        with bar:
            yield progress
    except Unavailable as error:
        raise Failure(str(error)) from error
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
