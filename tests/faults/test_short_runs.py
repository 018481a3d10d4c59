"""One of each kind of fault. docs/faults.md says how to run more."""

import pytest
from faults import disks
from faults.checker import violations
from faults.checker.activity import shortfalls
from faults.run import run
from faults.schedule import KINDS, SHORT_RUN, WRONG_CLOCKS, schedule

from support.postgres import find_binaries

pytestmark = pytest.mark.timeout(900)


@pytest.mark.skipif(not find_binaries(), reason="Install the PostgreSQL server to run this test.")
@pytest.mark.slow
async def test_three_servers_keep_every_promise_through_kills_freezes_cuts_and_a_database_restart(tmp_path):
    history = await run("postgres", 1, SHORT_RUN["postgres"], tmp_path)

    assert violations(history) + shortfalls(history) == []


@pytest.mark.skipif(not disks.CAN_LIMIT_FILES, reason="This system cannot limit another process's files.")
@pytest.mark.slow
async def test_sqlite_keeps_every_promise_through_kills_and_a_full_disk(tmp_path):
    history = await run("sqlite", 1, SHORT_RUN["sqlite"], tmp_path)

    assert violations(history) + shortfalls(history) == []
    assert "INTERNAL" not in {call["outcome"] for call in history["calls"]}


@pytest.mark.parametrize("database", KINDS)
def test_a_seed_gives_the_same_schedule_every_time_with_every_kind_of_fault(database):
    count = SHORT_RUN[database]

    assert schedule(database, 7, count) == schedule(database, 7, count) != schedule(database, 8, count)
    assert {fault.kind for fault in schedule(database, 7, count)} > set(KINDS[database])


def test_the_short_runs_have_every_wrong_clock_between_them():
    kinds = {fault.kind for database, count in SHORT_RUN.items() for fault in schedule(database, 1, count)}

    assert kinds > set(WRONG_CLOCKS)
