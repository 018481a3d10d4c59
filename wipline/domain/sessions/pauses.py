"""Pauses a profile after an error that its other sessions would meet too."""

import msgspec
from msgspec.structs import replace

from wipline.domain.ids import Micros, wall_clock
from wipline.domain.jobs import scheduling
from wipline.domain.sessions.model import AgentProfile
from wipline.domain.sessions.profiles import publish
from wipline.domain.transaction import Transaction

PAUSE_GROWTH = 3
PAUSES_BEFORE_FAILING = 6


class Pause(msgspec.Struct, frozen=True, kw_only=True):
    """How long a profile should rest. It grows from `first` to `longest` while the error repeats."""

    first: Micros
    longest: Micros
    named: Micros = 0
    """The time that the agent gave, which is never cut short."""
    may_be_the_prompt: bool = False
    """True for an error that one prompt could also cause each time, such as a server's."""

    def length(self, pauses_before: int) -> Micros:
        grown: int = min(self.first * PAUSE_GROWTH ** min(pauses_before, 30), self.longest)
        return max(self.named, grown) if pauses_before or not self.named else self.named


def pause(tx: Transaction, profile: AgentProfile, reason: str, rest: Pause) -> bool:
    """Answers whether the turn should be tried again afterwards."""
    # Each turn in progress meets the same limit, and not every one is told when it ends.
    before = max((profile.pauses_in_a_row or 0) - bool(profile.paused_because), 0)
    if (until := wall_clock() + rest.length(before)) > (profile.resumes_at or 0):
        publish(tx, replace(profile, paused_because=reason, resumes_at=until, pauses_in_a_row=before + 1))
        scheduling.resume_profile(tx, profile.id, until)
    return not (rest.may_be_the_prompt and before >= PAUSES_BEFORE_FAILING)


def note_success(tx: Transaction, profile_id: str | None) -> None:
    profile = tx.find(AgentProfile, profile_id or "")
    if profile and profile.pauses_in_a_row and not profile.paused_because:
        tx.put(replace(profile, pauses_in_a_row=None))
