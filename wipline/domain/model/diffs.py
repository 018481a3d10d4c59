"""A task's diff, as a runner reports it."""

import msgspec


class Diff(msgspec.Struct, frozen=True):
    text: str
    version: str
