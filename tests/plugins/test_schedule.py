from datetime import datetime

import pytest

from support.board import refused
from support.watches import polled_watch, seconds_between_polls
from wipline.plugins.schedule import ScheduleSettings, ScheduleWatcher
from wipline.plugins.testing import board_for


class Clocked(ScheduleWatcher):
    def now(self):
        return datetime.fromisoformat(self.time)


async def titles_after(cron, *times, zone="europe/berlin"):
    watcher = Clocked()
    async with board_for(watcher, {"cron": cron, "time_zone": zone, "title": "Audit"}) as board:
        for watcher.time in times:
            tasks = await board.poll()
    assert not any(task.needs_approval for task in tasks)
    return [task.title for task in tasks]


async def test_it_fires_once_at_its_time_in_its_zone_and_not_for_times_before_the_watch():
    times = ("2027-01-04T07:00Z", "2027-01-04T07:59:59Z", "2027-01-04T08:00:01Z", "2027-01-04T08:30Z")

    assert await titles_after("0 9 * * *", *times[:2]) == []
    assert await titles_after("0 9 * * *", *times) == ["Audit (2027-01-04 09:00)"]


async def test_a_week_of_missed_runs_fires_once():
    times = ("2027-01-04T07:00Z", "2027-01-11T12:00Z", "2027-01-11T12:01Z")

    assert await titles_after("0 9 * * MON-FRI", *times) == ["Audit (2027-01-11 09:00)"]


async def test_it_goes_on_after_a_clock_that_was_a_day_fast_and_repeats_nothing():
    times = ("04T07:30", "05T07:30", "04T07:40", "04T08:00", "05T06:30", "05T07:30")

    titles = await titles_after("0 * * * *", *(f"2027-01-{time}:01Z" for time in times), zone="UTC")

    assert titles == [f"Audit (2027-01-{time}:00)" for time in ("05 07", "04 08", "05 06")]


@pytest.mark.parametrize("day", ["2027-03-28", "2027-10-31"])
async def test_a_time_that_the_clocks_skip_or_repeat_fires_once(day):
    times = [f"{day}T0{hour}:{minute}Z" for hour in range(3) for minute in ("00", "31", "59")]

    assert len(await titles_after("30 2 * * *", *times)) == 1


async def test_its_next_poll_is_at_its_next_time_whatever_the_interval(board):
    await board.steps("Work")

    watch = await polled_watch(board, kind="schedule", settings={"cron": "* * * * *", "title": "Audit"})

    assert await seconds_between_polls(board, watch) <= 60


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("cron", "daily"),
        ("cron", "0 9 31 2 *"),
        ("cron", "61 * * * *"),
        ("time_zone", "../etc/passwd"),
        ("title", " "),
    ],
)
@pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)
async def test_a_wrong_setting_is_refused_by_name(board, field, value):
    await board.steps("Work")

    with refused("INVALID", f"input.settings.{field}"):
        await polled_watch(
            board, kind="schedule", settings={"cron": "0 9 * * *", "title": "Audit", field: value}
        )


def test_a_time_that_never_comes_is_refused_in_those_words():
    with pytest.raises(ValueError, match="never comes"):
        ScheduleSettings(cron="0 0 */20 * 1#2", title="Audit")
