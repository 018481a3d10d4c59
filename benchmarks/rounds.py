"""Gives each side its turns, each in a new process and on a new database."""

import asyncio
import gc
import multiprocessing
import os
import platform
import resource
import sqlite3
import subprocess
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import psutil
import uvloop

from benchmarks.environment import ROOT
from benchmarks.measuring import Trial, ask_postgres
from benchmarks.parts import PARTS, Measure, Side
from benchmarks.peers import postgraphile
from benchmarks.results import Database, Figures, PartResults, Results, side_on
from benchmarks.servers import variables_with
from tests.support.postgres import Cluster, find_binaries

TURN_TIMEOUT_SECONDS = 240
OPEN_FILES = 8_192
PEER_PACKAGES = ("pgqueuer", "procrastinate", "dbos", "prefect", "strawberry-graphql")

# No side inherits another's threads or heap, and none pays for the imports again.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload([__name__])


def run_rounds(results: Results, names: Sequence[str], rounds: int, *, quick: bool, minutes: float) -> None:
    """Replaces those parts of the results."""
    end = perf_counter() + minutes * 60
    binaries = find_binaries()
    if binaries is None:
        sys.exit("PostgreSQL was not found. Install its server, or put the folder of initdb on PATH.")
    _allow_a_socket_for_each_subscriber()
    # As installing a wheel does.
    subprocess.check_call([sys.executable, "-m", "compileall", "-q", ROOT / "wipline"], env=variables_with())
    conditions = _conditions(binaries)
    with (
        Cluster(binaries, durable=True) as cluster,
        TemporaryDirectory(prefix="wipline-filled-") as templates,
    ):
        for number, name, side in _turns(names, rounds, end):
            if number == 1 and side is PARTS[name][0]:
                results.parts[name] = PartResults(conditions)
            part, label, start = results.parts[name], side_on(side.name, side.database), perf_counter()
            if label in part.failures:
                continue
            with _new_trial(cluster, side, Path(templates), quick) as trial:
                outcome = _take_turn(side.measure, trial)
            if isinstance(outcome, str):
                part.failures[label] = outcome
            else:
                part.rounds.setdefault(label, []).append(outcome)
            results.save()
            took = perf_counter() - start
            print(f"[{number}/{rounds}] {name}: {label}, {took:.0f} s: {outcome}", file=sys.stderr)


def _turns(names: Sequence[str], rounds: int, end: float) -> Iterator[tuple[int, str, Side]]:
    for number in range(1, rounds + 1):
        for name in names:
            if number > 1 and perf_counter() > end:
                return
            # The order alternates, so that a machine that drifts favours nobody.
            for side in PARTS[name] if number % 2 else reversed(PARTS[name]):
                if number == 1 or not side.once:
                    yield number, name, side


def _take_turn(measure: Measure, trial: Trial) -> Figures | str:
    """The figures, or why there are none."""
    answers, answer = _processes.Pipe(duplex=False)
    process = _processes.Process(target=_measure, args=(measure, trial, answer))
    process.start()
    answer.close()
    try:
        if answers.poll(TURN_TIMEOUT_SECONDS):
            return answers.recv()
        return f"It had not ended after {TURN_TIMEOUT_SECONDS} s."
    except EOFError:
        return "Its process died."
    finally:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.kill()
        process.kill()
        process.join()


def _measure(measure: Measure, trial: Trial, answer: Connection) -> None:
    # As `wipline serve` does. Otherwise every side would be charged for walking all the sides' modules.
    gc.freeze()
    try:
        figures = uvloop.run(measure(trial))
    except* Exception as errors:
        traceback.print_exception(errors)
        answer.send(f"{errors.exceptions[0]!r:.300}")
    else:
        answer.send({name: float(f"{value:.5g}") for name, value in figures.items()})


@contextmanager
def _new_trial(cluster: Cluster, side: Side, templates: Path, quick: bool) -> Iterator[Trial]:
    with TemporaryDirectory(prefix="wipline-benchmark-") as folder:
        if side.database is Database.SQLITE:
            yield Trial(f"sqlite:///{folder}/board.db", Path(folder), templates, quick)
        else:
            url = asyncio.run(cluster.new_database())
            yield Trial(url, Path(folder), templates, quick)
            asyncio.run(_drop_with_copies(cluster, url.rpartition("/")[2]))


async def _drop_with_copies(cluster: Cluster, database: str) -> None:
    """Left there, they would be vacuumed during another side's turn."""
    query = f"SELECT array_agg(datname) FROM pg_database WHERE datname ~ '^{database}(_|$)'"
    for name in await ask_postgres(cluster.url(), query):
        await ask_postgres(cluster.url(), f"DROP DATABASE {name} WITH (FORCE)")


def _allow_a_socket_for_each_subscriber() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, OPEN_FILES), hard))


def _conditions(postgres_binaries: Path) -> str:
    postgres = subprocess.check_output([postgres_binaries / "postgres", "--version"], text=True).split()[2]
    peers = ", ".join(f"{package} {version(package)}" for package in PEER_PACKAGES)
    peers += f", {postgraphile.version()}"
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, PostgreSQL {postgres}, SQLite {sqlite3.sqlite_version},\n"
        f"{peers}."
    )
