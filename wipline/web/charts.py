"""Lays out the charts of a workflow's flow. Coordinates are percentages, from the top left."""

from itertools import count
from math import ceil, log
from typing import NamedTuple

from wipline.domain.core.ids import SECOND, Micros
from wipline.domain.queries.flow import Flow
from wipline.domain.queries.flow_records import TaskSpan

MOST_DOTS = 500
SHOWN_BELOW_THE_MEDIAN = 10
"""How far below the median the axis of cycle times must reach, as a factor.

A task that was done faster still may lie on the axis, as one made in its last step does.
"""

_MINUTE, _HOUR, _DAY = 60, 3_600, 86_400
_TIME_STEPS = (
    *(1, 2, 5, 10, 20),
    *(each * _MINUTE for each in (1, 2, 5, 10, 20)),
    *(each * _HOUR for each in (1, 2, 4, 6, 12)),
    *(each * _DAY for each in (1, 2, 5, 10, 15, 30)),
)
_DURATION_MARKS = (
    *(1, 10),
    *(each * _MINUTE for each in (1, 5, 15)),
    *(each * _HOUR for each in (1, 4)),
    *(each * _DAY for each in (1, 3, 10, 30, 365)),
)


class Tick(NamedTuple):
    """A mark on an axis: where it is, and the value that it stands for."""

    at: float
    value: float


class Band(NamedTuple):
    """One layer of the cumulative flow chart, as the points of an SVG polygon."""

    name: str | None
    """The step's name, or None for the completed tasks."""
    points: str
    latest: int


class Stack(NamedTuple):
    """The cumulative flow chart."""

    bands: list[Band]
    """The layers in board order, which is from the top down."""
    ticks: list[Tick]


class Dot(NamedTuple):
    x: float
    y: float
    task_id: str
    seconds: float


class Scatter(NamedTuple):
    """The chart of cycle times, with a dot for each completed task."""

    dots: list[Dot]
    ticks: list[Tick]
    has_dots_below: bool
    median: Tick
    p85: Tick


def seconds_of(span: TaskSpan) -> float:
    return (span.ended_at - span.begun_at) / SECOND


def time_ticks(flow: Flow) -> list[Tick]:
    """Returns the time axis's marks, in seconds before the end, since the server does not know a reader's
    zone.
    """
    length = (flow.until - flow.since) / SECOND
    step = next((each for each in _TIME_STEPS if length < 4 * each), _TIME_STEPS[-1])
    return [Tick(_x(flow, flow.until - ago * SECOND), ago) for ago in range(0, int(length) + 1, step)]


def cumulative_flow(flow: Flow) -> Stack:
    """Lays out how many tasks were at each step over the period, as stacked bands."""
    series: list[tuple[str | None, list[int]]] = [(each.step.name, each.counts) for each in flow.steps]
    series.append((None, flow.completed_counts))
    highest = max(1, *map(sum, zip(*(counts for _, counts in series), strict=True)))
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    step = next(each for each in steps if highest <= 5 * each)
    top = ceil(highest / step) * step

    def edge(heights: list[int]) -> list[str]:
        pairs = zip(flow.sample_times, heights, strict=True)
        return [f"{_x(flow, moment)},{100 - 100 * height / top:.2f}" for moment, height in pairs]

    bands, below = [], [0] * len(flow.sample_times)
    for name, counts in reversed(series):
        above = [floor + each for floor, each in zip(below, counts, strict=True)]
        bands.append(Band(name, " ".join(edge(above) + edge(below)[::-1]), counts[-1]))
        below = above
    return Stack(
        bands[::-1], [Tick(round(100 - 100 * each / top, 2), each) for each in range(0, top + 1, step)]
    )


def cycle_times(flow: Flow) -> Scatter | None:
    """Lays out the cycle times on a logarithmic scale, where one task that took a week does not flatten the
    rest.
    """
    if flow.cycle_time is None:
        return None
    lengths = [max(1, seconds_of(span)) for span in flow.completions]
    shortest, longest = (
        max(min(lengths), flow.cycle_time.median_seconds / SHOWN_BELOW_THE_MEDIAN),
        max(lengths),
    )
    low = max(mark for mark in _DURATION_MARKS if mark <= shortest)
    high = next((mark for mark in _DURATION_MARKS if mark > longest), 2 * longest)

    def tick(seconds: float) -> Tick:
        return Tick(round(100 - 100 * log(max(low, seconds) / low) / log(high / low), 2), seconds)

    dots = [
        Dot(_x(flow, span.ended_at), tick(seconds_of(span)).at, span.task_id, seconds_of(span))
        for span in flow.completions[:: ceil(len(flow.completions) / MOST_DOTS)]
    ]
    ticks = [tick(mark) for mark in _DURATION_MARKS if low <= mark <= high]
    median, p85 = tick(flow.cycle_time.median_seconds), tick(flow.cycle_time.p85_seconds)
    return Scatter(dots, ticks, any(dot.seconds < low for dot in dots), median, p85)


def _x(flow: Flow, moment: Micros) -> float:
    return round(100 * (moment - flow.since) / (flow.until - flow.since), 2)
