"""Plays a step's queue forward many times, with stays drawn from its own recent ones. No I/O."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache
from heapq import heapify, heapreplace
from math import log, sqrt
from random import Random
from statistics import NormalDist, fmean, median
from typing import NamedTuple

from wipline.domain.core.ids import SECOND, Micros

FEWEST_STAYS = 10
TAIL_SHARE = 0.05
FEWEST_IN_THE_TAIL = 3
RUNS = 200
DEPTH = 64
"""How many places in line are simulated. Past that, only the step's pace matters."""
_LAST_DATE = 250_000_000_000 * SECOND
"""The latest estimate, in the year 9892. A long, slow queue could end past what a date can say."""
_P85 = NormalDist().inv_cdf(0.85)


class Estimate(NamedTuple):
    """A time that is met in half of the runs, and one that is met in 85% of them."""

    median: Micros
    p85: Micros


class Forecast(NamedTuple):
    starts: list[Estimate]
    pace: Estimate
    """The time from one admission to the next."""

    def at(self, place: int) -> Estimate:
        """Returns when the task at this place in line will be admitted."""
        start, further = self.starts[min(place, DEPTH) - 1], max(0, place - DEPTH)
        times = (first + further * pace for first, pace in zip(start, self.pace, strict=True))
        return Estimate._make(min(time, _LAST_DATE) for time in times)


def forecast(
    stays: Sequence[Micros], admitted_at: Sequence[Micros], limit: int, now: Micros
) -> Forecast | None:
    """Forecasts a step's admissions, or returns None if it has too little history.

    `stays` are lengths, and `admitted_at` has a time for each task that holds a slot.
    """
    if len(stays) < FEWEST_STAYS or not admitted_at:
        return None
    # Time moves in small steps, so that the readers of a quiet board share one forecast.
    grain = max(1, int(median(stays)) // 100)
    return _forecast(tuple(sorted(stays)), tuple(sorted(admitted_at)), limit, now + -now % grain)


@lru_cache(maxsize=256)
def _forecast(
    stays: tuple[Micros, ...], admitted_at: tuple[Micros, ...], limit: int, now: Micros
) -> Forecast:
    dice, runs = Random(0), []
    remainders = [_remainders(stays, max(1, now - moment)) for moment in admitted_at]
    for draws in _draws(len(stays)):
        # Over its limit, a step admits no one for the first tasks that leave.
        frees = sorted(now + remainder(dice.random()) for remainder in remainders)[-limit:]
        heapify(frees)
        runs.append([heapreplace(frees, frees[0] + stays[index]) for index in draws])
    by_place = map(sorted, zip(*runs, strict=True))
    starts = [Estimate(quantile(times, 50), quantile(times, 85)) for times in by_place]
    mean = fmean(stays)
    doubt = sqrt(fmean((stay - mean) ** 2 for stay in stays) / len(stays))
    return Forecast(starts, Estimate(int(mean / limit), int((mean + _P85 * doubt) / limit)))


def _remainders(stays: Sequence[Micros], age: Micros) -> Callable[[float], Micros]:
    """How much longer a task of this age stays, for each chance from 0 up to 1."""
    tail = max(FEWEST_IN_THE_TAIL, int(len(stays) * TAIL_SHARE))
    threshold = max(1, stays[-tail - 1])
    if age < threshold:
        longer = stays[bisect_right(stays, age) :]
        return lambda chance: longer[int(chance * len(longer))] - age
    # Too few stays were longer to draw from, so a power law is fitted to the longest (Hill's estimator).
    heaviness = min(1.0, fmean(log(max(stay, threshold) / threshold) for stay in stays[-tail:]))
    return lambda chance: int(age * ((1 - chance) ** -heaviness - 1))


@lru_cache(maxsize=8)
def _draws(count: int) -> list[list[int]]:
    """Returns the stays that each run draws. A draw joins its run's history, so a short one varies more."""
    dice, runs = Random(count), []
    for _ in range(RUNS):
        urn = list(range(count))
        for _ in range(DEPTH):
            urn.append(dice.choice(urn))
        runs.append(urn[count:])
    return runs


def quantile(in_order: Sequence[int], percent: int) -> int:
    """The least value that `percent` of them do not exceed."""
    return in_order[-(-len(in_order) * percent // 100) - 1]
