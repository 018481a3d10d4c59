"""Checks that no task holds a slot while nothing will happen to it and nobody is told.

It goes by the rows that a runner would act on and by the steps' settings, and uses none of the engine's code.
"""

from wipline.domain.core.workspaces import Workspace
from wipline.domain.model.jobs import Job
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.sessions import Turn

CARRY_ON = ("AUTO_START_AGENT", "MOVE_TO_NEXT", "MOVE_TO_PREVIOUS", "MOVE_TO_STEP")


def has_loose_ends(task):
    has_a_prompt = task.backlog or task.launch_state in ("READY", "STARTING", "FAILED")
    is_under_way = task.turn_complete_due or task.pending_move or task.action_job_ids
    return bool(task.work or task.awaits_signal or has_a_prompt or is_under_way)


class SlotChecker:
    def __init__(self, tasks, steps, stored):
        self.tasks, self.steps = tasks, steps
        self.profiles = stored(AgentProfile)
        self.is_paused = any(each.restore_stamp for each in stored(Workspace).values())
        self.due_jobs = [job for job in stored(Job).values() if job.due_at is not None]
        self.in_a_turn = {
            turn.task_id for turn in stored(Turn).values() if turn.state in ("DUE", "STARTING", "RUNNING")
        }

    def check(self):
        assert not (self.is_paused and self.in_a_turn), "a paused workspace has a turn"
        for task in self.tasks.values():
            assert self.is_paused or task.profile_wait != "WORKSPACE_PAUSED", f"it was not resumed: {task}"
            is_stuck = self._holds_a_slot(task) and not (self._goes_on(task) or self._is_left_to_people(task))
            assert not is_stuck or self._is_listed(task), (
                f"a slot is held for nothing, and nobody is told: {task}"
            )
            assert is_stuck or task.attention != "STALLED", f"a false alarm: {task}"

    def _holds_a_slot(self, task):
        return task.wip_admitted and self.steps[task.step_id].wip_limit > 0

    def _goes_on(self, task):
        """Whether something is due for it, or it waits for what other tasks will give it."""
        jobs = [job for job in self.due_jobs if job.subject_id == task.id]
        if task.id in self.in_a_turn or any(job.kind == "ACTION" for job in jobs) or task.blocked_by_ids:
            return True
        if profile := self.profiles.get(task.waits_for_profile_id):
            return not profile.paused_because and profile.turns_in_progress > 0
        if has_loose_ends(task) or task.needs_approval:
            return False
        has_a_timer = any(job.kind == "ARCHIVE" and job.stay == task.admitted_at for job in jobs)
        is_wanted = task.queued_for_step_id or any(
            step.wip_limit and step.pull_from_step_id == task.step_id for step in self.steps.values()
        )
        return (has_a_timer and self.steps[task.step_id].archive_after_seconds) or (
            is_wanted and not task.held
        )

    def _is_left_to_people(self, task):
        """Whether it only rests where the workflow never meant to do anything with it."""
        actions = () if task.queued_for_step_id else self.steps[task.step_id].on_enter
        return not (has_loose_ends(task) or any(action.kind in CARRY_ON for action in actions))

    def _is_listed(self, task):
        """Whether Needs you has the task, or the paused profile or workspace that it waits for."""
        profile = self.profiles.get(task.waits_for_profile_id)
        return (
            task.attention or (profile and profile.paused_because) or task.profile_wait == "WORKSPACE_PAUSED"
        )
