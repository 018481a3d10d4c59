"""Estimates and flow figures, held against what then happens."""

from bisect import bisect_left
from datetime import UTC, datetime
from functools import partial
from math import ceil
from statistics import fmean, mean, median

import pytest
from pytest import approx  # noqa: PT013

from support.simulation import MINUTE, START, Simulation, heavy_tailed, steady
from wipline.domain.core.events import events
from wipline.domain.model.step_settings import StepPlan
from wipline.domain.queries.estimates import RECENT_STAYS, estimates_of
from wipline.domain.queries.queue_places import queue_places

HOUR, DAY = 60 * MINUTE, 24 * 60 * MINUTE
DONE = StepPlan("Done", completes_task=True)
LIMIT = 3
DURATIONS = "count medianSeconds p85Seconds meanSeconds"
FLOW = f"""query($id: ID!, $since: DateTime, $until: DateTime) {{ workflow(id: $id) {{
    flow(since: $since, until: $until) {{
        completed throughputPerDay cycleTime {{ {DURATIONS} }} bottleneckStepId completedCounts
        steps {{
            departures meanQueued meanAdmitted utilisation shareFull counts
            timeQueued {{ {DURATIONS} }} timeAdmitted {{ {DURATIONS} }} }} }} }} }}"""


async def foretold(database, durations, seed):
    """For each task that queued: when it started, its estimate, and the simple one from the same stays."""
    run = Simulation(database, seed)
    await run.set_up([StepPlan("Work", wip_limit=LIMIT), DONE], [partial(durations, mean=HOUR)])
    told = []
    while len(run.diary) < 2_000:
        if queued := [task for task in await run.arrive(run.dice.randint(1, 7)) if task.queued_at]:
            ended = sorted((each.left, each.admitted) for each in run.entries(run.steps[0]) if each.left)
            stays = [left - admitted for left, admitted in ended[-RECENT_STAYS:]]
            estimates = await database.read(estimates_of, queued, run.now)
            places = await database.read(queue_places, queued)
            for task, estimate, place in zip(queued, estimates, places, strict=True):
                assert (estimate is None) == (len(stays) < 10)
                if estimate:
                    told.append((task.id, estimate, run.now + place.position * fmean(stays) / LIMIT))
        await run.pass_time(int(run.dice.expovariate(1 / (2 * HOUR))))
    await run.pass_time(365 * DAY)
    return [(run.diary[task_id][run.steps[0].id].admitted, *rest) for task_id, *rest in told]


# A few long stays decide one heavy-tailed run, so several are taken together.
@pytest.mark.parametrize(("durations", "runs"), [(steady, 1), (heavy_tailed, 5)])
@pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)
@pytest.mark.timeout(600)
@pytest.mark.slow
async def test_about_85_in_100_start_before_their_p85_and_the_median_beats_simple_division(
    client, durations, runs
):
    database = client.installation.database
    started = [each for seed in range(runs) for each in await foretold(database, durations, seed)]

    in_time = mean(start <= estimate.p85 for start, estimate, _ in started)
    our_error = mean(abs(start - estimate.median) for start, estimate, _ in started) / MINUTE
    simple_error = mean(abs(start - simple) for start, _, simple in started) / MINUTE
    print(
        f"{len(started)} estimates, {in_time:.1%} in time, off by {our_error:.1f} min, not {simple_error:.1f}"
    )
    assert len(started) > 1_000
    assert 0.78 <= in_time <= 0.92
    assert our_error < simple_error


def summary(lengths):
    seconds = sorted(length / 1e6 for length in lengths)
    counted = (len(seconds), median(seconds), seconds[ceil(len(seconds) * 85 / 100) - 1], mean(seconds))
    return approx(dict(zip(DURATIONS.split(), counted, strict=True)), abs=0.01)


def present(intervals, moments):
    begins, ends = (sorted(each) for each in zip(*intervals, strict=True))
    return [bisect_left(begins, moment) - bisect_left(ends, moment) for moment in moments]


async def test_the_figures_agree_with_a_count_of_the_same_run_and_with_littles_law(client):
    database = client.installation.database
    run = Simulation(database, seed=2)
    await run.set_up(
        [StepPlan("Build", wip_limit=3), StepPlan("Review", wip_limit=1), DONE],
        [partial(heavy_tailed, mean=HOUR), partial(steady, mean=45 * MINUTE)],
    )
    while run.now < START + 24 * DAY:
        await run.arrive(run.dice.randint(1, 3))
        await run.pass_time(int(run.dice.expovariate(1 / (2 * HOUR))))
    await database.write(lambda connection: connection.execute(events.delete()).close())
    since, until = START + 2 * DAY, START + 22 * DAY
    period = {
        name: datetime.fromtimestamp(moment / 1e6, UTC).isoformat()
        for name, moment in (("since", since), ("until", until))
    }

    flow = (await client.query(FLOW, id=run.workflow.id, **period))["workflow"]["flow"]

    build, review, done = run.steps
    ends = [
        (each[build.id].admitted, each[done.id].admitted) for each in run.diary.values() if done.id in each
    ]
    cycles = [end - begin for begin, end in ends if since <= end < until]
    assert (flow["completed"], flow["completedCounts"][-1]) == (len(cycles), len(cycles))
    assert flow["throughputPerDay"] == approx(len(cycles) / 20)
    assert flow["cycleTime"] == summary(cycles)
    assert flow["bottleneckStepId"] == review.id
    minutes, samples = range(since, until, MINUTE), range(since, until + 1, (until - since) // 60)
    for step, figures in zip((build, review), flow["steps"], strict=True):
        entries = run.entries(step)
        left = [each for each in entries if each.left and since <= each.left < until]
        queued = present([(each.arrived, each.admitted or run.now) for each in entries], minutes)
        admitted = present(
            [(each.admitted, each.left or run.now) for each in entries if each.admitted], minutes
        )
        assert figures["timeQueued"] == summary(each.admitted - each.arrived for each in left)
        assert figures["timeAdmitted"] == summary(each.left - each.admitted for each in left)
        assert figures["counts"] == present(
            [(each.arrived, each.left or run.now) for each in entries], samples
        )
        assert figures["meanQueued"] == approx(mean(queued), rel=0.01)
        assert figures["utilisation"] == approx(mean(admitted) / step.wip_limit, rel=0.01)
        assert figures["shareFull"] == approx(mean(each == step.wip_limit for each in admitted), rel=0.01)

        per_second = figures["departures"] / (20 * 86_400)
        assert figures["meanAdmitted"] == approx(
            per_second * figures["timeAdmitted"]["meanSeconds"], rel=0.05
        )
        assert figures["meanQueued"] == approx(per_second * figures["timeQueued"]["meanSeconds"], rel=0.05)
    in_progress = flow["steps"][0]["meanAdmitted"] + sum(
        flow["steps"][1][key] for key in ("meanQueued", "meanAdmitted")
    )
    assert in_progress == approx(
        flow["throughputPerDay"] * flow["cycleTime"]["meanSeconds"] / 86_400, rel=0.05
    )
