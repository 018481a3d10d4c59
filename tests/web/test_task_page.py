import asyncio
import sys

import pytest
from playwright.async_api import expect

from support.board import step
from support.full_board import FORM
from support.git import new_repository
from support.turns import WORK, busy_session, idle_session, pictures_in, say_and_store, update_profile
from support.watches import recording_service
from support.workplaces import add_repository, work_in
from wipline.web import transcripts

at_a_desk = pytest.mark.parametrize("device", ["desk"], indirect=True)


def message_box(screen):
    return screen.page.get_by_role("textbox", name="Message")


def call(turn, id, **fields):
    turn.tell(
        update={
            "sessionUpdate": "tool_call" if "title" in fields else "tool_call_update",
            "toolCallId": id,
            **fields,
        }
    )


async def test_the_transcript_grows_live_as_markdown_with_its_tool_calls(screen, agents, board):
    session, turn = await busy_session(agents, board)
    await screen.open(f"/tasks/{session.task}")
    page = screen.page

    turn.say("It is **bo")
    await expect(page.get_by_text("It is **bo")).to_be_visible()
    turn.say("ld**.")
    await expect(page.locator(".message strong")).to_have_text("bold")

    call(turn, "1", title="Run tests", status="in_progress", rawInput={"command": "pytest"})
    call(turn, "2", title="Read it", status="completed")
    await screen.press(page.get_by_text("Run tests"))
    turn.say("Waiting.")
    await expect(page.get_by_text("Waiting.")).to_be_visible()
    call(turn, "1", status="failed", rawOutput="1 failed")

    await expect(page.locator(".tool_call .state")).to_have_text(["Failed", "Completed"])
    await expect(page.locator(".tool_call [open] pre")).to_have_text(["command: pytest", "1 failed"])
    await expect(page.locator(".block")).to_have_count(5)


@at_a_desk
async def test_a_long_transcript_begins_at_its_end_and_goes_back_on_request(
    screen, agents, board, monkeypatch
):
    monkeypatch.setattr(transcripts, "ENTRIES", 8)
    session, turn = await busy_session(agents, board)
    for number in range(10):
        call(turn, str(number), title=f"Call {number}", status="completed")
    await say_and_store(session, turn, "Half way.")
    await screen.open(f"/tasks/{session.task}")
    calls = screen.page.locator(".tool_call .name")
    await expect(calls.first).to_have_text("Call 4")

    for number in range(10, 30):
        call(turn, str(number), title=f"Call {number}", status="completed")
    await expect(screen.page.get_by_text("Call 29")).to_be_in_viewport()
    await screen.press(screen.button("Show earlier"))

    await expect(calls).to_have_text([f"Call {number}" for number in range(30)])
    await expect(screen.button("Show earlier")).to_be_hidden()


async def test_markup_stays_text_and_no_outside_image_is_loaded(screen, agents, board):
    with recording_service() as outside:
        markup = (
            f'"><img src="{outside.url}/tag" onerror="document.title=1"><script>document.title=1</script>'
        )
        await board.steps(WORK | {"name": "<i>Work</i>"})
        session, turn = await busy_session(agents, board, title=markup)
        await session.enqueue(markup)
        await screen.open(f"/tasks/{session.task}")
        call(turn, "1", title=markup, rawInput=markup)
        turn.say(f"{markup}\n\n![a picture]({outside.url}/markdown) [run](javascript:alert(1))")
        turn.tell(elicit=markup, schema={"properties": {markup: {"description": markup, "enum": [markup]}}})

        await expect(screen.page.locator(".alert .cause")).to_have_text(markup)
        await expect(screen.page.locator(".message")).to_contain_text(markup)
        await expect(screen.page.locator(".message a")).to_have_text(["a picture"])
        await expect(screen.page.get_by_role("heading", level=1)).to_have_text(markup)
        for path in (None, f"/workflows/{board.workflow_id}", f"/workspaces/{board.id}/needs-you"):
            if path:
                await screen.open(path)
            await expect(screen.page.locator("body img, body script, i:not(:empty)")).to_have_count(0)
    assert outside.requests == []


async def test_a_form_from_the_agent_is_filled_in_or_declined(screen, agents, board):
    session, turn = await busy_session(agents, board)
    await screen.open(f"/tasks/{session.task}")

    turn.tell(elicit="Which one?", schema=FORM)
    await screen.page.get_by_label("Database").select_option(label="SQLite")
    await session.enqueue("Meanwhile")
    await expect(screen.page.get_by_text("Meanwhile")).to_be_visible()
    await screen.press(screen.button("Answer"))
    assert await turn.next_answer() == {"action": "accept", "content": {"database": "SQLite"}}

    turn.tell(elicit="And now?", schema=FORM)
    await expect(screen.page.locator(".cause")).to_have_text("And now?")
    await screen.press(screen.button("Decline"))
    assert await turn.next_answer() == {"action": "decline"}


async def test_a_failed_launch_shows_why_and_retry_starts_it(screen, scripted, board):
    profile = await board.profile([sys.executable, "-c", "raise SystemExit('No licence.')"])
    await board.steps(WORK)
    await screen.open(f"/tasks/{await board.create()}")
    await expect(screen.page.get_by_role("region", name="Launch failed", exact=True)).to_contain_text(
        "No licence."
    )
    await update_profile(board, profile, command=scripted.command)

    await screen.press(screen.button("Retry"))

    await scripted.next_turn()
    await expect(screen.page.locator("#failure")).to_have_count(0)
    await expect(screen.page.locator("#task .chip")).to_have_text("Running")


async def test_the_composer_starts_an_agent_and_sends_attachments(screen, agents, board):
    await board.steps("To do")
    await screen.open(f"/tasks/{await board.create(title='The task itself')}")
    await screen.press(screen.button("Start agent"))
    (first := await agents.next_turn()).finish()
    files = [{"name": name, "mimeType": "image/png", "buffer": name.encode()} for name in ("a.png", "b.png")]

    async with screen.page.expect_file_chooser() as chooser:
        await screen.press(screen.button("Attach files"))
    await (await chooser.value).set_files(files)
    await screen.press(screen.button("Remove a.png"))
    await message_box(screen).fill("Look at this")
    await screen.press(screen.button("Send"))

    turn = await agents.next_turn()
    assert (first.prompt, turn.prompt, pictures_in(turn)) == ("The task itself", "Look at this", [b"b.png"])
    await expect(message_box(screen)).to_have_value("")
    await expect(screen.button("Remove b.png")).to_have_count(0)


@at_a_desk
async def test_a_draft_outlives_another_tab_and_a_reload(screen, agents, board):
    session = await idle_session(agents, board)
    await screen.open(f"/tasks/{session.task}")
    await message_box(screen).fill("Not yet")

    await screen.press(screen.link("Changes"))
    await expect(screen.page.get_by_text("No changes yet")).to_be_visible()
    await screen.page.go_back()
    await expect(message_box(screen)).to_have_value("Not yet")
    await expect(screen.page.locator(".prompt")).to_contain_text(session.task.title)
    await screen.page.reload()

    await expect(message_box(screen)).to_have_value("Not yet")


async def test_the_diff_appears_when_the_turn_ends(screen, agents, board, tmp_path):
    await board.steps(WORK)
    await work_in(board, await add_repository(board, path=str(new_repository(tmp_path / "project"))))
    session, turn = await busy_session(agents, board)
    await screen.open(f"/tasks/{session.task}?view=changes")

    await turn.answer_to(shell="echo '++ second' > README.md")
    turn.finish()

    await expect(screen.page.locator(".changed .name")).to_have_text("README.md")
    await expect(screen.page.locator(".line code")).to_have_text(["first", "++ second"])


async def test_a_note_on_the_workplace_appears_when_the_turn_ends(screen, agents, board, tmp_path):
    await board.steps(WORK)
    await work_in(board, await add_repository(board, path=str(new_repository(tmp_path / "project"))))
    session, turn = await busy_session(agents, board)
    await screen.open(f"/tasks/{session.task}")

    await turn.answer_to(shell="rm -rf .git")
    turn.finish()

    await expect(screen.page.locator("#notes")).to_contain_text("The diff does not show the last turn.")


async def test_the_stepper_moves_a_task_into_a_full_steps_queue(screen, board):
    _, test = await board.steps("Improve", step("Test", limit=1))
    await board.create(into=test)
    await screen.open(f"/tasks/{await board.create()}")

    await screen.press(screen.button("Test"))

    await expect(screen.page.locator("#task .facts").get_by_text("Queued for Test")).to_be_visible()
    await expect(screen.button("Test")).to_have_attribute("aria-current", "step")


async def test_an_edit_saves_only_what_was_changed(screen, board):
    await board.steps("To do")
    task = await board.create(description="\nOld\r\n")
    await screen.open(f"/workflows/{board.workflow_id}")
    await screen.choose(task, "Edit")
    await screen.page.get_by_label("Title").fill("Renamed")
    await board.update(task, description="From someone else", priority="HIGH")

    await screen.press(screen.button("Save"))

    await expect(screen.page.get_by_role("heading", level=1)).to_have_text("Renamed")
    await expect(screen.page.get_by_label("Description")).to_have_value("From someone else")
    assert (await board.task(task)).priority == "HIGH"


async def test_a_task_is_archived_and_deleted_from_its_page(screen, board):
    await board.steps("To do")
    task = await board.create()
    await screen.open(f"/tasks/{task}")
    menu = screen.button(f"Actions for {task.title}")

    await screen.press(menu)
    await screen.press(screen.button("Archive"))
    await expect(screen.page.locator("#task .chip")).to_have_text("Archived")
    await screen.press(menu)
    await screen.press(screen.button("Delete"))
    await screen.press(screen.button("Delete", screen.page.get_by_role("dialog")))

    await expect(screen.page.get_by_text("No tasks")).to_be_visible()
    assert await board.task(task) is None


@at_a_desk
async def test_a_forms_fields_may_be_named_like_the_properties_of_a_form(screen, agents, board):
    session, turn = await busy_session(agents, board)
    await screen.open(f"/tasks/{session.task}")
    answer = {"dataset": "Sales", "reset": "Never", "matches": "All"}

    turn.tell(elicit="Which?", schema={"properties": {name: {"type": "string"} for name in answer}})
    for name, text in answer.items():
        await screen.page.get_by_label(name).fill(text)
    await screen.press(screen.button("Answer"))

    await expect(screen.page.locator(".alert")).to_have_count(0)
    assert await turn.next_answer() == {"action": "accept", "content": answer}


@at_a_desk
async def test_an_edit_and_an_answer_outlive_a_look_at_another_tab(screen, agents, board):
    session, turn = await busy_session(agents, board)
    turn.tell(elicit="Which one?", schema=FORM)
    await screen.open(f"/tasks/{session.task}")
    page = screen.page

    await page.get_by_label("Why").fill("Half an answer")
    await screen.press(screen.link("Details"))
    await page.get_by_label("Description").fill("Half an edit")
    await page.go_back()
    await expect(page.get_by_label("Why")).to_have_value("Half an answer")
    await page.go_forward()

    await expect(page.get_by_label("Description")).to_have_value("Half an edit")


@at_a_desk
async def test_a_message_that_is_sent_while_another_tab_opens_is_no_longer_a_draft(screen, agents, board):
    session, _ = await busy_session(agents, board)
    await screen.open(f"/tasks/{session.task}")
    held = asyncio.Queue()
    await screen.page.route("**/graphql", held.put, times=1)
    await message_box(screen).fill("Slowly")
    await message_box(screen).press("Enter")
    await screen.press(screen.link("Changes"))
    await expect(screen.page.get_by_text("No changes yet")).to_be_visible()

    async with screen.page.expect_response(screen.page.url):
        await (await held.get()).continue_()
    await screen.press(screen.link("Conversation"))

    await expect(screen.page.locator("#messages .text")).to_have_text(["Slowly"])
    await expect(message_box(screen)).to_have_value("")


@at_a_desk
async def test_a_heavy_transcript_begins_at_its_end_too(screen, agents, board):
    session, turn = await busy_session(agents, board)
    for number in range(8):
        call(turn, str(number), title=f"Call {number}", status="completed", rawOutput="x" * 45_000)
        turn.say("A line of the answer. " * 2_000)
    call(turn, "last", title="Call 8", status="completed")
    await say_and_store(session, turn, "The end.")
    await screen.open(f"/tasks/{session.task}")
    calls = screen.page.locator(".tool_call .name")
    assert 0 < await calls.count() < 8

    await screen.press(screen.button("Show earlier"))

    await expect(calls).to_have_text([f"Call {number}" for number in range(9)])


@at_a_desk
async def test_a_late_update_of_a_finished_call_is_not_another_call(screen, agents, board):
    session, turn = await busy_session(agents, board)
    call(turn, "1", title="Read it", status="completed")
    await say_and_store(session, turn, "One.")
    await screen.open(f"/tasks/{session.task}")

    call(turn, "1", rawOutput="Late")
    turn.say(" Two.")

    await expect(screen.page.get_by_text("Two.")).to_be_visible()
    await expect(screen.page.locator(".tool_call .name")).to_have_text(["Read it"])


@at_a_desk
async def test_a_call_is_not_running_once_its_turn_is_over(screen, agents, board):
    session, turn = await busy_session(agents, board)
    await screen.open(f"/tasks/{session.task}")
    call(turn, "1", title="Run tests", status="in_progress")
    state = screen.page.locator(".tool_call .state")
    await expect(state).to_be_visible()

    await screen.press(screen.button("Cancel"))

    await expect(state).to_be_hidden()


@at_a_desk
async def test_a_failed_turn_goes_on_in_a_new_conversation(screen, agents, board):
    session, turn = await busy_session(agents, board)
    turn.tell(error="Prompt is too long")
    await session.until_state("FAILED")
    await screen.open(f"/tasks/{session.task}")

    await screen.press(screen.page.locator("[popovertarget=task-menu]"))
    await screen.press(screen.button("New conversation"))
    await screen.press(screen.button("New conversation", screen.page.get_by_role("dialog")))

    assert "Your earlier conversation" in (await agents.next_turn()).prompt
