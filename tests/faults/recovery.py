"""Waits for the work that goes by the clock. If that never comes, the checker says what stopped."""

from faults.checker.deliveries import last_wanted
from faults.checker.replay import number_of, source_of
from faults.waiting import until


class Recovery:
    def __init__(self, stage, outside):
        self.calms = []
        """The stretches in which every clock was right, and all that goes by one had to be seen at work."""
        self._stage = stage
        self._outside = outside
        self._events = stage.subscribers["roaming"].received
        self._events_seen = self._last_scheduled = 0
        self._titles = set()
        self._timers = {}
        """The tasks that a timer has yet to archive, oldest first, each with the event that made it."""

    def end_the_calm(self):
        if self.calms:
            self.calms[-1]["until"] = self._stage.calls.tick()

    async def after(self, what):
        """Begins a calm. Creates before and after the wait tell the checker which events fell within it."""
        outside = self._outside
        self.calms.append({"after": what, "from": (began := self._stage.calls.tick()), "until": None})
        title = await self._stage.load.create_for_certain(self._stage.servers)
        await self._until(lambda: title in self._titles, f"{title} to be heard of")
        mark = self._events_seen
        wanted = last_wanted(self._events)
        await self._until(
            lambda: (
                max(outside.polls[-1:], default=0) > began
                and self._last_scheduled > mark
                and next(iter(self._timers.values()), mark + 1) > mark
                and outside.accepted_up_to >= wanted
            ),
            f"polls, the schedule, timers and the listener to go on after {what}",
        )
        await self._stage.load.create_for_certain(self._stage.servers)

    async def until_every_item_is_taken(self):
        await self._until(lambda: self._titles.issuperset(self._outside.items), "a task for every item")

    async def until_every_timer_has_fired(self, last_event):
        await self._until(lambda: self._events_seen >= last_event and not self._timers, "the last timers")

    async def _until(self, condition, what):
        await until(lambda: self._look() or condition(), what)

    def _look(self):
        for event in self._events[self._events_seen :]:
            task = event.get("task")
            if event["kind"] == "TASK_CREATED":
                self._titles.add(task["title"])
                if source_of(task):
                    self._timers[task["id"]] = number_of(event)
                if source_of(task) == "schedule":
                    self._last_scheduled = number_of(event)
            elif event["kind"] == "TASK_ARCHIVED":
                self._timers.pop(task["id"], None)
        self._events_seen = len(self._events)
