"""Stops a running turn that has spent a budget. What it left undone is taken up once there is room again."""

from wipline.domain.commands.reports import SessionReport
from wipline.domain.core.ids import wall_clock
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.budgets import is_day_spent, spent_usage
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.sessions import Stop, Usage
from wipline.domain.model.tasks import Task
from wipline.domain.operations import budgets, cards, turns


class RecordUsage(SessionReport[None], frozen=True):
    """Counts what a running turn has used so far, and stops it at a limit on tokens or cost."""

    turn_id: str
    usage: Usage
    spent: float = 0
    """What the agent says that its whole conversation has cost."""

    def run(self, tx: Transaction) -> None:
        if (turn := self.turn(tx, self.turn_id)) is None:
            return
        budgets.charge(tx, turn, self.usage)
        if self.spent:
            # The turn may never report its end, and a resumed conversation is charged from this total on.
            tx.put(replace(self.session(tx), spent=self.spent))
        profile = tx.find(AgentProfile, turn.agent_profile_id or "")
        tally = budgets.tally_of(tx, tx.get(Task, turn.task_id))
        if profile and not turn.stop and (spent_usage(tally, profile) or is_day_spent(profile, wall_clock())):
            turns.interrupt(tx, turn.task_id, Stop.BUDGET_SPENT)


class StopLongTurn(SessionReport[None], frozen=True):
    """Stops a turn that has worked too long with no person, and has its task wait for one."""

    turn_id: str

    def run(self, tx: Transaction) -> None:
        if (turn := self.turn(tx, self.turn_id)) and not turn.stop:
            task = tx.get(Task, turn.task_id)
            tally = replace(budgets.tally_of(tx, task), ran_too_long=True)
            cards.save(tx, budgets.with_tally(tx, task, tally))
            turns.interrupt(tx, task.id, Stop.BUDGET_SPENT)
