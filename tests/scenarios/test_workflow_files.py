"""Export, import and apply, through the API."""

import json
import random
from pathlib import Path

import pytest

from support.actions import note
from support.board import STEP, Board, Thing, refused, step
from support.watches import listed, titles
from support.workplaces import add_repository, work_in

EXAMPLE = (Path(__file__).parents[2] / "examples" / "workflows" / "changes.yaml").read_text()
ANSWER = f"workflows {{ id name export steps {{ {STEP} }} }} unsupported diff"
NAMES = ["No", "2024", "null", "a: b", "# c", "- d", "Prüfung 🚀", "'quoted'", "1.10", "on", "~", "Done"]


async def export(board):
    return (
        await board.client.query("query($id: ID!) { workflow(id: $id) { export } }", id=board.workflow_id)
    )["workflow"]["export"]


def import_(board, document):
    return board.client.mutate("workflowImport", ANSWER, workspaceId=board.id, document=document)


def apply(board, *steps, dry_run=False):
    document = json.dumps({"wipline": 1, "workflows": [{"name": "Flow", "steps": steps}]}, indent=1)
    return board.client.mutate(
        "workflowApply", ANSWER, workspaceId=board.id, document=document, dryRun=dry_run
    )


def generated(dice, profile):
    names = dice.sample(NAMES, dice.randint(1, 8))
    for index, name in enumerate(names):
        others = [None, *(each for each in names if each != name)]
        move = dice.choice(
            [[], ["MOVE_TO_NEXT"], *([{"kind": "MOVE_TO_STEP", "step": each}] for each in others[1:])]
        )
        flags = ("completesTask", "requiresApproval", "requiresSignal", "cancelCompletesTurn")
        yield step(
            name,
            limit=dice.choice([0, 1, 7]),
            pull_from=dice.choice([None, *names[:index]]),
            auto_start=dice.random() < 0.5,
            on_exit=dice.sample(["DISABLE_PLAN_MODE", "RESET_AGENT_CONTEXT", note(dice.choice(NAMES))], 2),
            on_start=move,
            on_complete=move,
            prompt=dice.choice([None, "One line", " Two\r\nlines \n\n", "{{task_prompt}}\n\nMore\n"]),
            isStart=index == 2,
            failureStep=dice.choice(others),
            archiveAfterSeconds=dice.choice([None, 60]),
            agentProfileId=dice.choice([None, profile]),
            **{flag: dice.random() < 0.5 for flag in flags},
        )


@pytest.mark.usefixtures("notes")
async def test_export_import_and_export_again_gives_the_same_text_and_the_same_steps(board):
    async def steps_of(workflow):
        actions = " ".join(
            f"{each} {{ kind plugin settings }}"
            for each in ("onEnter", "onExit", "onTurnStart", "onTurnComplete")
        )
        fields = f"""name wipLimit isStart completesTask requiresApproval requiresSignal
            cancelCompletesTurn prompt archiveAfterSeconds agentProfileId {actions}"""
        return await board.client.query(
            f"query($id: ID!) {{ workflow(id: $id) {{ repositoryId steps {{ {fields} }} }} }}", id=workflow
        )

    dice, profile = random.Random(1), await board.profile(["agent"], name="2")
    repository = await add_repository(board, "Yes", url="file:///srv/project")
    for _ in range(25):
        await board.steps(*generated(dice, profile))
        await work_in(board, repository)
        first = await export(board)

        (copy,) = (await import_(board, first))["workflows"]

        assert copy["export"] == first
        assert await steps_of(copy["id"]) == await steps_of(board.workflow_id)


async def test_an_imported_limit_and_feeder_are_in_force(board):
    (workflow,) = (await import_(board, EXAMPLE))["workflows"]
    backlog, build, *_ = map(Thing, workflow["steps"])

    assert (workflow["export"], build.wipLimit, build.pullFromStepId) == (EXAMPLE, 2, backlog)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("pull_from: Backlog", "pull_from: Inbox", "Line 10, column 9: No step is named 'Inbox'"),
        (
            "name: Backlog",
            "{name: Backlog, pull_from: Build}",
            "Line 10, column 9: The feeders would form a cycle",
        ),
        ("name: Done", "name: build", "Line 23, column 9: Another step is named Build"),
        ("plugin: commit-and-push", "plugin: deploy", "Line 19, column 13: No plugin provides"),
        (
            "wip_limit: 3",
            "agent_profile: Nobody",
            "Line 22, column 9: This workspace has no agent profile named 'Nobody'",
        ),
        ("wip_limit: 3", "wip_limit: -1", "Line 22, column 9: A limit cannot be negative"),
    ],
)
async def test_a_fault_in_a_later_workflow_is_refused_with_its_place_and_nothing_is_imported(
    board, old, new, message
):
    document = EXAMPLE.replace(old, new).replace(
        "workflows:\n", "workflows:\n  - name: Good\n    steps: [{name: A}]\n"
    )

    with refused("INVALID", "document") as caught:
        await import_(board, document)

    assert caught.value.message.startswith(message)
    assert await listed(board, "workflows") == []


async def test_only_an_admin_of_the_workspace_imports(board):
    with refused("FORBIDDEN"):
        await import_(await board.as_a("MEMBER"), "not even a file")
    with refused("NOT_FOUND"):
        await import_(board.through((await (await Board.new(board.client)).as_a("ADMIN")).client), EXAMPLE)


async def test_apply_shows_its_changes_first_then_makes_them_in_place_and_then_has_none(board):
    review, _, done = await board.steps(step("Review", limit=1), "Unused", "Done")
    tasks = await board.create(3)
    wanted = (
        {"name": "Done"},
        {"name": "Reviewing", "was": "review", "wip_limit": 2, "is_start": True},
        {"name": "New"},
    )
    cursor = await board.cursor()

    foreseen = await apply(board, *wanted, dry_run=True)
    assert (await board.cursor(), foreseen["workflows"]) == (cursor, [])
    assert "-        wip_limit: 1\n" in foreseen["diff"] and "+        wip_limit: 2\n" in foreseen["diff"]

    applied = await apply(board, *wanted)
    assert applied["diff"] == foreseen["diff"]
    assert [each["id"] for each in applied["workflows"][0]["steps"]][:2] == [done, review]
    assert (await board.admitted(review), await board.queued_for(review)) == (tasks[:2], tasks[2:])

    cursor = await board.cursor()
    assert ((await apply(board, *wanted))["diff"], await board.cursor()) == ("", cursor)


async def test_apply_turns_a_chain_of_feeders_round_in_one_go(board):
    first, second = await board.steps(step("A", limit=1), step("B", limit=1, pull_from="A"))
    admitted, parked = await board.create(2, into=second)

    await apply(board, {"name": "A", "wip_limit": 1, "pull_from": "B"}, {"name": "B", "wip_limit": 1})

    assert (await board.admitted(first), await board.admitted(second)) == ([admitted], [parked])


async def test_apply_never_drops_a_step_that_has_tasks(board):
    await board.steps("Inbox", step("Work", limit=1))
    await board.create()
    before = await export(board)

    with refused("STEP_NOT_EMPTY", "document") as caught:
        await apply(board, {"name": "Work", "wip_limit": 5})

    assert "was: Inbox" in caught.value.message
    assert (await export(board), titles(await board.tasks())) == (before, ["Task 01"])


async def test_apply_does_not_guess_between_two_workflows_of_one_name(board):
    await board.steps("A")
    await board.steps("B")

    with refused("INVALID") as caught:
        await apply(board, {"name": "A"})

    assert "More than one workflow is named Flow" in caught.value.message


KANDEV = """
version: 1
type: kandev_workflow
workflows:
  - name: Team
    description: How we work
    steps:
      - {name: Done, position: 9, color: bg-green-500, auto_archive_after_hours: 24, events: {}}
      - {name: Backlog, position: 0, color: bg-blue-500, auto_archive_after_hours: 0, prompt: ""}
      - name: Build
        position: 4
        is_start_step: true
        wip_limit: 2
        pull_from_step_position: 0
        auto_advance_requires_signal: true
        prompt: "{{task_prompt}} for {{pr.link}}"
        agent_profile: {agent_name: Claude, model: large}
        events:
          on_enter: [{type: auto_start_agent}, {type: set_session_mode, config: {mode: quick}}]
          on_turn_complete: [{type: move_to_step, config: {step_position: 9}}, {type: move_to_next}]
          on_comment: [{type: queue_run}]
"""


async def test_a_kandev_file_imports_as_it_is_and_what_is_left_out_is_named(board):
    answer = await import_(board, KANDEV)

    assert answer["workflows"][0]["export"].partition("steps:\n")[2].splitlines() == [
        "      - name: Backlog",
        "      - name: Build",
        "        wip_limit: 2",
        "        pull_from: Backlog",
        "        is_start: true",
        "        requires_signal: true",
        "        prompt: '{{task_prompt}} for {{pr.link}}'",
        "        agent_profile: claude-code large",
        "        on_enter:",
        "          - auto_start_agent",
        "        on_turn_complete:",
        "          - move_to_step: Done",
        "      - name: Done",
        "        completes_task: true",
        "        archive_after_seconds: 86400",
    ]
    assert answer["unsupported"] == [
        "Team: description",
        "Team: color (in Backlog, Done)",
        "Team: {{pr.link}} in a step's prompt, where it stays text (in Build)",
        "Team: the action set_session_mode in on_enter (in Build)",
        "Team: the action move_to_next in on_turn_complete (in Build)",
        "Team: the event on_comment (in Build)",
    ]


async def test_from_kandevs_second_version_on_a_steps_name_does_not_complete_it(board):
    answer = await import_(board, KANDEV.replace("version: 1", "version: 3"))

    assert "completes_task" not in answer["workflows"][0]["export"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("wip_limit: 2", "wip_limit: two", "Line 13, column 9: 'two' is not a whole number"),
        ("step_position: 0", "step_position: 7", "Line 14, column 9: No step has the position 7"),
        ("step_position: 0", "step_position: 4", "Line 14, column 9: The feeders would form a cycle"),
        ("position: 4", "position: 0", "Line 11, column 9: Backlog has this position too"),
        ("version: 1", "version: 4", "Line 2, column 1: Only versions 1 to 3"),
    ],
)
async def test_a_fault_in_a_kandev_file_has_its_place_in_that_file(board, old, new, message):
    with refused("INVALID", "document") as caught:
        await import_(board, KANDEV.replace(old, new))

    assert caught.value.message.startswith(message)


async def test_a_refusal_that_quotes_half_a_character_still_reaches_the_caller(board):
    document = r'{wipline: 1, workflows: [{name: F, steps: [{name: A, pull_from: B}, {name: "\ud800"}]}]}'

    with refused("INVALID", "document"):
        await board.client.mutate("workflowImport", workspaceId=board.id, document=document)


async def test_kandevs_agents_and_models_become_profiles_with_the_rights_of_the_workspaces_own(board):
    await board.profile(preset="codex", allowedTools=["EDIT"], otherTools="DENY")
    document = """
    version: 3
    type: kandev_workflow
    workflows:
      - name: Team
        agent_profile: {agent_name: Codex, model: small, mode: auto}
        steps:
          - {name: Plan, position: 0, agent_profile: {agent_name: Gemini CLI}}
          - {name: Build, position: 1}
          - {name: Test, position: 2, agent_profile: {agent_name: Unheard Of, model: large}}
    """

    answer = await import_(board, document)
    await import_(board, document)

    lines = answer["workflows"][0]["export"].splitlines()
    assert [line.split(": ")[1] for line in lines if "agent_profile" in line] == [
        "gemini",
        *["codex small"] * 2,
    ]
    assert answer["unsupported"] == [
        "Team: mode in agent_profile",
        "Team: agent_profile, whose agent has no preset (in Test)",
    ]
    found = await board.client.query("{ workspaces { agentProfiles { preset model allowedTools } } }")
    assert [tuple(each.values()) for each in found["workspaces"][0]["agentProfiles"]] == [
        ("codex", None, ["EDIT"]),
        ("gemini", None, []),
        ("codex", "small", ["EDIT"]),
    ]
