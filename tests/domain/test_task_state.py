"""A task's phase, and what follows from it, with no database."""

import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from wipline.domain.core.events import Cause
from wipline.domain.engine.next_action import NextAction, NextTurn, Situation, next_action
from wipline.domain.model.sessions import Launch
from wipline.domain.model.task_state import Phase, attention_of, phase_of, wait_reason_of
from wipline.domain.model.tasks import Backlog, LaunchState, Lifetime, PendingMove, Task, TurnSource, Work

ADMITTED = Task(
    id="t", workspace_id="w", workflow_id="f", title="T", created_at=1, step_id="s", admitted_at=2
)
LAUNCH = Launch(id="l", workspace_id="w", task_id="t", automatic=True, attachments=())
MOVE, GATED_MOVE = PendingMove("next", Cause.WORKFLOW), PendingMove("next", Cause.WORKFLOW, True)
READY = {"launch_id": "l", "launch_state": LaunchState.READY}
FAILED = {"error": "It broke."}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "IDLE REST - -"),
        ({"result_unread": True}, "IDLE REST - RESULT"),
        (FAILED, "IDLE REST - FAILURE"),
        ({"archived_at": 3, "held": True, **FAILED}, "ARCHIVED NOTHING - -"),
        (READY, "READY RUN_TURN_START_ACTIONS - -"),
        ({**READY, "turn_begun": TurnSource.LAUNCH}, "READY RESERVE_TURN - -"),
        ({**READY, "held": True}, "READY RUN_TURN_START_ACTIONS HELD -"),
        ({**READY, "blocked_by_ids": ("other",)}, "READY WAIT BLOCKED -"),
        ({**READY, "needs_approval": True}, "READY WAIT NEEDS_APPROVAL APPROVAL"),
        ({**READY, "turn_complete_due": True}, "READY RUN_TURN_START_ACTIONS - -"),
        ({"backlog": Backlog.PAUSED}, "READY OPEN_SESSION AUTO_RUN_OFF -"),
        ({"turn_complete_due": True}, "COMPLETING COMPLETE_TURN - -"),
        ({"turn_complete_due": True, "blocked_by_ids": ("other",)}, "COMPLETING WAIT BLOCKED -"),
        ({"action_job_ids": ("j",), "pending_move": MOVE}, "RUNNING_ACTIONS START_ACTION - -"),
        (
            {"action_job_ids": ("j",), "pending_move": GATED_MOVE},
            "RUNNING_ACTIONS START_ACTION NEEDS_APPROVAL APPROVAL",
        ),
        (
            {"action_job_ids": ("j",), "action_failed": True, **FAILED},
            "ACTION_FAILED WAIT ACTION_FAILED FAILURE",
        ),
        ({"pending_move": MOVE}, "MOVING MOVE - -"),
        ({"pending_move": GATED_MOVE}, "MOVE_HELD REST NEEDS_APPROVAL APPROVAL"),
        ({"pending_move": MOVE, "loop_guarded": True}, "MOVE_HELD WAIT LOOP_GUARD FAILURE"),
        ({"launch_state": LaunchState.FAILED, **FAILED}, "LAUNCH_FAILED REST LAUNCH_FAILED FAILURE"),
        ({"work": Work.FAILED, **FAILED}, "TURN_FAILED REST TURN_FAILED FAILURE"),
        ({"work": Work.CANCELLED}, "TURN_CANCELLED REST TURN_CANCELLED -"),
        ({"awaits_signal": True}, "AWAITING_SIGNAL REST NEEDS_SIGNAL -"),
        ({"admitted_at": None, "queued_for_step_id": "s", "queued_at": 2}, "IDLE WAIT STEP_FULL -"),
    ],
)
def test_the_next_action_the_wait_reason_and_the_attention_follow_from_the_phase(fields, expected):
    task = replace(ADMITTED, **fields)
    phase, turn = phase_of(task), NextTurn(LAUNCH if task.launch_state is LaunchState.READY else None)
    action = next_action(Situation(task, None, None, None, turn))

    found = (phase, action, wait_reason_of(task), attention_of(task, phase))
    assert " ".join(each.name if each else "-" for each in found) == expected


def test_during_a_turn_a_task_can_only_wait_for_an_answer():
    busy = replace(
        ADMITTED, held=True, blocked_by_ids=("other",), pending_move=GATED_MOVE, result_unread=True
    )
    running, asking = replace(busy, work=Work.RUNNING), replace(busy, work=Work.ASKING)

    assert (wait_reason_of(running), attention_of(running, phase_of(running))) == (None, None)
    assert (wait_reason_of(asking), attention_of(asking, phase_of(asking))) == ("NEEDS_ANSWER", "QUESTION")


def test_a_reset_clears_the_fields_of_its_lifetime_and_no_others():
    stay, turn = {"held": True, "position": -1}, {"work": Work.FAILED, "pending_move": MOVE}
    task = replace(ADMITTED, **stay, **READY, **turn)

    assert task.reset(Lifetime.STAY) == replace(ADMITTED, **READY, **turn)
    assert task.reset(Lifetime.LAUNCH) == replace(ADMITTED, **stay, **turn)
    assert task.reset(Lifetime.TURN) == replace(ADMITTED, **stay, **READY)


def test_the_architecture_page_has_every_phase_and_action():
    page = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text()

    assert {each.name for each in (*Phase, *NextAction)} - set(re.findall(r"\w+", page)) == set()
