"""`wipline workflow`."""

import pytest

from support.board import step

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)]

FROM_KANDEV = """version: 1
type: kandev_workflow
workflows:
  - name: Theirs
    steps:
      - {name: Todo, position: 0, color: bg-blue-500, stage_type: work, prompt: "Use @house-style"}
"""


async def test_apply_shows_the_change_and_makes_it_only_when_told_to(user, board):
    (review,) = await board.steps(step("Review", limit=1))
    await board.create(3)
    wider = (await user.runs("workflow export")).replace("wip_limit: 1", "wip_limit: 2")
    (user.folder / "flow.yaml").write_text(wider, "utf-8-sig", newline="\r\n")

    assert "wip_limit: 2" in await user.runs("workflow apply - --dry-run < flow.yaml")
    unasked = await user.tries("workflow apply flow.yaml")
    assert (unasked.status, "--yes" in unasked.errors, await board.load(review)) == (1, True, (1, 2))
    async with user.at_a_terminal("workflow apply flow.yaml") as terminal:
        assert "wip_limit: 2" in await terminal.answer("Apply these changes?", "y")
        assert await terminal.status() == 0

    assert await board.load(review) == (2, 1)
    assert await user.runs("workflow apply flow.yaml") == "Nothing changes.\n"


async def test_an_export_is_exact_and_imports_as_the_same(user, board):
    await board.steps(step("Größe \u202e", prompt="One\n\x1b[2J\ttwo\n"))
    exported = await user.runs("workflow export", PYTHONIOENCODING="ascii")
    (user.folder / "flow.yaml").write_text(exported, "utf-8")

    assert "--yes" in await user.is_refused("workflow delete flow")
    await user.runs("workflow delete flow --yes")
    await user.runs("workflow import flow.yaml")

    (workflow,) = await user.reads("workflow list")
    assert workflow["steps"][0]["name"] == "Größe \u202e"
    assert await user.runs("workflow export") == exported


@pytest.mark.parametrize("verb", ["import", "import --json", "apply --dry-run", "apply --yes --json"])
async def test_what_is_not_supported_is_always_shown(user, board, verb):
    (user.folder / "theirs.yaml").write_text(FROM_KANDEV)

    ended = await user.tries(f"workflow {verb} theirs.yaml")

    assert (ended.status, ended.errors.count("color")) == (0, 1)
    assert "stage_type (in Todo)" in ended.errors
    assert "@house-style in a step's prompt, where it stays text (in Todo)" in ended.errors


async def test_a_fault_in_a_file_is_one_line_with_its_location(user, board):
    (user.folder / "bad.yaml").write_text(FROM_KANDEV.replace("position: 0", "position: first"))

    assert "line 6" in (await user.is_refused("workflow import bad.yaml")).lower()
    assert await user.reads("workflow list") == []


async def test_a_steps_limit_and_feeder_change_one_at_a_time(user, board):
    backlog, _ = await board.steps("Backlog", step("Review", limit=1))

    fed = await user.reads("workflow step review --feeder backlog")
    unlimited = await user.reads("workflow step review --limit 0")
    unfed = await user.reads("workflow step review --no-feeder")

    steps = [(each["wipLimit"], each["pullFromStepId"]) for each in (fed, unlimited, unfed)]
    assert steps == [(1, backlog), (0, backlog), (0, None)]
