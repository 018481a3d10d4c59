"""Times calls by the processor time that they cause, which other load on the machine hardly changes."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from resource import RUSAGE_CHILDREN, getrusage
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    cpu_seconds: float
    """Of the server, the programs that it has run, PostgreSQL and any `wipline` command together."""
    wall_seconds: float


class Stopwatch:
    def __init__(self, postgres: psutil.Process | None) -> None:
        self.servers: list[psutil.Process] = []
        self.costs: dict[str, Cost] = {}
        """The worst call under each name."""
        self._postgres = postgres
        self._backends = postgres.children() if postgres else []

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        before, began = self._spent(), time.perf_counter()
        yield
        wall_seconds = time.perf_counter() - began
        self._backends = self._postgres.children() if self._postgres else []
        cpu_seconds = sum(seconds - before.get(who, 0) for who, seconds in self._spent().items())
        self.costs[name] = max(Cost(cpu_seconds, wall_seconds), self.costs.get(name, Cost(0, 0)))

    def _spent(self) -> dict[object, float]:
        spent: dict[object, float] = {"commands": sum(getrusage(RUSAGE_CHILDREN)[:2])}
        if self._postgres:
            times = self._postgres.cpu_times()
            spent["parallel workers"] = times.children_user + times.children_system
        for server in self.servers:
            with suppress(psutil.NoSuchProcess):
                spent[f"children of {server.pid}"] = sum(server.cpu_times()[2:4])
        for process in (*self.servers, *self._backends):
            with suppress(OSError, psutil.NoSuchProcess):
                spent[process.pid] = _cpu_seconds(process)
        return spent


def _cpu_seconds(process: psutil.Process) -> float:
    if sys.platform == "linux":
        # What clock_getcpuclockid answers, which Python lacks. psutil counts in hundredths of a second.
        return time.clock_gettime(~process.pid << 3 | 2)
    return sum(process.cpu_times()[:2])
