"""Which faults a run has, in which order. The seed and the count decide all of it."""

import random
from typing import NamedTuple

SERVERS = {"postgres": 3, "sqlite": 1}
KINDS = {
    "postgres": (
        *("kill", "freeze") * 2,
        *("cut_database", "lose_answers", "partition", "stall_database"),
        *("end_backends", "cut_clients", "restart_database"),
    ),
    "sqlite": ("kill", "kill", "fill_disk", "kill_on_full_disk"),
}
WRONG_CLOCKS = ("fast_clock", "slow_clock", "kill_on_fast_clock", "kill_on_slow_clock")
WRONG_CLOCK_EVERY = {"postgres": 8, "sqlite": 4}
"""So many faults. Each waits until the board has recovered from the one before it, so they are spread out."""
SHORT_RUN = {"postgres": 11, "sqlite": 5}
"""So many faults have two wrong clocks, and each of the other kinds."""
END_A_LEASE = {
    *("kill", "freeze", "partition", "stall_database"),
    *("kill_on_full_disk", "kill_on_fast_clock", "kill_on_slow_clock"),
}


class Fault(NamedTuple):
    kind: str
    server: int
    after_writes: int
    """Acknowledged since the fault before it began, so that a slow machine does the same work."""
    length: float
    """From 0 to 1. Each kind has its own scale."""


def schedule(database, seed, count):
    """No two in a row are at one server, if there are several, so that more of them overlap."""
    chance, faults, server = random.Random(seed), [], None
    others, clocks = _deal(KINDS[database], chance), _wrong_clocks(database, chance)
    for number in range(count):
        kind = next(others if number % WRONG_CLOCK_EVERY[database] else clocks)
        server = chance.choice([each for each in range(SERVERS[database]) if each != server] or [server])
        faults.append(Fault(kind, server, chance.randint(8, 22), round(chance.random(), 2)))
    return faults


def _deal(kinds, chance):
    """From shuffled decks. The first has each kind once, so a short run has them all too."""
    deck = list(dict.fromkeys(kinds))
    while True:
        yield from chance.sample(deck, len(deck))
        deck = kinds


def _wrong_clocks(database, chance):
    """The two databases' short runs have all four between them."""
    first = {"postgres": ("fast_clock", "kill_on_slow_clock"), "sqlite": ("slow_clock", "kill_on_fast_clock")}
    yield from first[database]
    yield from (kind for kind in WRONG_CLOCKS if kind not in first[database])
    yield from _deal(WRONG_CLOCKS, chance)
