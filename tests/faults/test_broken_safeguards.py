"""The checker notices a broken lock or fence, and passes the same schedule when they are whole."""

import asyncio
import random
import signal

import asyncpg
import pytest
from faults.checker import violations
from faults.fleet import Server
from faults.launcher import break_the_fence, break_the_lock
from faults.stage import staged
from faults.waiting import until

from wipline.runtime.agents.processes import by_mark

pytestmark = pytest.mark.timeout(900)

NEVER_RUNS_OUT = 120


async def two_servers(postgres, folder, broken):
    database = (await postgres.new_database()).rpartition("/")[2]
    return [Server(name, folder, postgres, database=database, broken=broken) for name in ("first", "second")]


async def until_no_lease_is_good(database_url):
    connection = await asyncpg.connect(database_url)
    while await connection.fetch("SELECT FROM leases WHERE expires_at > extract(epoch FROM now()) * 1e6"):
        await asyncio.sleep(0.1)
    await connection.close()


def kinds_of(history):
    return {violation.kind for violation in violations(history)}


async def fill_a_step_from_both_sides(folder, servers):
    first, second = servers
    async with staged(folder, servers) as stage:
        await asyncio.gather(first.start(), second.start())
        await stage.set_up(random.Random(1))
        # Approve takes two. The first server last saw it with one.
        for server in (first, second, first):
            await stage.load.create(server, "Approve")
        return await stage.history()


async def thaw_a_runner_after_its_turn_was_taken_over(folder, servers):
    first, second = servers
    async with staged(folder, servers) as stage:
        await first.start()
        await stage.set_up(random.Random(1))
        (stage.agents_folder / "hold-start").touch()
        (stage.agents_folder / "hold-turns").touch()
        await stage.load.create(first, "Work")
        (held,) = await until(stage.agents_log, "the first server's agent to start")

        first.send_signal(signal.SIGSTOP)
        # With so long a lease of its own, the second server seldom looks for expired ones after its start.
        await until_no_lease_is_good(first.direct_database_url)
        await second.start(lease=NEVER_RUNS_OUT)
        await until(stage.prompts, "the second server to take over")
        (stage.agents_folder / "start-held").unlink()
        first.send_signal(signal.SIGCONT)

        await until(
            lambda: len(stage.prompts()) > 1 or held["run"] not in by_mark(),
            "the first server to prompt its agent, or to end it",
        )
        (stage.agents_folder / "hold-turns").unlink()
        return await stage.history()


async def test_with_the_lock_broken_the_checker_finds_an_admission_past_a_limit(postgres, tmp_path):
    history = await fill_a_step_from_both_sides(
        tmp_path, await two_servers(postgres, tmp_path, break_the_lock)
    )

    assert "past a limit" in kinds_of(history)


async def test_a_server_that_remembers_a_free_slot_does_not_give_it_away_twice(postgres, tmp_path):
    history = await fill_a_step_from_both_sides(tmp_path, await two_servers(postgres, tmp_path, None))

    assert violations(history) == []


async def test_with_the_fence_broken_the_checker_finds_a_prompt_sent_twice(postgres, tmp_path):
    servers = await two_servers(postgres, tmp_path, break_the_fence)

    history = await thaw_a_runner_after_its_turn_was_taken_over(tmp_path, servers)

    assert "sent twice" in kinds_of(history)


async def test_a_runner_that_thaws_after_a_takeover_sends_no_prompt(postgres, tmp_path):
    servers = await two_servers(postgres, tmp_path, None)

    history = await thaw_a_runner_after_its_turn_was_taken_over(tmp_path, servers)

    assert violations(history) == []
    assert len(history["prompts"]) == 1
