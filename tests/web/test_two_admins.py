"""A save sends only what was changed, so it keeps what another admin did while the form was open."""

import pytest
from playwright.async_api import expect

from support.browser import DESK
from support.git import new_repository
from support.watches import connect, create_watch, listed, update_watch
from support.workplaces import executor_profile

NEVER_DUE = {"cron": "0 0 29 2 *", "title": "Audit"}


@pytest.fixture
def device():
    return DESK


async def edit(screen, board, section, row):
    await screen.open(f"/workspaces/{board.id}/settings/{section}?edit={row}")
    return screen.page


async def save(screen):
    """Saves the form, and returns the input that it sent."""
    async with screen.page.expect_navigation(), screen.page.expect_request("**/graphql") as request:
        await screen.press(screen.button("Save"))
    return (await request.value).post_data_json["variables"]["input"]


async def meanwhile(board, noun, row, **changes):
    await board.client.mutate(f"{noun}Update", "", id=row, input=changes)


async def stored(board, what, fields):
    (row,) = await listed(board, what, f"id {fields}")
    return [getattr(row, field) for field in fields.partition("{")[0].split()]


@pytest.fixture
async def watch(board):
    await board.steps("Work")
    fields = {"trustAll": True, "trustedAuthors": ["ann", "bob"], "launch": {"prompt": "Go"}}
    return await create_watch(board, kind="schedule", settings=NEVER_DUE | {"description": "Old"}, **fields)


async def test_a_watchs_save_keeps_others_changes_to_its_trust_its_settings_and_its_launch(
    screen, board, watch
):
    page = await edit(screen, board, "watches", watch)
    await page.get_by_role("textbox", name="Time zone").fill("Europe/Berlin")
    await page.get_by_role("textbox", name="Description What").fill("")
    await page.get_by_label("Trusted authors").fill("ann\nbob\ncat")
    await page.get_by_label("Plan mode").check()
    theirs = NEVER_DUE | {"title": "Theirs", "description": "Old"}
    await update_watch(
        board, watch, trustAll=False, trustedAuthors=["ann"], settings=theirs, launch={"prompt": "Stop"}
    )

    sent = await save(screen)

    assert (sent["settings"], sent["launch"]) == ({"time_zone": "Europe/Berlin"}, {"planMode": True})
    assert await stored(board, "watches", "trustAll trustedAuthors settings launch { prompt planMode }") == [
        False,
        ["ann", "cat"],
        NEVER_DUE | {"title": "Theirs", "time_zone": "Europe/Berlin"},
        {"prompt": "Stop", "planMode": True},
    ]


async def test_a_form_that_was_repainted_before_and_after_typing_sends_only_what_was_typed(
    screen, board, watch
):
    page = await edit(screen, board, "watches", watch)
    await update_watch(board, watch, trustAll=False, priority="HIGH", launch=None, trustedAuthors=["dan"])
    await expect(page.get_by_label("Trust every item")).not_to_be_checked()
    await page.get_by_label("Most unfinished tasks").fill("3")
    await page.get_by_label("Trust every item").check()
    await page.get_by_label("Trust every item").uncheck()
    await update_watch(board, watch, trustAll=True, priority="LOW", launch={"prompt": "Again"}, paused=True)
    await expect(screen.button("Resume")).to_be_visible()

    assert await save(screen) == {"maxInflight": 3}


async def test_going_back_to_a_form_does_not_bring_old_values_with_it(screen, board, watch):
    page = await edit(screen, board, "watches", watch)
    for _ in range(2):
        await screen.press(page.get_by_label("Trust every item"))
    await screen.press(screen.link("Back"))
    await update_watch(board, watch, trustAll=False, priority="HIGH")

    await page.go_back()

    assert await save(screen) == {}


async def test_a_choice_that_hides_fields_clears_them_and_nothing_else(screen, board, watch):
    page = await edit(screen, board, "watches", watch)

    await page.get_by_label("Start an agent").first.select_option(label="If the step does")

    assert await save(screen) == {"launch": None}


async def test_a_steps_save_sends_only_the_action_list_that_was_changed(screen, board):
    (work,) = await board.steps("Work")
    page = await edit(screen, board, "steps", work)
    await page.get_by_role("combobox", name="When a task leaves").select_option(label="Turn plan mode off")
    await board.update_step(work, onEnter=[{"kind": "AUTO_START_AGENT"}])

    assert await save(screen) == {"onExit": [{"kind": "DISABLE_PLAN_MODE"}]}


async def test_ticking_one_tool_does_not_allow_again_one_that_was_taken_away(screen, board):
    profile = await board.profile(preset="claude-code", allowedTools=["EXECUTE"])
    page = await edit(screen, board, "profiles", profile)
    await page.get_by_label("Edit files").check()
    await meanwhile(board, "agentProfile", profile, allowedTools=[], maxTurns=5)

    await save(screen)

    assert await stored(board, "agentProfiles", "allowedTools maxTurns") == [["EDIT"], 5]


async def test_a_repositorys_save_keeps_anothers_check_and_files(screen, board, tmp_path):
    input = {"workspaceId": board.id, "name": "Shop", "path": str(new_repository(tmp_path / "shop"))}
    shop = (await board.client.mutate("repositoryCreate", "repository { id }", input=input))["repository"][
        "id"
    ]
    page = await edit(screen, board, "repositories", shop)
    await page.get_by_label("Files to copy").fill(".env")
    await meanwhile(board, "repository", shop, checkCommand="make", localBase=True, copyFiles=[".npmrc"])

    await save(screen)

    assert await stored(board, "repositories", "checkCommand localBase copyFiles") == [
        "make",
        True,
        [".npmrc", ".env"],
    ]


async def test_an_executors_save_keeps_anothers_wrapper(screen, board):
    executor = await executor_profile(board)
    page = await edit(screen, board, "executors", executor)
    await page.get_by_label("Setup script").fill("make")
    await meanwhile(board, "executorProfile", executor, settings={"wrapper": ["env"]})

    await save(screen)

    assert await stored(board, "executorProfiles", "settings") == [
        {"wrapper": ["env"], "setup_script": "make"}
    ]


async def test_a_connections_save_keeps_anothers_sign_in(screen, board):
    connection = await connect(board, "https://example.com")
    page = await edit(screen, board, "connections", connection)
    await page.locator("[name=name]").fill("Mine")
    await meanwhile(board, "connection", connection, signIn="BASIC", username="ann")

    await save(screen)

    assert await stored(board, "connections", "name signIn username") == ["Mine", "BASIC", "ann"]


async def test_a_listeners_save_keeps_anothers_address_and_events(screen, board):
    input = {
        "workspaceId": board.id,
        "settings": {"url_variable": "OLD"},
        "secretVariable": "KEY",
        "paused": True,
    }
    input["eventKinds"] = ["TASK_CREATED", "TASK_MOVED"]
    listener = (await board.client.mutate("listenerCreate", "listener { id }", input=input))["listener"]["id"]
    page = await edit(screen, board, "listeners", listener)
    await page.get_by_label("Workflow changed").check()
    await meanwhile(board, "listener", listener, settings={"url_variable": "NEW"}, eventKinds=["TASK_MOVED"])

    await save(screen)

    assert await stored(board, "listeners", "settings eventKinds") == [
        {"url_variable": "NEW"},
        ["TASK_MOVED", "WORKFLOW_CHANGED"],
    ]


async def test_a_workflows_and_a_workspaces_forms_send_only_the_new_name(screen, board):
    await board.steps("Work")
    page = await edit(screen, board, "workflows", board.workflow_id)
    await page.locator("#editor [name=name]").fill("Mine")
    assert await save(screen) == {"name": "Mine"}

    await edit(screen, board, "workspace", board.id)
    await page.locator("#editor [name=name]").fill("Ours")
    async with page.expect_request("**/graphql") as request:
        await screen.press(screen.button("Save"))

    assert (await request.value).post_data_json["variables"]["input"] == {"name": "Ours"}
