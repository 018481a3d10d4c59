"""Checks sessions, turns and message queues against their events, with none of the engine's code."""

from collections import Counter

from wipline.domain.model.budgets import SharedBudget
from wipline.domain.model.jobs import Job
from wipline.domain.model.leases import Lease
from wipline.domain.model.messages import AutoRun, Queue, QueueChange
from wipline.domain.model.profiles import AgentProfile, ProfileChange
from wipline.domain.model.sessions import Session, SessionChange, Turn
from wipline.domain.model.task_state import wait_reason_of
from wipline.domain.model.tasks import TaskChange

OUT_OF_QUOTA = "Out of quota."
OPEN = ("DUE", "STARTING", "RUNNING")


class SessionChecker:
    def __init__(self, tasks, steps):
        self.tasks, self.steps = tasks, steps
        self.sessions, self.queues, self.profiles = {}, {}, {}
        self.accepted, self.removed = {}, set()
        self._auto_run_at_the_take = {}

    def apply(self, change):
        if isinstance(change, ProfileChange):
            self.profiles[change.agent_profile.id] = change.agent_profile
        elif isinstance(change, QueueChange):
            queue = self.queues[change.message_queue.session_id] = change.message_queue
            self.accepted |= {entry.id: self.sessions[queue.session_id].task_id for entry in queue.entries}
        elif isinstance(change, SessionChange):
            self._apply_to_session(change.session)
        elif isinstance(change, TaskChange) and change.kind == "TASK_DELETED":
            self.sessions = {
                key: each for key, each in self.sessions.items() if each.task_id != change.task.id
            }

    def _apply_to_session(self, session):
        before, self.sessions[session.id] = self.sessions.get(session.id), session
        task = self.tasks[session.task_id]
        is_a_new_turn = session.turn_id and not (before and before.turn_id == session.turn_id)
        if is_a_new_turn or before is None or (before.state, session.state) == ("STARTING", "RUNNING"):
            assert not (
                task.queued_for_step_id or task.needs_approval or task.blocked_by_ids or task.archived_at
            ), "a waiting task started"
        if is_a_new_turn:
            assert not (before and before.turn_id), "a turn passed one in progress"
            self._auto_run_at_the_take[session.turn_id] = self._auto_run(session.id)
            profile = self.profiles[session.agent_profile_id]
            working = sum(
                bool(each.turn_id) and each.agent_profile_id == profile.id for each in self.sessions.values()
            )
            assert not (profile.paused_because or task.spent_budget)
            for ceiling in task.ceilings or ():
                allowed = self.profiles[ceiling.profile_id].allowed_tools
                assert set(profile.allowed_tools) <= set(allowed), "a turn has more rights than its maker"
            assert profile.max_concurrent_sessions == 0 or working <= profile.max_concurrent_sessions

    def _auto_run(self, session_id):
        return session_id not in self.queues or self.queues[session_id].auto_run

    def check(self, stored):
        self.stored_sessions, turns, queues, jobs = stored(Session), stored(Turn), stored(Queue), stored(Job)
        self.due_job_ids = [job.id for job in jobs.values() if job.due_at is not None]
        assert {key: (each.state, each.turn_id) for key, each in self.stored_sessions.items()} == {
            key: (each.state, each.turn_id) for key, each in self.sessions.items()
        }
        assert stored(Lease).keys() == {key for key, each in self.stored_sessions.items() if each.token_id}
        paused = {key for key, row in stored(AutoRun).items() if not row.auto_run}
        assert paused == {key for key in self.sessions if not self._auto_run(key)}
        assert all(queue.entries == self.queues[key].entries for key, queue in queues.items())
        self._check_messages(turns.values(), queues.values())

        open_turns = {turn.task_id: turn for turn in turns.values() if turn.state in OPEN}
        assert {turn.id for turn in open_turns.values()} == {
            each.turn_id for each in self.sessions.values()
        } - {None}
        profiles = stored(AgentProfile)
        for profile in profiles.values():
            assert profile.turns_in_progress == sum(
                each.agent_profile_id == profile.id for each in open_turns.values()
            )
        shared = stored(SharedBudget)
        assert shared.keys() == {task.shared_budget_id for task in self.tasks.values()} - {None}
        for task in self.tasks.values():
            self._check_budget(task, shared, profiles)
            self._check_task(task, open_turns.get(task.id), queues.get(task.session_id), profiles, jobs)

    def _check_messages(self, turns, queues):
        """Each accepted message is in exactly one place."""
        places = Counter(self.removed)
        places.update(message.id for queue in queues for message in (*queue.entries, *queue.claimed))
        for turn in turns:
            was_put_back = turn.state == "INTERRUPTED" and turn.error == OUT_OF_QUOTA
            places.update(message.id for message in turn.messages if not was_put_back)
            if turn.messages and not turn.sent_now:
                assert self._auto_run_at_the_take[turn.id], "a message was taken with Auto-run off"
        assert {
            places[message_id] for message_id, task_id in self.accepted.items() if task_id in self.tasks
        } <= {1}

    def _check_budget(self, task, shared, profiles):
        """A budget stops a task only while it is spent and the task has a prompt to send."""
        assert task.shared_budget_id or not task.maker_id
        if task.spent_budget and not task.archived_at:
            tally = shared[task.shared_budget_id].tally if task.shared_budget_id else task.tally
            profile = profiles[task.spent_budget.profile_id]
            has_tokens = tally.tokens < (profile.max_tokens_per_task or 2**62)
            assert tally.turns >= profile.max_turns or tally.ran_too_long or not has_tokens
            assert (task.launch_id or task.backlog) and task.attention

    def _check_task(self, task, turn, queue, profiles, jobs):
        assert (task.work in ("DUE", "RUNNING", "ASKING")) == (turn is not None)
        assert bool(task.backlog) == bool(queue and (queue.entries or queue.claimed))
        assert all(job_id in jobs for job_id in task.action_job_ids or ())
        if task.profile_wait == "WORKSPACE_PAUSED":
            assert not turn and (task.action_job_ids or task.backlog or task.launch_state), (
                "it waits for nothing"
            )
            return
        if task.profile_wait:
            assert not (turn or profiles[task.waits_for_profile_id].can_take_a_turn)
        if turn or task.archived_at:
            assert task.launch_state != "STARTING" or turn.launch_id == task.launch_id
            return
        if task.turn_complete_due and (task.blocked_by_ids or task.queued_for_step_id):
            return
        if task.action_job_ids and not task.action_failed:
            assert jobs[task.action_job_ids[0]].due_at is not None, "an action was never started"
            return
        if task.pending_move:
            assert task.pending_move.needs_approval or task.loop_guarded or task.action_failed, (
                "a move was not made"
            )
        if task.admitted_at and not (
            task.needs_approval
            or task.blocked_by_ids
            or task.loop_guarded
            or task.spent_budget
            or task.profile_wait
            or task.action_failed
        ):
            assert task.launch_state not in ("READY", "STARTING"), "a launch was not taken"
            if task.backlog == "FLOWING":
                assert self.sessions[task.session_id].state == "FAILED", "a message was not taken"
                assert wait_reason_of(task), "messages wait with no reason shown"
            assert task.backlog or not task.turn_complete_due, "turn-complete actions did not run"
