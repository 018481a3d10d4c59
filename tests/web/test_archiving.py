"""Archiving and deleting from the board: the question about subtasks, and Undo."""

from types import SimpleNamespace

import pytest
from playwright.async_api import expect

from support.board import step
from support.moves import work
from support.queues import Session

at_a_desk = pytest.mark.parametrize("device", ["desk"], indirect=True)


@at_a_desk
async def test_undo_gives_a_card_its_place_back_even_after_a_cut_connection(screen, board):
    (review,) = await board.steps(step("Review", limit=1))
    _, first, *_ = await board.create(5)
    await screen.open(f"/workflows/{board.workflow_id}")
    link = await screen.hold("taskUndoArchive")

    await screen.choose(first, "Archive")
    await expect(screen.card(first)).to_have_count(0)
    await screen.press(screen.button("Undo"))
    await (await link.next()).cut()
    await expect(screen.page.locator("#problem")).to_contain_text("did not answer")
    await link.restore()
    await screen.press(screen.button("Undo"))

    await expect(screen.card(first).locator(".place")).to_have_text("1 of 4")
    await expect(screen.titles(review, "queued")).to_have_text([f"Task 0{n}" for n in (2, 3, 4, 5)])


@at_a_desk
async def test_undo_starts_a_running_task_again_and_a_cancelled_one_is_in_needs_you(screen, board, agents):
    await board.steps(work(limit=1), "Done")
    task = await board.create()
    await agents.next_turn()
    await screen.open(f"/workflows/{board.workflow_id}")

    await screen.choose(task, "Archive")
    await screen.press(screen.button("Undo"))
    turn = await agents.next_turn()
    await expect(screen.card(task).locator(".chip")).to_have_text("Running")

    await screen.open(f"/workspaces/{board.id}/needs-you")
    await (await Session.of(board, task)).cancel()
    turn.finish("cancelled")
    stalled = screen.page.get_by_role("region", name="Stalled in a slot")
    await screen.press(screen.button("Start again", stalled))

    assert (await agents.next_turn()).prompt.endswith(task.title)
    await expect(screen.page.get_by_text("Nothing needs you")).to_be_visible()


@pytest.fixture
async def tree(board):
    """A parent, whose child and grandchild fill Work while three tasks wait for it."""
    plans, waiting, work = await board.steps("Plans", "Waiting", step("Work", limit=2, pull_from="Waiting"))
    parent = await board.create(into=plans, title="Parent")
    await board.create(into=plans, title="Idea", parentId=parent)
    child = await board.create(into=work, title="<b>Child</b>", parentId=parent)
    await board.create(into=work, title="Grandchild", parentId=child)
    for title in "ABC":
        await board.create(into=waiting, title=title)
    return SimpleNamespace(parent=parent, child=child, plans=plans, work=work)


NAMED = ["<b>Child</b> Holds a slot in Work", "Grandchild Holds a slot in Work", "Idea Plans"]
HOLDERS = ["<b>Child</b>", "Grandchild"]


async def answer(screen, button, named=NAMED):
    dialog = screen.page.get_by_role("dialog")
    await expect(dialog.get_by_role("listitem")).to_have_text(named)
    assert await screen.misfits() == []
    await screen.press(screen.button(button, dialog))


async def test_an_archive_from_a_card_or_the_selection_asks_about_the_subtasks(screen, board, tree):
    await screen.open(f"/workflows/{board.workflow_id}")

    await screen.choose(tree.parent, "Archive")
    await answer(screen, "Keep it")
    await screen.choose(tree.parent, "Archive")
    await answer(screen, "Archive without them")
    await expect(screen.titles(tree.plans)).to_have_text(["Idea"])
    await expect(screen.titles(tree.work)).to_have_text(HOLDERS)
    await screen.press(screen.button("Undo"))

    for task in (tree.parent, tree.child):
        await screen.press(screen.card(task).get_by_role("checkbox"))
    await screen.press(screen.button("Archive"))
    await answer(screen, "Archive with them", NAMED[1:])
    await expect(screen.titles(tree.work)).to_have_text(["A", "B"])
    await expect(screen.page.locator("#toast")).to_contain_text("Archived: 4")

    await screen.press(screen.button("Undo"))
    await expect(screen.titles(tree.plans)).to_have_text(["Parent", "Idea"])
    await expect(screen.titles(tree.work, "queued")).to_have_text(HOLDERS)


@at_a_desk
async def test_a_delete_from_a_tasks_page_names_archived_subtasks_too_and_backfills(screen, board, tree):
    await screen.open(f"/tasks/{tree.parent}")
    await board.archive(await board.create(into=tree.plans, title="Old", parentId=tree.parent))

    for act, button, named in (
        ("Archive", "Keep it", NAMED),
        ("Delete", "Delete with them", [*NAMED, "Old Archived"]),
    ):
        await screen.press(screen.button("Actions for Parent"))
        await screen.press(screen.button(act))
        await answer(screen, button, named)

    await expect(screen.titles(tree.work)).to_have_text(["A", "B"])
    assert [task.title for task in await board.tasks(archived=None)] == ["A", "B", "C"]


@at_a_desk
async def test_on_a_slow_link_each_question_gets_its_own_answer_and_a_cut_one_removes_nothing(
    screen, board, tree
):
    await screen.open(f"/workflows/{board.workflow_id}")
    link = await screen.hold("descendants")

    await screen.choose(tree.parent, "Archive")
    await (await link.next()).cut()
    await expect(screen.page.locator("#problem")).to_contain_text("did not answer")
    await screen.choose(tree.parent, "Delete")
    await screen.choose(tree.child, "Delete")
    first, second = await link.next(), await link.next()
    await first.release()
    await screen.page.get_by_role("dialog").wait_for()
    await second.release()
    await answer(screen, "Delete without them")
    await answer(screen, "Keep it", NAMED[1:2])

    await expect(screen.titles(tree.plans)).to_have_text(["Idea"])
    await expect(screen.titles(tree.work)).to_have_text(HOLDERS)
    await expect(screen.card(tree.child).locator(".parent")).to_have_count(0)


@at_a_desk
async def test_a_wide_tree_is_named_and_listed_in_part_and_archived_whole(screen, board):
    plans, parts = await board.steps("Plans", "Parts")
    parent = await board.create()
    await board.bulk_create([board.task_input(into=parts, parentId=parent) for _ in range(101)], "id")
    await screen.open(f"/workflows/{board.workflow_id}")

    await screen.press(screen.link("Many subtasks", screen.column(plans)))
    await screen.press(screen.link("Show the next tasks"))
    await expect(screen.page.locator("#subtasks .title").first).to_have_text("Task 52")
    await screen.press(screen.link("Show the previous tasks"))
    await expect(screen.page.locator("#subtasks .title").first).to_have_text("Task 02")
    await screen.press(screen.button(f"Actions for {parent.title}"))
    await screen.press(screen.button("Archive"))
    await answer(screen, "Archive with them", [*(f"Task {n:02} Parts" for n in range(2, 52)), "And 51 more"])

    await expect(screen.page.locator("#toast")).to_contain_text("Archived: 102")
    assert await board.tasks() == []
