"""Short runs of the merge queue. docs/faults.md says how to run twenty tasks."""

from functools import partial

import pytest
from faults.checker.merges import send_backs, shortfalls, violations
from faults.merges.crashes import crash_at
from faults.merges.project import TWENTY, plan
from faults.merges.run import run

from support.postgres import find_binaries

pytestmark = pytest.mark.timeout(900)


@pytest.mark.skipif(not find_binaries(), reason="Install the PostgreSQL server to run this test.")
@pytest.mark.slow
async def test_two_workers_merge_each_task_once_into_a_green_base_through_kills(tmp_path):
    tasks = plan([("failing", 1), ("dependent", 1), ("conflicting", 2), ("apart", 2)], seed=1)

    history = await run("postgres", tasks, tmp_path, kills=4, remote=True, one_host=True)

    assert violations(history) + shortfalls(history, kills=4) == []


@pytest.mark.slow
async def test_the_try_after_a_crash_at_any_stage_of_a_merge_finishes_it(tmp_path):
    stages = {
        "plain": ("about to move", "base moved"),
        "conflicting": ("half brought up", "diff shown"),
        # The third crash fails the task, and the reviewer moves it back to Merge.
        "apart": ("about to bring up", "half brought up", "brought up"),
    }
    tasks = plan([("plain", 1), ("conflicting", 2), ("apart", 2)], seed=1)
    (crashes := tmp_path / "crashes").mkdir()

    history = await run("sqlite", tasks, tmp_path, depth=1, broken=partial(crash_at, stages, crashes))

    assert violations(history) == []
    assert len(list(crashes.iterdir())) == sum(map(len, stages.values()))
    assert send_backs(history) == {"failing": 0, "conflicting": 1, "apart": 1}
    assert [each["task"] for each in history["retries"] if each["error"].startswith("merge")] == ["apart_2"]


def test_a_seed_gives_the_same_twenty_tasks_every_time():
    assert plan(TWENTY, 7) == plan(TWENTY, 7) != plan(TWENTY, 8)
    assert len(plan(TWENTY, 7)) == 20
