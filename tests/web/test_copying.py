"""Copy buttons, with the browser's clipboard API and without it, as on plain http."""

import pytest
from playwright.async_api import expect

from support.browser import DESK

NO_CLIPBOARD = "delete Navigator.prototype.clipboard"


@pytest.fixture
def device():
    return DESK


async def pasted(screen):
    page = await screen.page.context.new_page()
    await page.set_content("<textarea autofocus></textarea>")
    await page.locator("textarea").press("Control+V")
    return await page.locator("textarea").input_value()


@pytest.mark.parametrize("script", ["", NO_CLIPBOARD], ids=["secure", "plain http"])
async def test_a_new_tokens_secret_is_copied(screen, board, script):
    page = screen.page
    await page.add_init_script(script)
    await screen.open(f"/workspaces/{board.id}/settings/tokens?edit=new")
    await page.get_by_label("Name").fill("Wall")
    await screen.press(screen.button("Create"))

    await screen.press(screen.button("Copy"))

    await expect(screen.button("Copied")).to_be_visible()
    assert await pasted(screen) == await page.locator("#token-secret").input_value() != ""


async def test_text_outside_a_field_is_copied_on_plain_http_and_a_failure_is_told(screen, board):
    page = screen.page
    await page.add_init_script(NO_CLIPBOARD)
    await screen.open(f"/workspaces/{board.id}/settings/watches?edit=new")
    await page.locator("[name=kind]").select_option(label="webhook")
    button = page.locator("[data-copies=key-command]")

    await screen.press(button)
    assert await pasted(screen) == "echo whsec_$(openssl rand -base64 32)"
    await page.evaluate("() => { document.execCommand = () => false; }")
    await screen.press(button)

    await expect(button).to_have_text("Selected. Copy it by hand")
