"""What the transcript shows of prompts, answers and the ends of turns."""

import base64

import pytest
from playwright.async_api import expect

from support.full_board import FORM
from support.sessions import take_over
from support.turns import busy_session, idle_session, picture, say_and_store
from wipline.web import markdown, transcripts

at_a_desk = pytest.mark.parametrize("device", ["desk"], indirect=True)

PIXEL = base64.b64decode("R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==")
PAGE = {"name": "a päge.html", "mimeType": "text/html", "base64": base64.b64encode(b"<script>").decode()}


async def test_a_prompt_is_shown_as_typed_with_its_attachments(screen, agents, board):
    session, turn = await busy_session(agents, board, launch={"attachments": [picture(PIXEL)]})
    turn.finish()
    await screen.open(f"/tasks/{session.task}")
    typed = "Fix __init__.py and **kwargs**\n# not C:\\_tmp"

    await session.enqueue(typed, attachments=[PAGE])

    await expect(screen.page.locator(".attached")).to_have_text(["shot.png", PAGE["name"]])
    assert await screen.page.locator(".prompt .prose").last.inner_text() == typed
    await expect(screen.page.locator(".attached img")).to_have_js_property("naturalWidth", 1)
    file = await screen.page.request.get(screen.url + await screen.link(PAGE["name"]).get_attribute("href"))
    assert (await file.body(), file.headers["content-type"]) == (b"<script>", "application/octet-stream")
    assert file.headers["content-disposition"] == "attachment; filename*=UTF-8''a%20p%C3%A4ge.html"


@at_a_desk
@pytest.mark.usefixtures("servers")
async def test_a_turn_that_ends_badly_is_marked_where_it_ended(screen, agents, board, monkeypatch):
    session = await idle_session(agents, board)
    await screen.open(f"/tasks/{session.task}")
    ends = screen.page.locator(".block.end")

    async def begin(text):
        await session.enqueue(text)
        await say_and_store(session, turn := await agents.next_turn(), f"On {text}")
        await expect(screen.page.get_by_text(f"On {text}", exact=True)).to_be_visible()
        return turn

    await begin("one")
    await session.cancel()
    await expect(ends).to_have_text(["This turn was cancelled."])
    (await begin("two")).tell(exit=1)
    await expect(ends.nth(1)).to_contain_text("This turn failed.")
    await begin("three")
    await take_over(session)
    await expect(ends.nth(2)).to_have_text("This turn was cut off. Its server stopped.")

    monkeypatch.setattr(transcripts, "ENTRIES", 4)
    await screen.page.reload()
    blocks, earlier = screen.page.locator(".block"), screen.button("Show earlier")
    await expect(ends).not_to_have_count(0)
    while await earlier.is_visible():
        shown = await blocks.count()
        await screen.press(earlier)
        await expect(blocks).not_to_have_count(shown)
    await expect(screen.page.locator(".block:has(+ .end)")).to_have_text(["On one", "On two", "On three"])


@at_a_desk
async def test_an_answer_is_shown_in_words(screen, agents, board):
    session, turn = await busy_session(agents, board)
    await screen.open(f"/tasks/{session.task}")

    turn.tell(elicit="Which one?", schema=FORM)
    await session.answer({"database": "SQLite", "reason": "It is small."})

    await expect(screen.page.locator(".block.answer")).to_have_text(
        "Answered: Database: SQLite Why: It is small."
    )


@pytest.mark.parametrize("text", ["__init__.py", "_private_ and __dunder__", "a/*/b/*/c.py", "2*3*4"])
def test_markdown_leaves_names_as_they_were_typed(text):
    assert (markdown.as_html(text), markdown.as_text(text)) == (f"<p>{text}</p>\n", text)


def test_stars_still_give_emphasis():
    assert markdown.as_html("**a**/b (*c*)") == "<p><strong>a</strong>/b (<em>c</em>)</p>\n"
