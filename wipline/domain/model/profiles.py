"""Agent profiles: how to start an agent, what it may do unasked, and when it must pause."""

from enum import StrEnum

import msgspec
import sqlalchemy as sa

from wipline.domain.core.events import Change
from wipline.domain.core.ids import Micros
from wipline.domain.core.rows import Row, table_of


class ToolKind(StrEnum):
    READ = "READ"
    SEARCH = "SEARCH"
    EDIT = "EDIT"
    DELETE = "DELETE"
    MOVE = "MOVE"
    EXECUTE = "EXECUTE"
    FETCH = "FETCH"
    THINK = "THINK"
    SWITCH_MODE = "SWITCH_MODE"
    OTHER = "OTHER"


class OtherTools(StrEnum):
    """What happens to a request that the profile does not allow unasked."""

    ASK = "ASK"
    DENY = "DENY"


class SandboxMode(StrEnum):
    AUTO = "AUTO"
    ON = "ON"
    OFF = "OFF"


class BoardAccess(StrEnum):
    """Which tasks an agent can change."""

    OWN = "OWN"
    WORKSPACE = "WORKSPACE"


class DailyTally(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a profile's agents have used on one day, counted in UTC from 1970."""

    day: int
    tokens: int = 0
    cost: float = 0


MAX_TURNS = 50
"""A profile's budget of turns, unless it sets another."""

PRESET_NAMES = ("claude-code", "codex", "gemini", "opencode")
"""The agents that a profile can name in place of a command."""


class AgentProfile(Row, frozen=True, kw_only=True):
    workspace_id: str
    name: str
    environment: tuple[str, ...]
    """The names of the server's variables that the agent inherits."""
    allowed_tools: tuple[ToolKind, ...]
    other_tools: OtherTools = OtherTools.ASK
    command: tuple[str, ...] | None = None
    preset: str | None = None
    model: str | None = None
    effort: str | None = None
    executor_profile_id: str | None = None
    sandbox: SandboxMode = SandboxMode.AUTO
    sandbox_read_paths: tuple[str, ...] = ()
    sandbox_write_paths: tuple[str, ...] = ()
    sandbox_hosts: tuple[str, ...] = ()
    """The addresses that its sandbox can reach whether or not they are public, each as host:port."""
    sandbox_internet: bool = True
    board_access: BoardAccess = BoardAccess.OWN
    max_turns: int = MAX_TURNS
    max_tokens_per_task: int | None = None
    max_cost_per_task: float | None = None
    max_tokens_per_day: int | None = None
    max_cost_per_day: float | None = None
    daily_tally: DailyTally | None = None
    max_concurrent_sessions: int = 0
    turns_in_progress: int = 0
    paused_because: str | None = None
    resumes_at: Micros | None = None
    pauses_in_a_row: int | None = None
    """How often it has been paused since one of its turns last ended well."""

    @property
    def can_take_a_turn(self) -> bool:
        is_full = 0 < self.max_concurrent_sessions <= self.turns_in_progress
        return not (is_full or self.paused_because)


class ProfileChange(Change, frozen=True, kw_only=True):
    agent_profile: AgentProfile


profiles = table_of(
    AgentProfile, "agent_profiles", "agent profile", sa.Index("profiles_by_workspace", "workspace_id")
)


PAUSE_GROWTH = 3


class Pause(msgspec.Struct, frozen=True, kw_only=True):
    """How long a profile should rest. It grows from `first` to `longest` while the error repeats."""

    first: Micros
    longest: Micros
    named: Micros = 0
    """The time that the agent gave, which is never cut short."""
    may_be_the_prompt: bool = False
    """True for an error that one prompt could also cause each time, such as a server's."""

    def length(self, pauses_before: int) -> Micros:
        return max(self.named, self._grown(pauses_before)) if pauses_before or not self.named else self.named

    def stops_growing(self, pauses_before: int) -> bool:
        """Whether this is the first of the longest pauses, from which on the error is taken to last."""
        is_first = pauses_before == 0 or self._grown(pauses_before - 1) < self.longest
        return is_first and self._grown(pauses_before) == self.longest

    def _grown(self, pauses_before: int) -> Micros:
        grown: int = self.first * PAUSE_GROWTH ** min(pauses_before, 30)
        return min(grown, self.longest)
