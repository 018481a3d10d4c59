"""One run: a takeover that is certain to happen, then the schedule's faults under load."""

import asyncio
import random
from contextlib import nullcontext, suppress

from faults import disks
from faults.checker.activity import shortfalls
from faults.fleet import Server
from faults.injuries import Injuries
from faults.schedule import END_A_LEASE, SERVERS, schedule
from faults.stage import staged
from faults.subscribers import Subscriber
from faults.waiting import Stalled, until

from support.postgres import Cluster, find_binaries

CLIENTS = 6
FAULTS_AT_ONCE = 2
TRANSCRIPT_SECONDS = 4


async def run(database, seed, count, folder, *, disk=None, tell=lambda _: None):
    """Answers with the history. `disk` is a folder on a small file system, for SQLite to run out of."""
    faults = schedule(database, seed, count)
    with Cluster(find_binaries(), durable=True) if database == "postgres" else nullcontext() as cluster:
        servers = [Server(f"server-{n}", folder, cluster, data_dir=disk) for n in range(SERVERS[database])]
        async with staged(folder, servers) as stage:
            await asyncio.gather(*(server.start() for server in servers))
            await stage.set_up(random.Random(f"{seed} subscriber"))
            await _kill_in_mid_turn(stage)

            stopping, events = asyncio.Event(), stage.subscribers["roaming"].received
            clients = [
                stage.in_background(
                    stage.load.keep_writing(
                        servers[n % len(servers)], events, random.Random(f"{seed} client {n}"), stopping
                    )
                )
                for n in range(CLIENTS)
            ]
            clients.append(stage.in_background(_read_along(stage, random.Random(f"{seed} reader"), stopping)))
            injuries = Injuries(stage, cluster, disks.ballast if disk else disks.file_size_limit)
            await _inflict_all(stage, injuries, faults, tell)
            await _until_enough_has_happened(stage, faults)
            stopping.set()
            await asyncio.gather(*clients)

            history = await stage.history() | {"faults": [fault._asdict() for fault in faults]}
            return history | {"processes_left": await stage.processes_left()}


async def _kill_in_mid_turn(stage):
    (latch := stage.agents_folder / "hold-turns").touch()
    await stage.load.create(stage.servers[0], "Work")
    first, *_ = await until(stage.prompts, "the first prompt")
    (holder,) = (server for server in stage.servers if server.process.pid == first["server"])
    await holder.kill()
    await holder.start()
    await until(lambda: len(stage.prompts()) > 1, "a runner to take the turn over")
    latch.unlink()


async def _inflict_all(stage, injuries, faults, tell):
    """A fault begins while the one before it lasts, unless they are at the same server."""
    outcomes, lasting = stage.calls.outcomes, {}
    for number, fault in enumerate(faults, 1):
        enough = outcomes["DONE"] + fault.after_writes
        if fault.server in lasting:
            await lasting.pop(fault.server)
        # Turns are short, and left to chance few would be cut off.
        latch = stage.agents_folder / f"hold-turns-{stage.servers[fault.server].process.pid}"
        if fault.kind in END_A_LEASE:
            latch.touch()
        while len(busy := [task for task in lasting.values() if not task.done()]) >= FAULTS_AT_ONCE:
            await asyncio.wait(busy, return_when=asyncio.FIRST_COMPLETED)
        await until(lambda enough=enough: outcomes["DONE"] >= enough, f"writes before fault {number}")
        tell(f"{number}: {fault.kind} at server-{fault.server}, after {outcomes['DONE']} writes")
        lasting[fault.server] = stage.in_background(injuries.inflict(fault))
        await asyncio.sleep(0)
        latch.unlink(missing_ok=True)
    await asyncio.gather(*lasting.values())


async def _until_enough_has_happened(stage, faults):
    def is_enough():
        streams = [{"resumes": each.resumes} for each in stage.subscribers.values()]
        so_far = {"calls": stage.calls.all, "log": stage.subscribers["roaming"].received, "faults": faults}
        return not any(shortfalls(so_far | {"prompts": stage.prompts(), "streams": streams}))

    # If it never does, the checker says what was lacking.
    with suppress(Stalled):
        await until(is_enough, "enough to happen")


async def _read_along(stage, chance, stopping):
    """Follows the transcript of one working agent after another, changing server after every few entries."""
    while not stopping.is_set():
        if sessions := stage.load.sessions("Work"):
            stage.transcript_subscribers.append(reader := Subscriber.to_transcript(chance.choice(sessions)))
            reading = stage.in_background(reader.follow(lambda: chance.choice(stage.servers), at_most=3))
            with suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), TRANSCRIPT_SECONDS)
            reading.cancel()
        else:
            await asyncio.sleep(0.1)
