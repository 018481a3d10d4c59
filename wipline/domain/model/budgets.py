"""Budgets: what a task has used, and when that reaches a limit of its profile. No I/O."""

from enum import StrEnum

import msgspec

from wipline.domain.core import limits
from wipline.domain.core.ids import DAY, Micros
from wipline.domain.core.refusals import invalid
from wipline.domain.core.rows import Row, table_of
from wipline.domain.model.profiles import AgentProfile, DailyTally
from wipline.domain.model.sessions import Usage

TOKEN_BUDGETS = ("max_tokens_per_task", "max_tokens_per_day")
COST_BUDGETS = ("max_cost_per_task", "max_cost_per_day")
BUDGETS = ("max_turns", *TOKEN_BUDGETS, *COST_BUDGETS)

PRESETS_WITHOUT_COST = ("codex", "gemini")

# These are stored as a profile's `paused_because`, and such a pause is known by them.
DAY_IS_SPENT = "Its budget for the day is spent. Raise it, or resume the profile to count the day afresh."
NO_COST = "Its agent reported no cost, so its cost budget cannot apply. Give it a budget of tokens instead."
NO_TOKENS = "Its agent reported no tokens, so its token budget cannot apply. Remove it, and limit its turns."
BUDGET_PAUSES = (DAY_IS_SPENT, NO_COST, NO_TOKENS)


class Tally(msgspec.Struct, frozen=True, omit_defaults=True):
    """What has been used of a budget. A person's act takes back `turns` and `ran_too_long`."""

    turns: int = 0
    tokens: int = 0
    cost: float = 0
    ran_too_long: bool = False
    """True once a turn has been stopped for the time that it took."""


class SharedBudget(Row, frozen=True, kw_only=True):
    """The tally of a task and of all that its agents have made. It lasts until the last of them is deleted.

    A task whose agents have made none holds its own tally, so that most turns read and write no other row.
    """

    workspace_id: str
    tally: Tally


class BudgetKind(StrEnum):
    TURNS = "TURNS"
    TIME = "TIME"
    TOKENS = "TOKENS"
    COST = "COST"


class SpentBudget(msgspec.Struct, frozen=True):
    """The limit that keeps a task from its next turn, and the profile that sets it."""

    kind: BudgetKind
    profile_id: str

    @property
    def is_refillable(self) -> bool:
        """Whether a person's act ends it. Otherwise the profile's limit has to be raised."""
        return self.kind in (BudgetKind.TURNS, BudgetKind.TIME)


def spent_budget(tally: Tally, profile: AgentProfile) -> SpentBudget | None:
    """Returns the limit that leaves no room for another turn. Those that no act refills come first."""
    kind = spent_usage(tally, profile)
    if kind is None and tally.ran_too_long:
        kind = BudgetKind.TIME
    if kind is None and tally.turns >= profile.max_turns:
        kind = BudgetKind.TURNS
    return SpentBudget(kind, profile.id) if kind else None


def spent_usage(tally: Tally, profile: AgentProfile) -> BudgetKind | None:
    """Returns the limit on a task's tokens or cost that has been reached."""
    if _has_reached(tally.tokens, profile.max_tokens_per_task):
        return BudgetKind.TOKENS
    return BudgetKind.COST if _has_reached(tally.cost, profile.max_cost_per_task) else None


def tally_of_the_day(profile: AgentProfile, now: Micros) -> DailyTally:
    tally, today = profile.daily_tally, now // DAY
    # A later day stands too: it was begun by a server whose clock is ahead.
    return tally if tally and tally.day >= today else DailyTally(today)


def is_day_spent(profile: AgentProfile, now: Micros) -> bool:
    tally = tally_of_the_day(profile, now)
    return _has_reached(tally.tokens, profile.max_tokens_per_day) or _has_reached(
        tally.cost, profile.max_cost_per_day
    )


def limits_tokens(profile: AgentProfile) -> bool:
    return any(getattr(profile, field) for field in TOKEN_BUDGETS)


def limits_cost(profile: AgentProfile) -> bool:
    return any(getattr(profile, field) for field in COST_BUDGETS)


def tokens_in(usage: Usage) -> int:
    return (usage.input_tokens or 0) + (usage.output_tokens or 0)


def missing_report(profile: AgentProfile, usage: Usage, conversation_cost: float | None) -> str | None:
    """Says which budget cannot apply, because a turn that ended well reported nothing to count."""
    if limits_cost(profile) and usage.cost is None and not conversation_cost:
        return NO_COST
    has_no_tokens = usage.input_tokens is None and usage.output_tokens is None
    return NO_TOKENS if limits_tokens(profile) and has_no_tokens else None


def check_budgets(profile: AgentProfile) -> None:
    limits.check_range(profile.max_turns, 1, limits.POSITION, "max_turns")
    for field in (*TOKEN_BUDGETS, *COST_BUDGETS):
        if (limit := getattr(profile, field)) is None:
            continue
        if not 0 < limit < 2**31:
            raise invalid("Give a budget above 0 and below 2,147,483,648, or leave it empty.", field)
        if field in COST_BUDGETS and profile.preset in PRESETS_WITHOUT_COST:
            message = f"{profile.preset} reports no cost, so this could not apply. Set a budget of tokens."
            raise invalid(message, field)


def _has_reached(used: float, limit: float | None) -> bool:
    return limit is not None and used >= limit


shared_budgets = table_of(SharedBudget, "shared_budgets", "budget")
