"""Random commands, each followed by every check that `support.checker` knows."""

import asyncio
import os

import pytest
import uvloop
from hypothesis import HealthCheck, settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from support.checker import Checker, is_barred, rank
from support.references import dangling
from support.session_checker import OUT_OF_QUOTA
from wipline.domain.commands.action_reports import SendTaskBack
from wipline.domain.commands.dependencies import AddDependency, RemoveDependency
from wipline.domain.commands.intake import TakeItems
from wipline.domain.commands.jobs import ClaimJob, FinishJob
from wipline.domain.commands.messages import (
    ClearQueue,
    EnqueueMessage,
    MergeMessage,
    RemoveMessage,
    ReorderQueue,
)
from wipline.domain.commands.moves import MoveTask, MoveTasks
from wipline.domain.commands.polls import BeginPoll, EndPoll
from wipline.domain.commands.profiles import CreateProfile, ResumeProfile, UpdateProfile
from wipline.domain.commands.questions import AnswerQuestion, AskQuestion
from wipline.domain.commands.restores import PauseRestored, ResumeWorkspace
from wipline.domain.commands.session_controls import CancelSession, SendNow, SetAutoRun
from wipline.domain.commands.steps import CreateStep, DeleteStep, UpdateStep
from wipline.domain.commands.task_controls import ApproveTask, SignalTask, StartTask
from wipline.domain.commands.task_trees import (
    ArchiveTask,
    ArchiveTasks,
    DeleteTask,
    UnarchiveTask,
    UndoArchive,
)
from wipline.domain.commands.tasks import CreateTask, CreateTasks, MarkResultRead, UpdateTask
from wipline.domain.commands.turn_budgets import RecordUsage, StopLongTurn
from wipline.domain.commands.turn_ends import EndTurn, FailTurn, Outcome, ReleaseSession
from wipline.domain.commands.turn_starts import ClaimTurn, HandOver, TakeSession
from wipline.domain.commands.watches import CreateWatch
from wipline.domain.commands.workflows import CreateWorkflow
from wipline.domain.commands.workspaces import CreateWorkspace
from wipline.domain.core import transaction
from wipline.domain.core.actors import OWNER, Actor
from wipline.domain.core.catalog import WatcherTraits
from wipline.domain.core.refusals import Refusal
from wipline.domain.core.storage.urls import database_at
from wipline.domain.model.items import Item, ItemRepository
from wipline.domain.model.profiles import BoardAccess, Pause, ToolKind
from wipline.domain.model.sessions import LaunchRequest, Question, QuestionKind, Usage
from wipline.domain.model.step_settings import ActionPlan, StepPlan
from wipline.domain.model.tasks import Priority
from wipline.domain.model.workflows import ActionKind
from wipline.domain.operations import pools
from wipline.domain.writer import Writer
from wipline.migrations import migrate

pytestmark = pytest.mark.slow

AUTO_START = (ActionPlan(ActionKind.AUTO_START_AGENT),)
NEXT, PREVIOUS = ActionPlan(ActionKind.MOVE_TO_NEXT), ActionPlan(ActionKind.MOVE_TO_PREVIOUS)
PLUGIN, RESET = ActionPlan(ActionKind.PLUGIN, plugin="any"), ActionPlan(ActionKind.RESET_AGENT_CONTEXT)
LONG = ActionPlan(ActionKind.PLUGIN, plugin="long")
NEVER = 2**61

picks = st.integers(0, 40)
sometimes = st.sampled_from([False, False, False, True])
limits = st.sampled_from([0, 1, 1, 2, 3])
priorities = st.sampled_from([Priority.NONE, Priority.NONE, Priority.HIGH, Priority.LOW])
entry_actions = st.sampled_from([(), (), (), AUTO_START, AUTO_START, (NEXT,), (LONG, NEXT)])
engine_settings = st.fixed_dictionaries(
    {
        "on_turn_start": st.sampled_from([(), (), (), (NEXT,), (PREVIOUS,), (PLUGIN,)]),
        "on_turn_complete": st.sampled_from(
            [(), (NEXT,), (NEXT,), (PREVIOUS,), (PLUGIN, NEXT), (PLUGIN, LONG, NEXT)]
        ),
        "on_exit": st.sampled_from([(), (), (RESET,), (PLUGIN,)]),
        "requires_approval": sometimes,
        "requires_signal": sometimes,
        "cancel_completes_turn": sometimes,
        "archive_after_seconds": st.sampled_from([None, None, 60]),
    }
)
drafts = st.fixed_dictionaries(
    {
        "step_id": picks,
        "parent_id": st.none() | picks,
        "blocked_by": st.sampled_from([(), (), (), (1,), (2, 7)]),
        "priority": priorities,
        "position": st.sampled_from([0, 0, 0, -1, 1]),
        "launch": sometimes.map(lambda wanted: LaunchRequest() if wanted else None),
        "external_id": st.sampled_from([None, None, None, "a", "b"]),
    }
)
items = st.builds(
    Item,
    external_id=st.sampled_from("abcde"),
    title=st.just("Item"),
    revision=st.sampled_from("12"),
    trusted=st.booleans(),
    closed=sometimes,
    repository=st.none() | st.just(ItemRepository("Project")),
)


class AnyPlugin:
    def kinds(self, family):
        return ("any", "long")

    def check_settings(self, family, kind, settings):
        pass

    def action_is_long(self, kind):
        return kind == "long"

    def watcher(self, kind):
        return WatcherTraits()


def pick(rows, number):
    ids = sorted(rows)
    return ids[number % len(ids)] if ids else "missing"


class RandomBoard(RuleBasedStateMachine):
    def __init__(self, runner, database):
        super().__init__()
        self.wait = runner.run
        self.database = database
        # Each remembers the workspace by itself, as two servers do.
        self.writers = [Writer(database, AnyPlugin(), lambda notice: None) for _ in range(2)]

    def run(self, *commands, actor=OWNER):
        async def as_one_batch():
            runs = (self.writers[0].run(actor, command) for command in commands)
            return await asyncio.gather(*runs, return_exceptions=True)

        outcomes = self.wait(as_one_batch())
        for outcome in outcomes:
            if isinstance(outcome, Exception) and not isinstance(outcome, Refusal):
                raise outcome
        new_events = self.wait(self.database.read(self.seen.catch_up))
        assert not (new_events and all(isinstance(outcome, Refusal) for outcome in outcomes))
        return outcomes[0]

    def task(self, number):
        return pick(self.seen.tasks, number)

    def step(self, number):
        return pick(self.seen.steps, number)

    def creation(self, draft):
        step = self.seen.steps[self.step(draft["step_id"])]
        parent_id = (
            self.task(draft["parent_id"]) if draft["parent_id"] is not None and self.seen.tasks else None
        )
        blocked_by = [self.task(number) for number in draft["blocked_by"] if self.seen.tasks]
        links = {"step_id": step.id, "parent_id": parent_id, "blocked_by": blocked_by}
        return CreateTask(step.workflow_id, "Task", **draft | links)

    @initialize(
        shape=st.lists(
            st.tuples(limits, st.none() | picks, entry_actions, engine_settings), min_size=2, max_size=4
        )
    )
    def set_up(self, shape):
        workspace = CreateWorkspace.named("Random")
        self.seen = Checker(workspace.id)
        self.run(workspace)
        plans = [
            StepPlan(
                str(n),
                wip_limit=limit,
                pull_from=str(feeder % n) if n and feeder is not None else None,
                on_enter=on_enter,
                **more,
            )
            for n, (limit, feeder, on_enter, more) in enumerate(shape)
        ]
        self.workflow = self.run(CreateWorkflow(workspace.id, "Main", plans))
        self.run(CreateWorkflow(workspace.id, "Other", [StepPlan("Done", wip_limit=2, completes_task=True)]))
        self.watch = self.run(CreateWatch(self.workflow.id, "any", {}, launch=LaunchRequest()))
        self.profile_ids = [
            self.run(CreateProfile(workspace.id, "Agent", preset="codex", **settings)).id
            for settings in (
                {"max_concurrent_sessions": 2, "allowed_tools": (ToolKind.OTHER,), "max_turns": 3},
                {"allowed_tools": (ToolKind.OTHER, ToolKind.EXECUTE), "board_access": BoardAccess.WORKSPACE},
            )
        ]
        self.begin()

    def begin(self):
        pass

    @rule()
    def use_the_other_server(self):
        self.writers.reverse()

    @rule(some=st.lists(drafts, min_size=1, max_size=6))
    def create(self, some):
        self.run(*map(self.creation, some))

    @rule(some=st.lists(drafts, min_size=1, max_size=8))
    def bulk_create(self, some):
        self.run(CreateTasks([self.creation(draft) for draft in some]))

    @rule()
    def create_ephemeral(self):
        self.run(CreateTask(self.workflow.id, "Ephemeral", ephemeral=True))

    @rule(moves=st.lists(st.tuples(picks, picks), min_size=1, max_size=4))
    def move(self, moves):
        self.run(*(MoveTask(self.task(task), self.step(step)) for task, step in moves))

    @rule(task=picks, below=picks)
    def place(self, task, below):
        if (card := self.seen.tasks.get(self.task(below))) and card.step_id:
            self.run(MoveTask(self.task(task), card.step_id, card.id))

    @rule(tasks=st.lists(picks, max_size=5), step=picks)
    def bulk_move(self, tasks, step):
        self.run(MoveTasks(self.step(step), [self.task(task) for task in tasks]))

    @rule(task=picks, held=st.booleans(), priority=priorities)
    def update(self, task, held, priority):
        self.run(UpdateTask(self.task(task), held=held, priority=priority))

    @rule(task=picks, command=st.sampled_from([ArchiveTask, ArchiveTask, DeleteTask]), cascade=st.booleans())
    def take_out(self, task, command, cascade):
        self.run(command(self.task(task), cascade))

    def archived(self, number):
        return pick([each.id for each in self.seen.tasks.values() if each.archived_at], number)

    @rule(task=picks)
    def unarchive(self, task):
        self.run(UnarchiveTask(self.archived(task)))

    @rule(tasks=st.lists(picks, min_size=1, max_size=3))
    def undo(self, tasks):
        self.run(UndoArchive([self.archived(task) for task in tasks]))

    @rule(tasks=st.lists(picks, min_size=1, max_size=4), cascade=st.booleans())
    def archive_by_mistake(self, tasks, cascade):
        before = dict(self.seen.tasks)
        taken = self.run(ArchiveTasks([self.task(task) for task in tasks], cascade))
        if isinstance(taken, Refusal) or not taken:
            return
        self.everything_holds()
        self.run(UndoArchive([task.id for task in taken]))
        for task in taken:
            was, now = before[task.id], self.seen.tasks[task.id]
            if was.queued_at and now.queued_for_step_id == was.queued_for_step_id:
                assert rank(now) == rank(was)
            elif (
                was.admitted_at
                and was.step_id
                and now.queued_for_step_id == was.step_id
                and not is_barred(now)
            ):
                assert not [
                    other
                    for other in self.seen.tasks.values()
                    if other.step_id == other.queued_for_step_id == now.step_id
                    and before[other.id].queued_at == other.queued_at
                    and rank(other) < rank(now)
                ], "a task that had held a slot came back behind a waiter"

    @rule(task=picks, command=st.sampled_from([StartTask, ApproveTask, MarkResultRead]))
    def attend_to(self, task, command):
        self.run(command(self.task(task)))

    @rule(reported=st.lists(items, min_size=1, max_size=5))
    def poll(self, reported):
        fence = self.run(BeginPoll(self.watch.id, False, 10**7)).fence
        self.run(TakeItems(self.watch.id, fence, reported))
        self.run(EndPoll(self.watch.id, fence, None, False, 0, None))

    @rule(task=picks, other=picks)
    def add_dependency(self, task, other):
        self.run(AddDependency(self.task(task), self.task(other)))

    @rule(task=picks, other=picks)
    def remove_dependency(self, task, other):
        dependent = self.seen.tasks.get(
            pick([i for i, each in self.seen.tasks.items() if each.depends_on_ids], task)
        )
        if dependent:
            self.run(RemoveDependency(dependent.id, pick(dependent.depends_on_ids, other)))

    @rule(step=picks, steps_on=st.integers(0, 2), queued=st.integers(1, 2))
    def change_back_pressure(self, step, steps_on, queued):
        later = self.step(step + steps_on) if steps_on else None
        self.run(UpdateStep(self.step(step), {"back_pressure_step_id": later, "back_pressure_at": queued}))

    @rule(step=picks, limit=limits)
    def change_limit(self, step, limit):
        self.run(UpdateStep(self.step(step), {"wip_limit": limit}))

    @rule(step=picks, feeder=st.none() | picks)
    def change_feeder(self, step, feeder):
        self.run(
            UpdateStep(self.step(step), {"pull_from_step_id": None if feeder is None else self.step(feeder)})
        )

    @rule(step=picks, position=st.integers(0, 2), on_enter=entry_actions, completes=sometimes, limit=limits)
    def change_step(self, step, position, on_enter, completes, limit):
        changes = {
            "position": position,
            "on_enter": on_enter,
            "completes_task": completes,
            "wip_limit": limit,
        }
        self.run(UpdateStep(self.step(step), changes))

    @rule(name=st.sampled_from("789"), limit=limits, feeder=st.sampled_from([None, "0", "1"]))
    def add_step(self, name, limit, feeder):
        self.run(CreateStep(self.workflow.id, StepPlan(name, wip_limit=limit, pull_from=feeder)))

    @rule(step=picks, destination=st.none() | picks)
    def delete_step(self, step, destination):
        self.run(DeleteStep(self.step(step), None if destination is None else self.step(destination)))

    @invariant()
    def everything_holds(self):
        self.wait(self.database.read(self.seen.check))

    def teardown(self):
        if hasattr(self, "seen"):
            assert self.wait(self.database.read(dangling, self.seen.workspace_id)) == set()


class RandomAgents(RandomBoard):
    """Adds the queue, turns and crashes. It plays the runner's part itself."""

    # Left to RandomBoard, so that a run stays long enough with a few sessions.
    bulk_create = create = create_ephemeral = place = bulk_move = update = None
    add_step = change_step = change_feeder = None

    def begin(self):
        self.run(*[CreateTask(self.workflow.id, "Task", launch=LaunchRequest())] * 3)
        self.work([0, 0], how_far=3)
        for number in range(2):
            self.enqueue(number, count=3, key=None)

    def session(self, number, *states):
        sessions = self.seen.agents.sessions
        live = [
            each.id
            for each in sessions.values()
            if each.state in states or not (states or each.state == "ENDED")
        ]
        return pick(live, number)

    def entries(self, session_id):
        queue = self.seen.agents.queues.get(session_id)
        return [entry.id for entry in queue.entries] if queue else []

    def hold(self, number, *states):
        session = self.seen.agents.stored_sessions.get(self.session(number, *states))
        return session and session.token_id and (session.id, session.fence, session.turn_id)

    @rule(number=picks, count=st.integers(1, 3), key=st.sampled_from([None, None, "key"]))
    def enqueue(self, number, count, key):
        self.run(*[EnqueueMessage(self.session(number), "Text", key)] * count)

    @rule(number=picks, entry=picks, change=st.sampled_from(["remove", "merge", "reverse", "clear"]))
    def change_queue(self, number, entry, change):
        session_id = self.session(number)
        entries = self.entries(session_id)
        chosen = pick(entries, entry)
        command, removed = {
            "remove": (RemoveMessage(session_id, chosen), [chosen]),
            "merge": (MergeMessage(session_id, chosen), [chosen]),
            "reverse": (ReorderQueue(session_id, entries[::-1]), []),
            "clear": (ClearQueue(session_id), entries),
        }[change]
        if not isinstance(self.run(command), Refusal):
            self.seen.agents.removed.update(removed)

    @rule(number=picks, enabled=st.booleans())
    def set_auto_run(self, number, enabled):
        self.run(SetAutoRun(self.session(number), enabled))

    @rule(number=picks, entry=st.none() | picks)
    def send_now(self, number, entry):
        session_id = self.session(number)
        self.run(
            SendNow(
                session_id, entry is None, None if entry is None else pick(self.entries(session_id), entry)
            )
        )

    @rule(number=picks)
    def cancel(self, number):
        self.run(CancelSession(self.session(number)))

    @rule(numbers=st.lists(picks, min_size=1, max_size=3), how_far=st.sampled_from([1, 2, 3, 3, 3, 4, 4, 4]))
    def work(self, numbers, how_far):
        for number in numbers:
            self.everything_holds()
            if session := self.seen.agents.stored_sessions.get(self.session(number, "STARTING")):
                if session.token_id is None:
                    session, _ = self.run(TakeSession(session.turn_id, NEVER, NEVER))
                hold, turn_id = (session.id, session.fence), session.turn_id
                reports = [
                    ClaimTurn(*hold),
                    HandOver(*hold, turn_id, "agent", "Prompt"),
                    EndTurn(*hold, turn_id, Outcome(usage=Usage(1))),
                ]
                for report in reports[: how_far - 1]:
                    self.run(report)

    @rule(number=picks, error=st.sampled_from([None, None, "It refused."]))
    def end_turn(self, number, error):
        if hold := self.hold(number, "RUNNING", "NEEDS_ANSWER", "CANCELLING"):
            self.run(EndTurn(*hold, Outcome(error, "Result", usage=Usage(1))))

    @rule(
        number=picks,
        pause=st.sampled_from([None, None, Pause(first=10**9, longest=10**9)]),
        times=st.sampled_from([1, 3]),
    )
    def fail(self, number, pause, times):
        for _ in range(times):
            self.work([number], how_far=1)
            self.everything_holds()
            self.fail_once(number, pause)

    def fail_once(self, number, pause):
        if hold := self.hold(number, "STARTING", "RUNNING", "CANCELLING"):
            self.run(
                ClaimTurn(*hold[:2]),
                FailTurn(*hold, Outcome(OUT_OF_QUOTA if pause else "It broke."), 0, pause),
            )

    @rule(number=picks)
    def crash(self, number):
        if hold := self.hold(number):
            self.run(ReleaseSession(*hold[:2]))

    @rule(number=picks, answers=st.booleans())
    def ask(self, number, answers):
        if hold := self.hold(number, "RUNNING", "NEEDS_ANSWER"):
            question = Question(str(self.seen.last_event), QuestionKind.PERMISSION, "May I?", "{}")
            self.run(
                AskQuestion(*hold[:2], question), *[AnswerQuestion(hold[0], question.id, False)] * answers
            )

    @rule(number=picks, step=st.none() | picks)
    def agent_signals_or_moves_its_task(self, number, step):
        if hold := self.hold(number):
            session = self.seen.agents.stored_sessions[hold[0]]
            command = (
                SignalTask(session.task_id) if step is None else MoveTask(session.task_id, self.step(step))
            )
            self.run(command, actor=Actor(token_id=session.token_id))

    @rule(number=picks, other=picks, step=picks, launches=st.booleans())
    def agent_makes_and_steers_tasks(self, number, other, step, launches):
        if hold := self.hold(number, "RUNNING"):
            column = self.seen.steps[self.step(step)]
            launch = LaunchRequest() if launches else None
            for command in (
                CreateTask(column.workflow_id, "Made", column.id, launch=launch),
                EnqueueMessage(hold[0], "To itself"),
                EnqueueMessage(self.session(other), "To another"),
                UpdateTask(self.task(other), title="Edited"),
                MoveTask(self.task(other + step), column.id),
            ):
                self.run(command, actor=Actor(token_id=self.seen.agents.stored_sessions[hold[0]].token_id))

    @rule(number=picks, tokens=st.integers(1, 9), is_too_long=sometimes)
    def spend(self, number, tokens, is_too_long):
        if hold := self.hold(number, "RUNNING"):
            self.run(StopLongTurn(*hold) if is_too_long else RecordUsage(*hold, Usage(tokens)))

    @rule(number=picks, turns=st.integers(1, 3), tokens=st.sampled_from([None, 5]))
    def change_budget(self, number, turns, tokens):
        self.run(UpdateProfile(pick(self.profile_ids, number), max_turns=turns, max_tokens_per_task=tokens))

    @rule(is_restored=sometimes)
    def restore_or_resume(self, is_restored):
        workspace_id = self.workflow.workspace_id
        self.run(PauseRestored(workspace_id) if is_restored else ResumeWorkspace(workspace_id))

    @rule(number=picks, cap=st.integers(0, 2), resumes=st.booleans())
    def change_profile(self, number, cap, resumes):
        profile_id = pick(self.profile_ids, number)
        self.run(
            ResumeProfile(profile_id) if resumes else UpdateProfile(profile_id, max_concurrent_sessions=cap)
        )

    @rule(step=picks, settings=engine_settings, profile=st.none() | picks, failure=st.none() | picks)
    def change_engine(self, step, settings, profile, failure):
        self.run(
            UpdateStep(
                self.step(step),
                {
                    "agent_profile_id": None if profile is None else pick(self.profile_ids, profile),
                    "failure_step_id": None if failure is None else self.step(failure),
                    **settings,
                },
            )
        )

    @rule(
        number=picks,
        tries=st.lists(
            st.sampled_from([None, "It failed.", "It failed.", "Mend it."]), min_size=1, max_size=3
        ),
    )
    def run_job(self, number, tries):
        job_id = pick(self.seen.agents.due_job_ids, number)
        for error in tries:
            claim = self.run(ClaimJob(job_id, NEVER, 10**7))
            if claim and not isinstance(claim, Refusal):
                is_sent_back = error == "Mend it." and claim.job.plugin
                self.run(
                    SendTaskBack(*claim.lease, error) if is_sent_back else FinishJob(*claim.lease, error, 0)
                )


@pytest.mark.timeout(900)
@pytest.mark.parametrize("machine", [RandomBoard, RandomAgents])
def test_random_commands_keep_the_invariants_the_counts_and_a_log_that_rebuilds_the_board(
    machine, cluster, tmp_path, monkeypatch
):
    # Small, so that a small board reaches the ends of what the writer remembers and buffers.
    monkeypatch.setattr(pools, "FRONT", 2)
    monkeypatch.setattr(transaction, "ROWS_CACHED", 30)
    monkeypatch.setattr(transaction, "EVENTS_PER_STATEMENT", 7)

    with asyncio.Runner(loop_factory=uvloop.new_event_loop) as runner:
        database = database_at(
            runner.run(cluster.new_database()) if cluster else f"sqlite:///{tmp_path}/board"
        )
        runner.run(migrate(database))
        try:
            run_state_machine_as_test(
                lambda: machine(runner, database),
                settings=settings(
                    derandomize=True,
                    max_examples=int(os.environ.get("STATE_MACHINE_EXAMPLES", 10 if cluster else 30)),
                    stateful_step_count=60,
                    deadline=None,
                    suppress_health_check=list(HealthCheck),
                ),
            )
        finally:
            runner.run(database.close())
