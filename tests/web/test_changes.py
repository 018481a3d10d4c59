"""The Changes view, where a person reviews."""

import os
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.async_api import expect

from support.git import sh
from support.reviews import Reviewed
from wipline.web import patches
from wipline.web.colours import COLOURIST

BASE = """cat > upload.py <<'END'
import logging

import requests

log = logging.getLogger(__name__)


def upload(path, url):
    # The server closes idle connections.
    with open(path, "rb") as file:
        return requests.put(url, data=file, timeout=30)
END"""
WORK = """cat > upload.py <<'END'
import logging
import time

import requests

log = logging.getLogger(__name__)


def upload(path, url, tries=3):
    # The server closes idle connections.
    for attempt in range(tries):
        try:
            with open(path, "rb") as file:
                return requests.put(url, data=file, timeout=30)
        except requests.Timeout:
            log.warning("<b>%s</b> timed out", path)
            time.sleep(2**attempt)
END
seq 1500 > uv.lock; printf 'a\\r\\nb\\342\\200\\256c' > 'windows <i>.txt'
mkdir x; for each in $(seq 10 69); do echo "value = $each" > x/part$each.py; done
"""


def section(screen, path):
    return screen.page.locator(".changed").filter(has=screen.page.locator(".name", has_text=path))


async def picture(screen, name):
    assert await screen.misfits() == []
    if folder := os.environ.get("SCREENSHOTS"):
        await screen.page.screenshot(
            path=Path(folder, f"{'phone' if screen.is_phone else 'desk'}-{name}.png")
        )


async def test_a_review_goes_from_comments_through_a_new_version_to_an_approval(
    screen, board, agents, tmp_path
):
    it, page = await Reviewed.after(board, agents, tmp_path, WORK, BASE), screen.page
    await screen.open(f"/tasks/{it.task}?view=changes")
    upload, box = section(screen, "upload.py"), page.get_by_role("textbox", name="Comment")
    sleep = upload.locator(".line", has_text="time.sleep")
    await expect(upload.locator(".line.added .s").last).to_have_text('"<b>%s</b> timed out"')
    await expect(screen.link("Open in VS Code")).to_have_attribute(
        "href", f"vscode://file{quote(str(it.folder))}"
    )
    await expect(section(screen, "windows <i>.txt").locator("[data-code]")).to_have_count(2)
    await picture(screen, "review")

    await screen.press(sleep.locator("b").last)
    await box.fill("<i>Not</i> after the last try.")
    await screen.press(screen.button("Save"))
    await expect(upload.locator(".comment .text")).to_be_visible()
    await page.reload()
    await screen.press(screen.button("Edit", upload))
    await box.fill("<i>Raise</i> after the last try.")
    await box.press("Control+Enter")
    await expect(upload.locator(".line:has-text('time.sleep') + .comment .text")).to_have_text(
        "<i>Raise</i> after the last try."
    )
    await upload.locator(".lines").focus()
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        await page.keyboard.press(key)
    await page.keyboard.type("Still being typed")
    await picture(screen, "review-comments")

    sh(it.folder, "sed -i '1i # By hand' upload.py")
    await page.evaluate("dispatchEvent(new Event('focus'))")
    await expect(page.locator("#outdated")).to_be_visible()
    await expect(upload).not_to_contain_text("By hand")
    await screen.press(screen.button("Approve"))
    await screen.press(screen.button("Approve", page.locator("#confirm")))
    await expect(page.locator("#verdicts .problem")).to_contain_text("Look at them again")
    await picture(screen, "review-outdated")
    await screen.press(screen.button("Show the latest"))
    await expect(upload).to_contain_text("By hand")
    await expect(upload.locator(".line:has-text('import time') + form textarea")).to_have_value(
        "Still being typed"
    )

    await screen.press(screen.button("Request changes"))
    await page.get_by_role("textbox", name="Summary").fill("Nearly.")
    await screen.press(screen.button("Send"))
    prompt = await it.next_turn("echo '    raise TimeoutError(path)' >> upload.py")
    assert prompt.endswith(
        "Nearly.\n\n`upload.py:3`\n> `import time`\n\nStill being typed\n\n"
        "`upload.py:18`\n> `            time.sleep(2**attempt)`\n\n<i>Raise</i> after the last try."
    )

    await screen.press(screen.button("Show the latest"))
    await screen.press(screen.link("Since my last review"))
    await expect(page.locator(".line:is(.added, .removed) code")).to_have_text(["raise TimeoutError(path)"])
    await page.emulate_media(color_scheme="dark")
    await picture(screen, "review-since")
    await screen.press(screen.button("Approve"))
    await board.until_task(it.task, lambda now: now.workflowStepId == it.done)


@pytest.mark.parametrize("device", ["desk"], indirect=True)
async def test_a_viewer_reaches_every_file_and_line_and_can_change_nothing(screen, board, agents, tmp_path):
    it, page = await Reviewed.after(board, agents, tmp_path, WORK, BASE), screen.page
    await screen.sign_in((await board.as_a("VIEWER")).client)
    await screen.open(f"/tasks/{it.task}?view=changes")
    lock = section(screen, "uv.lock")
    await expect(page.locator(".names p")).to_contain_text("Files: 63")
    await expect(lock.locator(".line")).to_have_count(0)

    await screen.press(page.locator(".names a", has_text="uv.lock"))
    await expect(lock.locator(".line")).to_have_count(1_000)
    await lock.locator(".line").last.scroll_into_view_if_needed()
    await expect(lock.locator(".line").last).to_have_text("15001500")
    await page.locator(".names a", has_text="part26.py").scroll_into_view_if_needed()
    await screen.press(page.locator(".names a", has_text="part69.py"))

    await expect(section(screen, "part69.py").locator(".line code")).to_have_text("value = 69")
    await expect(page.locator(".names a")).to_have_count(63)
    await expect(page.locator("#changes button, #verdict")).to_have_count(0)
    assert (await (await page.request.get(f"{screen.url}/tasks/{it.task}/diff")).text()).count(
        "diff --git"
    ) == 63


@pytest.mark.slow
def test_a_file_that_its_lexer_cannot_finish_stays_plain():
    assert COLOURIST.runs_in([("long.py", ["a = (1, 2)\n" * 300_000]), ("short.py", ["if"])]) == [
        None,
        [[["k", 2]]],
    ]
    COLOURIST._process.kill()
    for expected in ("if", '<span class="k">if</span>'):
        (drawn,) = patches.draw([("a.py", "@@ -0,0 +1 @@\n+if\n")])
        assert drawn.hunks[0][1][0].code == expected
