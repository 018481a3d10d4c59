"""What a task's latest check found, and what it printed."""

from enum import StrEnum

import msgspec

from wipline.domain.core.rows import Row, table_of

OUTPUT_KEPT = 100_000
"""How many characters are kept from the end of a check's output."""


class CheckState(StrEnum):
    RUNNING = "RUNNING"
    PASSED = "PASSED"
    FAILED = "FAILED"
    STALE = "STALE"
    """It is never stored, and follows from the task's version."""


class Check(msgspec.Struct, frozen=True):
    state: CheckState
    version: str
    """The version of the task's files that it is for."""


class CheckOutput(Row, frozen=True, kw_only=True):
    """The end of what a task's latest check has printed, under the task's id."""

    is_bulky = True

    workspace_id: str
    text: str


check_outputs = table_of(CheckOutput, "check_outputs", "output")
