"""A plugin with one step action, which notes each run, and waits or fails when the test says so."""

import asyncio
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass

from support.agents import in_time
from wipline.plugins import Failed, SendBack, StepAction, hookimpl


@dataclass
class NoteSettings:
    name: str


def note(name):
    return {"kind": "PLUGIN", "plugin": "note", "settings": {"name": name}}


class Notes(StepAction[NoteSettings]):
    kind = "note"
    settings_type = NoteSettings

    def __init__(self):
        self.names = []
        self.contexts = []
        self.failures = Counter()
        """By name, how many more runs will fail."""
        self.send_backs = Counter()
        """By name, how many more runs will send their task back."""
        self._latches = {}
        self._begun = asyncio.Event()

    @hookimpl
    def wipline_actions(self):
        return [self]

    async def run(self, settings, context):
        self.names.append(settings.name)
        self.contexts.append(context)
        self._begun.set()
        if latch := self._latches.get(settings.name):
            await latch.wait()
        if self.failures[settings.name] > 0:
            self.failures[settings.name] -= 1
            raise Failed(f"{settings.name} did not work.")
        if self.send_backs[settings.name] > 0:
            self.send_backs[settings.name] -= 1
            raise SendBack(f"Mend {settings.name}.")

    @contextmanager
    def holding(self, name):
        self._latches[name] = latch = asyncio.Event()
        try:
            yield
        finally:
            latch.set()

    async def up_to(self, name, times=1):
        """A task's actions run in order, so none that came before this one is still to begin."""
        while self.names.count(name) < times:
            self._begun.clear()
            await in_time(self._begun.wait())
        return self.names
