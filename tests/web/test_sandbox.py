"""What the board says of the sandbox."""

import pytest
from playwright.async_api import expect

from support.sandboxes import confined_turn, succeeds, web_server

pytestmark = pytest.mark.parametrize("device", ["desk"], indirect=True)


async def test_a_tasks_page_says_that_it_is_confined_and_lists_refused_hosts_as_they_come(
    screen, board, scripted
):
    task, turn = await confined_turn(board, scripted)
    await screen.open(f"/tasks/{task.id}?view=details")
    await expect(screen.page.locator("#confinement")).to_have_text("The agent is confined.")

    async with web_server({}) as service:
        assert await succeeds(
            turn, f"no_proxy= NO_PROXY= curl -so /dev/null http://localhost:{service.port}/"
        )

    await expect(screen.page.locator("#refused-hosts")).to_have_text(f"localhost:{service.port}")


async def test_where_no_sandbox_starts_the_first_form_refuses_and_offers_to_go_without(
    no_sandbox, screen, client, scripted, tmp_path, monkeypatch
):
    scripted.install(tmp_path / "bin", "claude-agent-acp", monkeypatch)
    page = screen.page
    await screen.open("/start")

    await expect(page.get_by_role("radio", name="Yes, let it work")).to_be_disabled()
    await expect(page.get_by_text("An unattended agent must be confined")).to_contain_text("wrapper")
    await screen.press(page.get_by_role("radio", name="Yes, with no sandbox"))
    await page.get_by_label("First task").fill("Say hello")
    await screen.press(screen.button("Create the board"))

    await scripted.next_turn()
    await page.wait_for_url("**/tasks/*")
    await page.goto(f"{page.url}?view=details")
    await expect(page.locator("#confinement")).to_contain_text("not confined")
