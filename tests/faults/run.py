"""One run: a takeover that is certain to happen, then the schedule's faults under load."""

import asyncio
import random
import time
from contextlib import nullcontext, suppress

from faults import disks
from faults.checker.activity import shortfalls
from faults.checker.deliveries import last_wanted
from faults.checker.replay import number_of
from faults.fleet import Server
from faults.injuries import Injuries
from faults.outside import Outside
from faults.recovery import Recovery
from faults.schedule import END_A_LEASE, SERVERS, WRONG_CLOCKS, schedule
from faults.stage import staged
from faults.subscribers import Subscriber
from faults.waiting import Stalled, until

from support.postgres import Cluster, find_binaries
from wipline.plugins.testing import local_service

CLIENTS = 6
FAULTS_AT_ONCE = 2
TRANSCRIPT_SECONDS = 4


async def run(database, seed, count, folder, *, disk=None, tell=lambda _: None):
    """Answers with the history. `disk` is a folder on a small file system, for SQLite to run out of."""
    with Cluster(find_binaries(), durable=True) if database == "postgres" else nullcontext() as cluster:
        servers = [Server(f"server-{n}", folder, cluster, data_dir=disk) for n in range(SERVERS[database])]
        async with staged(folder, servers) as stage:
            outside = Outside(stage.calls, random.Random(f"{seed} receiver"))
            with local_service(outside.answer) as url:
                began = time.time()
                await _set_up(stage, outside, url, seed)
                injuries = Injuries(stage, cluster, disks.ballast if disk else disks.file_size_limit)
                play = _Play(stage, outside, injuries, began)
                return await play.through(schedule(database, seed, count), seed, tell)


async def _set_up(stage, outside, url, seed):
    for server in stage.servers:
        server.environment = outside.environment_for(server, url)
    await asyncio.gather(*(server.start() for server in stage.servers))
    await stage.set_up(random.Random(f"{seed} subscriber"))
    await outside.set_up(stage.servers[0].client, stage.load.workspace_id, url)
    await _kill_in_mid_turn(stage)


async def _kill_in_mid_turn(stage):
    (latch := stage.agents_folder / "hold-turns").touch()
    await stage.load.create(stage.servers[0], "Work")
    first, *_ = await until(stage.prompts, "the first prompt")
    (holder,) = (server for server in stage.servers if server.process.pid == first["server"])
    await holder.kill()
    await holder.start()
    await until(lambda: len(stage.prompts()) > 1, "a runner to take the turn over")
    latch.unlink()


class _Play:
    def __init__(self, stage, outside, injuries, began):
        self._stage = stage
        self._outside = outside
        self._injuries = injuries
        self._began = began
        self._recovery = Recovery(stage, outside)
        self._inflicted = []

    async def through(self, faults, seed, tell):
        stage, outside, stopping = self._stage, self._outside, asyncio.Event()
        clients = list(map(stage.in_background, self._clients(seed, stopping)))
        await self._inflict_all(faults, tell)
        stopping.set()
        await asyncio.gather(*clients)
        tell("The load has ended")

        # If one of these never comes, the checker says what is lacking.
        with suppress(Stalled):
            await self._recovery.until_every_item_is_taken()
        await outside.end_the_schedule(stage.servers[0].client)
        with suppress(Stalled):
            await self._recovery.until_every_timer_has_fired(number_of({"cursor": await stage.cursor()}))
        history = await stage.history()
        with suppress(Stalled):
            await until(lambda: outside.accepted_up_to >= last_wanted(history["log"]), "the last delivery")
        return history | self._own_records() | {"processes_left": await stage.processes_left()}

    def _clients(self, seed, stopping):
        stage, servers, events = self._stage, self._stage.servers, self._stage.subscribers["roaming"].received
        for n in range(CLIENTS):
            chance = random.Random(f"{seed} client {n}")
            yield stage.load.keep_writing(servers[n % len(servers)], events, chance, stopping)
        yield _read_along(stage, random.Random(f"{seed} reader"), stopping)
        yield self._outside.keep_adding_items(random.Random(f"{seed} source"), stopping)
        yield self._outside.keep_sending_webhooks(servers, random.Random(f"{seed} sender"), stopping)

    async def _inflict_all(self, faults, tell):
        """A fault begins while the one before it lasts, unless they are at the same server.

        A fast clock would fire the timers that an earlier one has left behind, and so hide them. So each
        wrong clock waits for the recovery from the last. If that never comes, no more faults follow.
        """
        stage, outcomes, lasting, recovering = self._stage, self._stage.calls.outcomes, {}, None
        for number, fault in enumerate(faults, 1):
            enough = outcomes["DONE"] + fault.after_writes
            if fault.kind in WRONG_CLOCKS and recovering and not await recovering:
                break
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
            self._inflicted.append(fault._asdict() | {"began": stage.calls.tick()})
            lasting[fault.server] = injury = stage.in_background(self._injuries.inflict(fault))
            if fault.kind in WRONG_CLOCKS:
                self._recovery.end_the_calm()
                recovering = stage.in_background(self._recovers_from(f"fault {number}, {fault.kind}", injury))
            await asyncio.sleep(0)
            latch.unlink(missing_ok=True)
        await asyncio.gather(*lasting.values())
        await asyncio.gather(
            recovering, self._recovers_from("the last fault"), self._until_enough_has_happened()
        )

    async def _recovers_from(self, what, *injuries):
        await asyncio.gather(*injuries)
        with suppress(Stalled):
            await self._recovery.after(what)
            return True
        return False

    async def _until_enough_has_happened(self):
        stage = self._stage

        def is_enough():
            streams = [{"resumes": each.resumes} for each in stage.subscribers.values()]
            so_far = {"calls": stage.calls.all, "log": stage.subscribers["roaming"].received}
            so_far |= {"prompts": stage.prompts(), "streams": streams}
            return not any(shortfalls(so_far | self._own_records()))

        # If it never does, the checker says what was lacking.
        with suppress(Stalled):
            await until(is_enough, "enough to happen", every=0.1 + len(self._inflicted) / 200)

    def _own_records(self):
        outside = self._outside
        return {
            "faults": self._inflicted,
            "real_time": [self._began, time.time()],
            "calms": self._recovery.calms,
            "items": outside.items,
            "polls": list(outside.polls),
            "webhooks": outside.webhooks,
            "deliveries": list(outside.deliveries),
        }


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
