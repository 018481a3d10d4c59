"""Saves and pauses agent profiles, and finds the tasks that wait for one."""

import sqlalchemy as sa

from wipline.domain.core.events import Alert, AlertKind, EventKind
from wipline.domain.core.ids import DAY, wall_clock
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model import budgets
from wipline.domain.model.alerts import alert_for_budget, new_alert
from wipline.domain.model.profiles import AgentProfile, Pause, ProfileChange
from wipline.domain.model.tasks import Task, tasks
from wipline.domain.operations import cards, jobs

PAUSES_BEFORE_FAILING = 6


def pause(tx: Transaction, profile: AgentProfile, reason: str, rest: Pause) -> bool:
    """Pauses a profile after an error that its other sessions would meet too.

    Answers whether the turn should be tried again afterwards.
    """
    # Each turn in progress meets the same limit, and not every one is told when it ends.
    before = max((profile.pauses_in_a_row or 0) - bool(profile.paused_because), 0)
    if (until := wall_clock() + rest.length(before)) > (profile.resumes_at or 0):
        is_lasting = rest.stops_growing(before) and not profile.paused_because
        paused = replace(profile, paused_because=reason, resumes_at=until, pauses_in_a_row=before + 1)
        publish(tx, paused, alert=new_alert(AlertKind.FAILURE, reason) if is_lasting else None)
        jobs.resume_profile(tx, profile.id, until)
    return not (rest.may_be_the_prompt and before >= PAUSES_BEFORE_FAILING)


def charge(tx: Transaction, profile: AgentProfile, tokens: int, cost: float) -> None:
    """Adds to what the profile has used today, and pauses it if that spends its budget for the day."""
    tally = budgets.tally_of_the_day(profile, wall_clock())
    tally = replace(tally, tokens=tally.tokens + tokens, cost=round(tally.cost + cost, 8))
    charged = tx.put(replace(profile, daily_tally=tally))
    if (paused := paused_if_day_is_spent(tx, charged)) != charged:
        publish(tx, paused)


def paused_if_day_is_spent(tx: Transaction, profile: AgentProfile) -> AgentProfile:
    """Returns the profile paused until the next day, if it has spent today's budget and would not be."""
    now = wall_clock()
    tomorrow = (budgets.tally_of_the_day(profile, now).day + 1) * DAY
    is_paused_as_long = profile.paused_because and (profile.resumes_at or tomorrow) >= tomorrow
    if is_paused_as_long or not budgets.is_day_spent(profile, now):
        return profile
    jobs.resume_profile(tx, profile.id, tomorrow)
    return replace(profile, paused_because=budgets.DAY_IS_SPENT, resumes_at=tomorrow)


def pause_until_resumed(tx: Transaction, profile: AgentProfile, reason: str) -> None:
    jobs.cancel_resume(tx, profile.id)
    publish(tx, replace(profile, paused_because=reason, resumes_at=None))


def record_success(tx: Transaction, profile_id: str | None) -> None:
    """Records that a turn ended well, so that the profile's next pause is a short one again."""
    profile = tx.find(AgentProfile, profile_id or "")
    if profile and profile.pauses_in_a_row and not profile.paused_because:
        tx.put(replace(profile, pauses_in_a_row=None))


def publish(
    tx: Transaction, profile: AgentProfile, *, deleted: bool = False, alert: Alert | None = None
) -> AgentProfile:
    """Writes a profile and its event, and has the tasks that wait for it advanced."""
    for waiter in waiters_for(tx, profile.id):
        cards.mark_for_advance(tx, waiter.id)
    alert = alert or alert_for_budget(tx.find(AgentProfile, profile.id), profile)
    tx.delete(profile) if deleted else tx.put(profile)
    tx.record(
        ProfileChange(kind=EventKind.PROFILE_CHANGED, agent_profile=profile, deleted=deleted, alert=alert)
    )
    return profile


_WAITERS = (
    tasks.select()
    .where(tasks.c.waits_for_profile_id == sa.bindparam("profile"))
    .order_by(tasks.c.waits_since)
)
_FIRST_WAITER = _WAITERS.limit(1)


def waiters_for(tx: Transaction, profile_id: str) -> list[Task]:
    return tx.select(Task, _WAITERS, profile=profile_id)


def first_waiter_for(tx: Transaction, profile_id: str) -> Task | None:
    """Returns the task that has waited longest for the profile, if the profile can take a turn."""
    profile = tx.find(AgentProfile, profile_id)
    first = tx.select(Task, _FIRST_WAITER, profile=profile_id) if profile and profile.can_take_a_turn else []
    return first[0] if first else None
