"""The first form leaves one whole board or nothing, whatever becomes of its request."""

import asyncio

import pytest
from playwright.async_api import expect

from support.browser import DESK


@pytest.fixture
def device():
    return DESK


async def fill_in(screen, repository=""):
    page = screen.page
    await screen.press(page.get_by_role("radio", name="Another command"))
    await page.get_by_role("textbox", name="Command").fill("true")
    await page.get_by_label("Repository folder").fill(repository)


async def workflows_of_each_workspace(client):
    found = await client.query("{ workspaces { workflows { id } } }")
    return [len(workspace["workflows"]) for workspace in found["workspaces"]]


async def test_a_refusal_and_a_reload_leave_no_second_workspace(screen, client):
    page = screen.page
    await screen.open("/")
    await fill_in(screen, "not/absolute")
    await screen.press(screen.button("Create the board"))
    await expect(page.get_by_label("Repository folder")).to_have_attribute("aria-invalid", "true")
    assert await workflows_of_each_workspace(client) == []

    await page.reload()
    await fill_in(screen)
    await screen.button("Create the board").dblclick()

    await page.wait_for_url("**/workflows/*")
    assert await workflows_of_each_workspace(client) == [1]


async def test_after_a_lost_answer_the_page_finds_the_board_that_was_made(screen, client):
    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    await screen.open("/")
    await fill_in(screen)
    await screen.page.route("**/graphql", lose_the_answer, times=1)

    await screen.press(screen.button("Create the board"))

    await screen.page.wait_for_url("**/workflows/*")
    assert await workflows_of_each_workspace(client) == [1]
    screen.forgive("ERR_FAILED")


async def test_a_slow_request_that_arrives_after_a_reload_and_a_second_press_makes_nothing(screen, client):
    page, held = screen.page, asyncio.Queue()
    await screen.open("/")
    await fill_in(screen)
    await page.route("**/graphql", lambda route: held.put_nowait(route.request.post_data_json), times=1)
    await screen.press(screen.button("Create the board"))
    slow = await held.get()

    await page.reload()
    await fill_in(screen)
    await screen.press(screen.button("Create the board"))
    await page.wait_for_url("**/workflows/*")

    assert not (await client.query(slow["query"], **slow["variables"]))["answer"]["created"]
    assert await workflows_of_each_workspace(client) == [1]
