"""Works out a workflow's flow figures from its records. No I/O."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

from wipline.domain.core.ids import DAY, SECOND, Micros
from wipline.domain.model.history import PastLimit
from wipline.domain.model.workflows import Step
from wipline.domain.queries.flow_records import Period, Records, TaskSpan, TaskSpending, Visits
from wipline.domain.queries.forecasts import quantile

EQUALLY_FULL = 0.02
LEAST_FULL = 0.01
"""The share of a period for which a bottleneck was full. A task that passes through takes a slot too."""

Interval = tuple[Micros, Micros]
Occupancy = tuple[Micros, Micros, int]
"""A number of tasks that were present together: from when, to when, and how many."""


class Durations(NamedTuple):
    """The count, median, 85th percentile and mean of some lengths of time."""

    size: int
    median_seconds: float
    p85_seconds: float
    mean_seconds: float


class StepFlow(NamedTuple):
    step: Step
    departures: int
    time_queued: Durations | None
    time_admitted: Durations | None
    mean_queued: float
    mean_admitted: float
    utilisation: float | None
    share_full: float | None
    counts: list[int]


class Flow(NamedTuple):
    """A workflow's figures for one period."""

    since: Micros
    until: Micros
    completed: int
    throughput_per_day: float
    cycle_time: Durations | None
    completions: list[TaskSpan]
    """The tasks that were completed, latest first."""
    work_in_progress_age: Durations | None
    work_in_progress: list[TaskSpan]
    """The tasks that have begun and are not complete, oldest first."""
    steps: list[StepFlow]
    bottleneck: Step | None
    sample_times: list[Micros]
    completed_counts: list[int]
    spending: list[TaskSpending]
    """A total for each currency."""
    spending_by_task: list[TaskSpending]
    """What each task spent: the dearest first, and no more than a page."""


def flow_of(records: Records) -> Flow:
    since, until = records.period
    times = records.period.sample_times
    by_step = defaultdict(list)
    for visits in records.visits:
        by_step[visits.step_id].append(visits)
    steps = [_step_flow(step, by_step[step.id], records) for step in records.steps]
    completed_at = [span.ended_at for span in records.completions]
    return Flow(
        since=since,
        until=until,
        completed=len(completed_at),
        throughput_per_day=len(completed_at) * DAY / (until - since),
        cycle_time=_durations((span.begun_at, span.ended_at) for span in records.completions),
        completions=records.completions[::-1],
        work_in_progress_age=_durations((span.begun_at, span.ended_at) for span in records.in_progress),
        work_in_progress=sorted(records.in_progress, key=lambda span: span.begun_at),
        steps=steps,
        bottleneck=_bottleneck(steps),
        sample_times=times,
        completed_counts=[bisect_right(completed_at, moment) for moment in times],
        spending=records.spending,
        spending_by_task=records.spending_by_task,
    )


def _step_flow(step: Step, visits: Sequence[Visits], records: Records) -> StepFlow:
    period, past_limits = records.period, [each for each in records.past_limits if each.step_id == step.id]
    own = [each for each in visits if not each.parked]
    served = [
        (each.arrived_at, each.admitted_at, each.ended_at)
        for each in own
        if each.admitted_at and each.ended_at < period.until
    ]
    queue = _within(period, ((each.arrived_at, each.admitted_at or each.ended_at, each.size) for each in own))
    slots = _within(
        period, ((each.admitted_at, each.ended_at, each.size) for each in visits if each.admitted_at)
    )
    mean_admitted = _mean_number(slots, period)
    return StepFlow(
        step=step,
        departures=len(served),
        time_queued=_durations(each[:2] for each in served),
        time_admitted=_durations(each[1:] for each in served),
        mean_queued=_mean_number(queue, period),
        mean_admitted=mean_admitted,
        utilisation=mean_admitted / step.wip_limit if step.is_limited else None,
        share_full=_share_full(step, past_limits, slots, period) if step.is_limited else None,
        counts=_counts(own, period.sample_times),
    )


def _counts(visits: Sequence[Visits], times: Sequence[Micros]) -> list[int]:
    changes = [0] * (len(times) + 1)
    for each in visits:
        changes[bisect_left(times, each.arrived_at)] += each.size
        changes[bisect_left(times, each.ended_at)] -= each.size
    return list(accumulate(changes[:-1]))


def _durations(intervals: Iterable[Interval]) -> Durations | None:
    if not (lengths := sorted(end - begin for begin, end in intervals)):
        return None
    middle = (lengths[(len(lengths) - 1) // 2] + lengths[len(lengths) // 2]) / 2
    return Durations(
        len(lengths), middle / SECOND, quantile(lengths, 85) / SECOND, sum(lengths) / len(lengths) / SECOND
    )


def _within(period: Period, occupancies: Iterable[Occupancy]) -> list[Occupancy]:
    since, until = period
    return [
        (begin if begin > since else since, end if end < until else until, size)
        for begin, end, size in occupancies
        if begin < until and end > since
    ]


def _mean_number(occupancies: Iterable[Occupancy], period: Period) -> float:
    return sum((end - begin) * size for begin, end, size in occupancies) / (period.until - period.since)


def _share_full(
    step: Step, past_limits: Sequence[PastLimit], slots: Sequence[Occupancy], period: Period
) -> float:
    """The share of the period for which the step was at the limit that it then had."""
    bounds = [period.since, *(min(each.ended_at, period.until) for each in past_limits), period.until]
    limits = [*(each.wip_limit for each in past_limits), step.wip_limit]
    parts = zip(limits, starmap(Period, pairwise(bounds)), strict=True)
    full = sum(_time_with_at_least(limit, _within(part, slots)) for limit, part in parts if limit)
    return full / (period.until - period.since)


def _time_with_at_least(count: int, occupancies: Iterable[Occupancy]) -> Micros:
    changes = sorted(change for begin, end, size in occupancies for change in ((begin, size), (end, -size)))
    present, last, total = 0, 0, 0
    for moment, by in changes:
        if present >= count:
            total += moment - last
        present, last = present + by, moment
    return total


def _bottleneck(steps: Sequence[StepFlow]) -> Step | None:
    """The step that was full the longest. Of equals the last, since a full step keeps its feeder full."""
    shares = [
        (each.share_full, each.step) for each in steps if each.share_full and each.share_full >= LEAST_FULL
    ]
    most = max((share for share, _ in shares), default=0)
    return next((step for share, step in reversed(shares) if share >= most * (1 - EQUALLY_FULL)), None)
