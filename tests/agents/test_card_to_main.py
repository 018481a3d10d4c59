"""The whole job, with the real Claude Code in its sandbox and a person in Chromium."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from playwright.async_api import expect

from support.board import Board
from support.browser import DESK, Screen, chromium
from support.git import commit, fresh_clone, git
from support.merging import first_parents
from support.real_agents.boards import commit_files, only
from support.real_agents.model import say
from support.sandboxes import sandbox_of

TEST = "from greeting import greet\n\nassert greet('world').lower().startswith('hello'), 'not a greeting'\n"


def greeting(text):
    return f'def greet(name):\n    return f"{text}"\n'


@pytest.fixture
async def screen(client):
    if not (program := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        pytest.skip("Install Chromium, as `chromium` on PATH, to run this test.")
    async with chromium(program) as browser:
        screen = await Screen.new(browser, DESK)
        await screen.sign_in(client)
        yield screen
        assert screen.errors == []


async def picture(screen, name):
    if folder := os.environ.get("SCREENSHOTS"):
        await screen.page.screenshot(path=Path(folder, f"desk-{name}.png"))


@only("claude-code")
async def test_a_card_goes_through_a_failing_check_a_comment_and_a_conflict_to_main(
    agent, screen, client, project
):
    commit_files(project, {"greeting.py": greeting("hello"), "check.py": TEST})
    prompts = []

    def writes(text):
        def first_reply(request):
            prompts.append(request.text)
            return agent.run(f"cat >greeting.py <<'END'\n{greeting(text)}END")

        return [first_reply, say("Done.")]

    for text in ("Goodbye {name}", "Hello {name}", "Hello, {name}", "Hello, {name}!"):
        agent.model.script(*writes(text))
    board, page = await Board.new(client), screen.page
    await board.profile(preset=agent.preset, allowedTools=["EDIT", "EXECUTE"], otherTools="DENY")

    await screen.open(f"/workspaces/{board.id}")
    await screen.press(page.get_by_role("radio", name="Review and merge"))
    await page.get_by_role("textbox", name="Check command").fill(f"{sys.executable} check.py")
    await page.get_by_label("Repository folder").fill(str(project))
    await page.get_by_label("First task").fill("Greet by name")
    await picture(screen, "first-form-merging")
    await screen.press(screen.button("Create the board"))

    facts = page.locator("#task > header .facts")
    await expect(facts).to_have_text(re.compile(r"Needs approval\s+Check passed"), timeout=90_000)
    assert "AssertionError: not a greeting" in prompts[1]
    await picture(screen, "checked")

    await screen.press(screen.link("Changes"))
    await screen.press(page.locator(".line.added", has_text="Hello {name}").locator("b").last)
    await page.get_by_role("textbox", name="Comment").fill("It needs a comma.")
    await screen.press(screen.button("Save"))
    await expect(page.locator(".changed .comment .text")).to_be_visible()
    await screen.press(screen.button("Request changes"))
    await screen.press(screen.button("Send"))
    (task,) = await board.tasks()

    async def look_after(turns):
        await board.until_task(task, lambda now: len(prompts) == turns and now.waitReason == "NEEDS_APPROVAL")
        await screen.open(f"/tasks/{task}?view=changes")

    await look_after(3)
    assert re.search(r"greeting\.py:2.*It needs a comma", prompts[2])
    commit(project, "greeting.py", greeting("hello!"))
    await page.reload()
    await expect(page.locator("#conflicts")).to_contain_text("greeting.py")
    await picture(screen, "conflict")
    await screen.press(screen.button("Approve"))

    await look_after(4)
    assert "These files conflict with it" in prompts[3]
    await expect(page.locator(".line.removed")).to_contain_text("hello!")
    await screen.press(screen.button("Approve"))

    await expect(facts).to_contain_text("Merged as", timeout=60_000)
    assert first_parents(project) == ["Add files", "Write greeting.py", "Greet by name"]
    assert fresh_clone(project, "main") == {
        "README.md": b"first\n",
        "check.py": TEST.encode(),
        "greeting.py": greeting("Hello, {name}!").encode(),
    }
    assert git(project, "status", "--short") == ""
    assert (await sandbox_of(board, task))["confinement"] == "SANDBOX"
