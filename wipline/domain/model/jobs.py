"""Jobs, and how often and how soon failed work is tried again."""

import json
import zlib
from enum import StrEnum
from typing import Any

from wipline.domain.core.ids import Micros, wall_clock
from wipline.domain.core.rows import Row, partial_index, table_of


class JobKind(StrEnum):
    ACTION = "ACTION"
    CLEAN_UP = "CLEAN_UP"
    REFRESH_DIFF = "REFRESH_DIFF"
    ARCHIVE = "ARCHIVE"
    RESUME_PROFILE = "RESUME_PROFILE"
    EXPIRE_EDITS = "EXPIRE_EDITS"


HARMLESS_TIMERS = (JobKind.RESUME_PROFILE, JobKind.EXPIRE_EDITS)
"""The only jobs that run in a paused workspace. Each ends a wait, and touches no card's place or folder."""


class Job(Row, frozen=True, kw_only=True):
    """Work that is written in one transaction and done after it: an action, a clean-up, a diff or a timer."""

    workspace_id: str
    kind: JobKind
    subject_id: str
    due_at: Micros | None = None
    """When it may run. None for an action that waits for its turn, or has failed."""
    host_id: str | None = None
    """The only host that can run it."""
    attempts: int = 0
    stay: Micros | None = None
    plugin: str | None = None
    settings: dict[str, Any] | None = None

    @property
    def action_key(self) -> str:
        """A short name that is the same for every run of one plugin's action with the same settings."""
        return f"{self.plugin} {zlib.crc32(json.dumps(self.settings, sort_keys=True).encode()):x}"


jobs = table_of(Job, "jobs", "job", partial_index("jobs_due", "due_at", where="due_at IS NOT NULL"))


TRIES = 3
"""How often an agent's start or a plugin's action is tried before a person is needed."""


def next_try_at(attempts: int, back_off: Micros) -> Micros:
    """Returns the time of the next try. The wait is four times as long after each failure."""
    return wall_clock() + (back_off << 2 * (attempts - 1))
