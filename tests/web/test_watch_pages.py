"""What a watch's page tells of its webhook, its name and its next run."""

import asyncio
import os
import re
import sys
from pathlib import Path

import pytest
from playwright.async_api import expect

from support.watches import create_watch, listed, poll, titles

KEY = f"whsec_{'Ab+/' * 10}Abc="
at_a_desk = pytest.mark.parametrize("device", ["desk"], indirect=True)


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", KEY)


async def open_watches(screen, board, query=""):
    await screen.open(f"/workspaces/{board.id}/settings/watches{query}")
    return screen.page


async def copied(screen, button):
    await screen.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    await screen.press(screen.button(button))
    await expect(screen.button("Copied").last).to_be_visible()
    return await screen.page.evaluate("navigator.clipboard.readText()")


async def test_a_webhooks_key_is_checked_and_the_example_on_its_page_makes_a_task(screen, board):
    await board.steps("Work")
    # The example must work also while another watch has the same key.
    await create_watch(board, kind="webhook", webhookSecretVariable="HOOK_SECRET")
    page = await open_watches(screen, board, "?edit=new")
    await page.locator("[name=kind]").select_option(label="webhook")
    await page.locator("[name=name]").fill("Alerts")
    await expect(page.get_by_role("spinbutton", name="Seconds between polls")).to_have_count(0)
    variable = page.get_by_role("textbox", name="Webhook variable")
    await variable.fill("NOT_SET")
    await screen.press(screen.button("Create"))
    await expect(page.locator("#editor").get_by_role("alert")).to_contain_text("NOT_SET is not set")
    await expect(variable).to_be_focused()
    await variable.fill("HOOK_SECRET")
    await screen.press(screen.button("Create"))
    await screen.press(screen.link("Alerts"))

    example = await copied(screen, "Copy the example")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {"PATH": path, "HOOK_SECRET": KEY}
    shell = await asyncio.create_subprocess_exec("sh", "-c", example, env=environment)

    assert (await shell.wait(), titles(await board.tasks())) == (0, ["A first task"])
    address = f"{board.client.url}/webhooks/{(await listed(board, 'watches'))[1]}"
    await expect(page.locator("#webhook")).to_have_text(address)
    assert KEY not in await page.content()


async def test_behind_a_proxy_the_address_is_https(board):
    await board.steps("Work")
    watch = await create_watch(board, kind="webhook", webhookSecretVariable="HOOK_SECRET")
    client = board.client
    headers = {"authorization": f"Bearer {client.token}", "x-forwarded-proto": "https"}

    page = await client.http.get(f"{client.url}/workspaces/{board.id}/settings/watches", headers=headers)

    assert client.url.replace("http:", "https:") + watch.webhookPath in page.text


@at_a_desk
async def test_an_admin_is_told_that_only_the_owner_can_add_a_webhook(screen, board):
    await board.steps("Work")
    await screen.sign_in((await board.as_a("ADMIN")).client)
    page = await open_watches(screen, board, "?edit=new")

    await page.locator("[name=kind]").select_option(label="webhook")
    await expect(page.get_by_text("Only the server's owner can add this kind of watch")).to_be_visible()
    await screen.press(screen.button("Create"))

    await expect(page.locator("#editor").get_by_role("alert")).to_contain_text(
        "owner can add a webhook watch"
    )


@at_a_desk
async def test_the_list_has_names_and_next_runs_and_needs_you_names_the_failing_watch(
    screen, board, monkeypatch
):
    await board.steps("Work")
    await create_watch(board, kind="schedule", settings={"cron": "30 9 29 2 *", "title": "Audit"})
    alerts = await create_watch(board, kind="webhook", webhookSecretVariable="HOOK_SECRET", name="<b>Alerts")
    monkeypatch.delenv("HOOK_SECRET")
    await poll(board, alerts)

    page = await open_watches(screen, board)

    await expect(page.locator(".row .title")).to_have_text(["schedule: Audit", "<b>Alerts"])
    await expect(page.locator(".next-run")).to_contain_text(re.compile(r"February 29, \d+, 9:30:00\sAM UTC"))
    await expect(page.locator(".row", has_text="Failing")).to_contain_text("HOOK_SECRET is not set")
    await screen.press(page.locator("#needs-you"))
    await expect(page.get_by_role("region", name="Failing watches").locator(".title")).to_have_text(
        "<b>Alerts"
    )
