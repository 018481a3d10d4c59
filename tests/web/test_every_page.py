"""Every page, empty and full. Set SCREENSHOTS to a folder to keep a picture of each."""

import os
from pathlib import Path

import pytest
from playwright.async_api import expect

from support.board import Board
from support.full_board import fill, with_a_past
from support.workplaces import kept_folders
from wipline.web.words import SETTINGS

# Without `resultTypes`, axe also works out a selector for each element that passes.
VIOLATIONS = """async (only) => (await axe.run({ resultTypes: ["violations"], ...only })).violations.flatMap(
    ({ id, nodes }) => nodes.map((node) => `${id}: ${node.html.slice(0, 150)}: ${node.failureSummary}`))"""
# A theme changes nothing but colours.
THEMES = {"light": {}, "dark": {"runOnly": ["color-contrast", "link-in-text-block"]}}


@pytest.fixture
def inspect(screen, node_modules):
    axe, faults = (node_modules / "axe-core" / "axe.min.js").read_text(), []

    async def inspect(name, path=None):
        if path:
            await screen.open(path)
        if not await screen.page.evaluate("'axe' in window"):
            await screen.page.evaluate(axe)
        faults.extend(f"{name}: {each}" for each in await screen.misfits())
        for theme, rules in THEMES.items():
            await screen.page.emulate_media(color_scheme=theme)
            faults.extend(
                f"{name}, {theme}: {each}" for each in await screen.page.evaluate(VIOLATIONS, rules)
            )
            if folder := os.environ.get("SCREENSHOTS"):
                size = "phone" if screen.is_phone else "desk"
                await screen.page.screenshot(path=Path(folder, f"{size}-{theme}-{name}.png"))

    inspect.faults = faults
    return inspect


async def test_empty_pages_fit_and_are_accessible(screen, client, inspect):
    await inspect("first-run", "/")
    await inspect("sign-in", "/sign-in")
    board = await Board.new(client)
    home = f"/workspaces/{board.id}"
    await inspect("empty-workspace", home)
    for section in SETTINGS:
        await inspect(f"empty-{section}", f"{home}/settings/{section}")
        await inspect(f"new-{section}", f"{home}/settings/{section}?edit=new")
    await inspect("workflow-file", f"{home}/settings/workflow-file")
    await board.steps("To do", "Done")
    for name, path in (("board", ""), ("needs-you", "/needs-you"), ("search", "/search")):
        await inspect(f"empty-{name}", f"{home}{path}")
    await inspect("empty-insights", f"/workflows/{board.workflow_id}/insights")
    task = await board.create()
    for view in ("conversation", "changes", "details", "history"):
        await inspect(f"empty-{view}", f"/tasks/{task}?view={view}")
    await inspect("not-found", "/tasks/nothing")
    await screen.sign_in((await (await Board.new(client)).as_a("VIEWER")).client)
    await inspect("no-workflows", "/")

    screen.forgive("404")
    assert inspect.faults == []


@pytest.mark.usefixtures("servers")
async def test_full_pages_fit_and_are_accessible(screen, board, agents, inspect, tmp_path):
    full, home, page = await fill(board, agents, tmp_path), f"/workspaces/{board.id}", screen.page

    await inspect("board", home)
    for name, opener in (
        ("card-menu", screen.card(full.finished).locator(".more")),
        ("switcher", page.locator(".switcher")),
        ("menu", screen.button("Menu")),
        ("new-task", screen.button("New task")),
    ):
        await screen.press(opener)
        await inspect(name)
        await page.keyboard.press("Escape")
    await screen.press(screen.card(full.finished).get_by_role("checkbox"))
    await inspect("selection")
    await screen.choose(full.finished, "Delete")
    await screen.page.get_by_role("dialog").wait_for()
    await inspect("confirmation")
    await page.keyboard.press("Escape")
    await board.create(title="A part", parentId=full.finished)
    await screen.choose(full.finished, "Archive")
    await screen.page.get_by_role("dialog").wait_for()
    await inspect("subtask-question")
    await inspect("subtasks", f"/tasks/{full.finished}?view=details")
    await inspect("needs-you", f"{home}/needs-you")
    await inspect("search", f"{home}/search")
    for name in ("busy", "asking", "failed", "finished", "queued"):
        await inspect(f"task-{name}", f"/tasks/{getattr(full, name)}")
    if screen.is_phone:
        await screen.press(screen.button("Switch task"))
    await screen.press(page.locator(f"#place-{full.queued}"))
    await expect(page.get_by_role("tooltip")).to_be_visible()
    await inspect("tooltip")
    for view in ("changes", "details"):
        await inspect(view, f"/tasks/{full.finished}?view={view}")
    for section in SETTINGS:
        await inspect(section, f"{home}/settings/{section}")
    edited = {
        "workflows": board.workflow_id,
        "steps": full.build,
        "profiles": full.missing,
        "repositories": full.repository,
        "watches": full.watch,
        "connections": full.connection,
        "executors": full.executor,
        "tokens": full.token,
        "listeners": full.listener,
    }
    for section, row in edited.items():
        await inspect(f"edit-{section}", f"{home}/settings/{section}?edit={row}")
    await board.delete(full.finished)
    await kept_folders(board)
    await inspect("kept-folders", "/folders")
    await screen.sign_in((await board.as_a("VIEWER")).client)
    await inspect("viewers-board", home)
    await inspect("viewers-task", f"/tasks/{full.busy}")

    assert inspect.faults == []


async def test_pages_with_a_history_fit_and_are_accessible(screen, client, inspect):
    past = await with_a_past(client)
    workflow = f"/workflows/{past.board.workflow_id}"

    await inspect("waits", workflow)
    await screen.press(screen.card(past.estimated).locator(".tip"))
    await inspect("waits-tooltip")
    await inspect("task-estimated", f"/tasks/{past.estimated}")
    await inspect("task-blocked", f"/tasks/{past.blocked}")
    await inspect("dependencies", f"/tasks/{past.blocked}?view=details&q=the")
    await inspect("back-pressure", f"/workspaces/{past.board.id}/settings/steps?edit={past.build}")
    await inspect("insights", f"{workflow}/insights")
    for part in ("steps", "spending"):
        await screen.page.locator(f"#{part}").scroll_into_view_if_needed()
        await inspect(f"insights-{part}")

    assert inspect.faults == []
