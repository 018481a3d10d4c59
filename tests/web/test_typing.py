"""Nothing that is typed is lost, joined or sent twice, however slow the connection is."""

import pytest
from playwright.async_api import expect

from support.board import step
from support.queues import Session
from support.reviews import Reviewed, review_of
from support.turns import busy_session, finish_turns, limit_queues, pictures_in

pytestmark = pytest.mark.parametrize("device", ["desk"], indirect=True)


async def enter(screen, *texts):
    for text in texts:
        await screen.page.keyboard.type(text)
        await screen.page.keyboard.press("Enter")


async def composer_of(screen, task):
    await screen.open(f"/tasks/{task}")
    box = screen.page.get_by_role("textbox", name="Message")
    await box.focus()
    return box


def on_its_way(screen, part="text"):
    return screen.page.locator(f".outgoing [data-part={part}]")


async def lose_the_answer(link):
    request = await link.next()
    await request.commit()
    await request.cut()


async def test_messages_arrive_apart_in_order_and_once_over_a_bad_connection(screen, agents, board):
    session, _ = await busy_session(agents, board)
    box, link = await composer_of(screen, session.task), await screen.hold("taskMessage")

    await enter(screen, "yes", "and", "stop now")
    await screen.page.keyboard.type("unfinished")

    await expect(on_its_way(screen)).to_have_text(["yes", "and", "stop now"])
    await (await link.next()).cut()
    await expect(on_its_way(screen, "state").first).to_contain_text("Trying again")
    await lose_the_answer(link)
    await (await link.next()).release()
    await (await link.next()).commit()
    await screen.page.reload()
    await link.restore()
    await expect(screen.page.locator("#messages .text")).to_have_text(["yes", "and", "stop now"])
    await expect(on_its_way(screen)).to_have_count(0)
    await expect(box).to_have_value("unfinished")
    assert await session.waiting() == ["yes", "and", "stop now"]


async def test_the_first_message_starts_the_agent_and_the_rest_follow_from_another_page(
    screen, agents, board
):
    await board.steps("Work")
    task = await board.create()
    await composer_of(screen, task)
    link = await screen.hold("taskMessage")

    await enter(screen, "first", "second", "third")
    await lose_the_answer(link)
    await screen.open(f"/workflows/{board.workflow_id}")
    await expect(on_its_way(screen)).to_have_text(["first", "second", "third"])
    await screen.page.unroute_all()
    await screen.page.reload()

    first, *rest = await finish_turns(agents, 3)
    assert (first.endswith("first"), rest) == (True, ["second", "third"])
    await expect(on_its_way(screen)).to_have_count(0)
    assert await (await Session.of(board, task)).waiting() == []


async def test_a_refused_message_holds_up_the_next_until_it_is_sent_again_or_taken_back(
    screen, agents, board
):
    session, _ = await busy_session(agents, board)
    await limit_queues(board, 1)
    box = await composer_of(screen, session.task)

    await enter(screen, "A", "B", "C")

    await expect(on_its_way(screen, "state")).to_contain_text(["Not sent.", "Waits for the one above"])
    await limit_queues(board, 2)
    await screen.press(screen.button("Send again"))
    await expect(on_its_way(screen)).to_have_text(["C"])
    await box.fill("D")
    await screen.press(screen.button("Edit", screen.page.locator(".outgoing")))
    await expect(box).to_have_value("C\n\nD")
    await expect(on_its_way(screen)).to_have_count(0)
    assert await session.waiting() == ["A", "B"]


async def test_a_drafts_attachments_survive_a_reload(screen, agents, board, tmp_path):
    session, turn = await busy_session(agents, board)
    box, files = await composer_of(screen, session.task), screen.page.locator("#composer .files button")
    paths = [tmp_path / "one.png", tmp_path / "two.png"]
    for path in paths:
        path.write_bytes(path.stem.encode())
    await box.fill("Look")
    await screen.page.locator("#composer [type=file]").set_input_files(paths)
    await expect(files).to_have_count(2)

    await screen.page.reload()
    await screen.press(screen.button("Remove one.png"))
    await screen.page.reload()
    await expect(files).to_have_text(["two.png"])
    await box.press("Enter")
    turn.finish()

    turn = await agents.next_turn()
    assert (turn.prompt, pictures_in(turn)) == ("Look", [b"two"])
    await screen.page.reload()
    await expect(files).to_have_count(0)


async def test_new_tasks_typed_quickly_keep_their_words_and_steps_and_are_made_once(screen, board):
    to_do, doing, done = await board.steps("To do", "Doing", "Done")
    await screen.open(f"/workflows/{board.workflow_id}")
    link, page = await screen.hold("taskCreate"), screen.page

    await screen.press(screen.button("New task in Done"))
    await page.keyboard.press("Escape")
    await page.keyboard.press("c")
    await enter(screen, "First")
    await screen.press(screen.button("New task in Doing"))
    await page.keyboard.type("The second")
    await lose_the_answer(link)
    await link.restore()
    await expect(on_its_way(screen)).to_have_count(0)
    await enter(screen, " one")

    await expect(screen.titles(doing)).to_have_text(["The second one"])
    await expect(screen.titles(to_do)).to_have_text(["First"])

    await screen.press(screen.button("New task in Done"))
    await page.keyboard.type("Left")
    await page.reload()
    await screen.press(screen.button("New task"))
    await expect(page.get_by_label("Title")).to_have_value("Left")
    await screen.press(screen.button("Create"))
    await expect(screen.titles(to_do)).to_have_text(["First", "Left"])
    assert await board.admitted(done) == []


async def test_a_refused_task_waits_while_the_next_is_typed(screen, board):
    await board.steps(step("Backlog", limit=1), step("Review", limit=1, pull_from="Backlog", isStart=True))
    await board.create(2)
    await screen.open(f"/workflows/{board.workflow_id}")
    link, title = await screen.hold("taskCreate"), screen.page.get_by_label("Title")

    await enter(screen, "cRefused")
    await screen.page.keyboard.type("cNext")
    await (await link.next()).release()

    await expect(on_its_way(screen, "state")).to_contain_text("are full")
    await expect(title).to_have_value("Next")
    await screen.press(screen.button("Close"))
    await screen.press(screen.button("Edit", screen.page.locator(".outgoing")))
    await expect(title).to_have_value("Refused")
    await expect(on_its_way(screen)).to_have_text(["Next"])


async def test_steps_typed_quickly_are_added_in_order(screen, board):
    await board.steps("Work")
    await screen.open(f"/workspaces/{board.id}/settings/workflows?edit={board.workflow_id}")
    link, field = await screen.hold("stepCreate"), screen.page.get_by_label("New step")
    await field.focus()

    await enter(screen, "Check", "work", "Ship")
    await screen.page.keyboard.type("Do")
    await (await link.next()).cut()
    await link.restore()

    await expect(screen.page.locator(".row .title")).to_have_text(["Work", "Check", "Ship"])
    await expect(on_its_way(screen, "state")).to_contain_text(["Another step is named Work."])
    await expect(field).to_have_value("Do")
    await screen.press(screen.button("Edit", screen.page.locator(".outgoing")))
    await expect(field).to_have_value("work")
    await screen.press(screen.button("Discard"))
    await expect(on_its_way(screen)).to_have_count(0)


async def test_a_step_whose_answer_was_lost_is_not_said_to_be_refused(screen, board):
    await board.steps("Work")
    await screen.open(f"/workspaces/{board.id}/settings/workflows?edit={board.workflow_id}")
    link = await screen.hold("stepCreate")
    await screen.page.get_by_label("New step").focus()

    await enter(screen, "Check", "Ship")
    await lose_the_answer(link)
    await link.restore()

    await expect(screen.page.locator(".row .title")).to_have_text(["Work", "Check", "Ship"])
    await expect(on_its_way(screen)).to_have_count(0)


async def test_subtasks_typed_quickly_keep_their_words_and_steps_and_are_made_once(screen, board):
    plans, work = await board.steps("Plans", "Work")
    parent = await board.create(title="Parent")
    await screen.open(f"/tasks/{parent}?view=details")
    link, field = await screen.hold("taskCreate"), screen.page.get_by_label("New subtask")
    await screen.page.get_by_label("Where it begins").select_option(label="Work")
    await field.focus()

    await enter(screen, "One", "Two", "Three")
    await screen.page.keyboard.type("Fo")
    await lose_the_answer(link)
    await link.restore()

    await expect(screen.page.locator("#subtasks .title")).to_have_text(["One", "Two", "Three"])
    assert [task.title for task in await board.column(work)] == ["One"]
    assert [task.title for task in await board.column(plans)] == ["Parent", "Two", "Three"]
    await screen.press(screen.link("History"))
    await expect(field).to_have_count(0)
    await screen.press(screen.link("Details"))
    await expect(field).to_have_value("Fo")


async def test_a_refused_subtask_is_taken_back_with_its_step(screen, board):
    await board.steps(step("Plans", limit=1), step("Work", limit=1, pull_from="Plans"))
    parent, _ = await board.create(2)
    await screen.open(f"/tasks/{parent}?view=details")
    field, where = screen.page.get_by_label("New subtask"), screen.page.get_by_label("Where it begins")
    await where.select_option(label="Work")
    await field.focus()

    await enter(screen, "One")

    await expect(on_its_way(screen, "state")).to_contain_text("full")
    await screen.press(screen.button("Edit", screen.page.locator(".outgoing")))
    await expect(field).to_have_value("One")
    await expect(where.locator("option:checked")).to_have_text("Work")


async def test_what_is_typed_while_a_form_is_saved_stays_for_the_next_save(screen, board):
    await board.steps("Work")
    task = await board.create(title="Old")
    await screen.open(f"/tasks/{task}?view=details")
    link, title = await screen.hold("taskUpdate"), screen.page.get_by_label("Title", exact=True)

    await title.fill("New")
    await title.press("Enter")
    request = await link.next()
    await title.fill("Old")
    await title.press("Enter")
    await request.release()
    request = await link.next()
    await expect(screen.page.locator("h1")).to_have_text("New")
    await title.fill("Unsaved")
    await request.release()

    await expect(screen.button("Save")).to_be_enabled()
    await expect(screen.page.locator("h1")).to_have_text("Old")
    await expect(title).to_have_value("Unsaved")


async def test_a_comment_and_a_review_keep_later_words_and_are_sent_once(screen, agents, board, tmp_path):
    it, page = await Reviewed.after(board, agents, tmp_path, "echo one > a.txt"), screen.page
    await screen.open(f"/tasks/{it.task}?view=changes")
    link, box = await screen.hold("commentCreate", "taskRequestChanges"), page.get_by_role("textbox")

    await screen.press(page.locator(".line.added b").last)
    await page.keyboard.type("Why")
    await page.keyboard.press("Control+Enter")
    await page.keyboard.type(" one?")
    await (await link.next()).release()
    await expect(screen.button("Save")).to_be_enabled()
    await box.press("Control+Enter")
    await expect(page.locator(".changed .comment .text")).to_have_text(["Why one?"])
    assert len((await review_of(board, it.task))["comments"]) == 1

    await screen.press(screen.button("Request changes"))
    await box.fill("Again")
    await box.press("Control+Enter")
    await lose_the_answer(link)
    await expect(page.locator("#request").get_by_role("alert")).to_contain_text("did not answer")
    await box.press("Control+Enter")
    await (await link.next()).release()

    await expect(page.locator("#request")).to_be_hidden()
    assert "Again" in (await agents.next_turn()).prompt
    assert await (await Session.of(board, it.task)).waiting() == []
