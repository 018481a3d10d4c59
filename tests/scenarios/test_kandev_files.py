"""What a Kandev file has is translated or listed, and is no reason to refuse it."""

import json

import pytest

from wipline.domain.core.refusals import Refusal
from wipline.domain.model.workflow_files import kandev, kandev_prompts
from wipline.domain.model.workflow_files.reading import read_file
from wipline.runtime.acp.board_tools import ALWAYS_ALLOWED, CHANGING


def file_of(*steps, top=None, **workflow):
    steps = [
        {"name": "ABCDEFGHIJ"[n % 10] * (n // 10 + 1), "position": n} | each for n, each in enumerate(steps)
    ]
    workflows = [{"name": "W", "steps": steps} | workflow]
    return json.dumps({"version": 3, "type": "kandev_workflow", "workflows": workflows} | (top or {}))


def read(*steps, **others):
    file = read_file(file_of(*steps, **others))
    return [each.plan for each in file.workflows[0].steps], file.unsupported


async def test_an_unknown_key_at_any_level_is_listed_and_the_rest_imports(board):
    step = {
        "stage_type": "work",
        "wip_limit": "2",
        "allow_manual_move": True,
        "agent_profile": {"agent_name": "Codex", "config_options": {"effort": "low"}},
        "events": {
            "on_enter": [
                {"type": "auto_start_agent", "id": 7, "config": {"delay": 1}},
                {"type": "new", "config": []},
            ],
            "on_full_moon": {"howl": True},
        },
    }
    document = file_of(step, {"allow_manual_move": False}, top={"exported_by": "ann"}, style=["wide"])

    answer = await board.client.mutate(
        "workflowImport", "unsupported workflows { export }", workspaceId=board.id, document=document
    )

    assert answer["unsupported"] == [
        "The file: exported_by",
        "W: style",
        "W: config_options in agent_profile (in A)",
        "W: stage_type (in A)",
        "W: id in the action auto_start_agent (in A)",
        "W: delay in the config of auto_start_agent (in A)",
        "W: the action new in on_enter (in A)",
        "W: the event on_full_moon (in A)",
        "W: allow_manual_move (in B)",
    ]
    assert "wip_limit: 2" in answer["workflows"][0]["export"]
    assert "- auto_start_agent" in answer["workflows"][0]["export"]


@pytest.mark.parametrize(
    "text", ["type: x, workflows: []", "workflows: [{name: W, steps: [{name: A, type: x}]}]"]
)
def test_our_own_format_still_refuses_an_unknown_key(text):
    with pytest.raises(Refusal, match="There is no key 'type'"):
        read_file(f"{{wipline: 1, {text}}}")


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("End with `step_complete_kandev`.", "End with `signal_step_complete`."),
        ("Use mcp__kandev__ask_user_question_kandev", "Use ask_question"),
        ("先调用list_workflow_steps_kandev工具", "先调用get_board工具"),
        ("move_task_kandev(workflow_step_id=x)", "move_task(step_id=x)"),
        ("Index workflow_step_id. {{task_prompt}}", None),
        ('Mail ann@example.com about @types/node, @notes.md, {"a": 1} and /users/{id}', None),
    ],
)
def test_a_prompt_names_our_tools_and_its_other_text_stays(theirs, ours):
    (plan,), unsupported = read({"prompt": theirs})

    assert (plan.prompt, unsupported) == (ours or theirs, [])


def test_each_tool_that_a_prompt_is_given_is_one_that_agents_have():
    assert set(kandev_prompts.TOOLS.values()) <= set(ALWAYS_ALLOWED | CHANGING)


def test_what_a_prompt_cannot_have_here_is_listed_with_its_steps():
    prompt = "@house-style. See get_task_plan_kandev for {task_id}, round {step_entry_number}."

    plans, unsupported = read({"prompt": prompt}, {"prompt": "{task_id}: move_task_kandev(prompt=why)"})

    assert plans[0].prompt == prompt
    assert [line.replace(" in a step's prompt, where it stays text", "") for line in unsupported] == [
        "W: {task_id} (in A, B)",
        "W: {step_entry_number} (in A)",
        "W: the saved prompt @house-style (in A)",
        "W: the tool get_task_plan_kandev (in A)",
        "W: the argument prompt of move_task (in B)",
    ]


def test_a_workflows_prompt_begins_each_steps():
    plans, unsupported = read({}, {"prompt": "Do {{task_prompt}}"}, prompt="@rules list_tasks_kandev\n")

    assert [plan.prompt for plan in plans] == ["@rules get_board", "@rules get_board\n\nDo {{task_prompt}}"]
    assert unsupported == ["W: the saved prompt @rules in the workflow's prompt, where it stays text"]


def test_failure_moves_and_approvals_carry_over_and_a_move_never_loses_its_condition():
    failing = [{"type": "queue_run"}, {"type": "move_to_step", "config": {"step_position": 2}}]
    approved = [{"type": "move_to_next", "config": {"requires_approval": True}}]
    voted = [{"type": "move_to_next", "config": {"if": {"wait_for_quorum": {"role": "reviewer"}}}}]

    (first, second, _), unsupported = read(
        {"events": {"on_agent_error": failing, "on_turn_complete": approved}},
        {"events": {"on_turn_complete": voted}},
        {},
    )

    assert (first.failure_step, first.requires_approval, len(first.on_turn_complete)) == ("C", True, 1)
    assert second.on_turn_complete == ()
    assert unsupported == [
        "W: the action queue_run in on_agent_error (in A)",
        "W: the action move_to_next in on_turn_complete, which has a condition (in B)",
    ]


def test_a_move_to_a_step_that_is_named_only_by_its_id_is_listed():
    moves = [{"type": "move_to_step", "config": {"step_id": "7c1e"}}]

    (first, _), unsupported = read({"events": {"on_turn_complete": moves}}, {})

    assert first.on_turn_complete == ()
    assert unsupported == ["W: a move_to_step in on_turn_complete that has no step_position (in A)"]


def test_a_prompt_that_messages_a_task_is_told_of_the_other_argument():
    (plan,), (line,) = read({"prompt": "Answer with message_task_kandev."})

    assert plan.prompt == "Answer with message_session."
    assert "message_session takes a session_id" in line


def test_only_the_last_start_and_the_last_steps_completion_count():
    both = {"is_start_step": True, "complete_task_on_enter": True}

    plans, unsupported = read(both, both)

    assert [(plan.is_start, plan.completes_task) for plan in plans] == [(False, False), (True, True)]
    assert len(unsupported) == 2


def test_a_small_file_cannot_make_a_huge_list_or_huge_prompts():
    _, unsupported = read({"prompt": " ".join(f"@p{n}" for n in range(5_000))})
    assert unsupported[kandev.MOST_LISTED :] == ["W: more than can be listed (in A)"]

    with pytest.raises(Refusal, match="too large once each workflow's prompt"):
        read(*[{}] * 50, prompt="x" * 500_000)
