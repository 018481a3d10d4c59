"""The first run, and the settings."""

import os
import re
from dataclasses import dataclass, field
from typing import Annotated, Literal

import pytest
from playwright.async_api import expect
from pydantic import Field

from support.actions import Notes, note
from support.board import Board, step
from support.git import new_repository
from support.watches import Plugin, Source, item, listed, noting
from support.workplaces import executor_profile

ACTIONS = "{ kind stepId plugin settings }"


@dataclass
class TicketSettings:
    team: Annotated[str, Field(pattern="^[a-z]+$", description="<b>Lower</b> case.")]
    state: Literal["open", "closed"] = "open"
    labels: list[str] = field(default_factory=list)
    most: int | None = None
    drafts: bool = True
    weights: dict[str, int] = field(default_factory=dict)


@pytest.fixture
async def source():
    source = Source(item("A ticket"), kind="tickets")
    source.settings_type = TicketSettings
    return source


@pytest.fixture
async def client(servers, source):
    return await servers.start(Plugin(source), Notes())


async def open_settings(screen, board, where):
    await screen.open(f"/workspaces/{board.id}/settings/{where}")
    return screen.page


async def save(screen, button="Save"):
    async with screen.page.expect_navigation():
        await screen.press(screen.button(button))


async def test_a_first_run_leads_from_nothing_to_a_running_agent(
    screen, client, scripted, tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", f"/usr/bin{os.pathsep}/bin")
    scripted.install(tmp_path / "bin", "claude-agent-acp", monkeypatch)
    project, page = new_repository(tmp_path / "project"), screen.page
    await page.context.clear_cookies()
    await page.goto(client.sign_in_link)
    assert page.url == f"{client.url}/start"
    await expect(page.get_by_role("radio", name="No, ask me first")).to_be_checked()

    await screen.press(page.get_by_role("radio", name="Claude Code"))
    await screen.press(page.get_by_role("radio", name="Yes, let it work"))
    await page.get_by_label("Repository folder").fill("not/absolute")
    await page.get_by_label("First task").fill("Say hello")
    await screen.press(screen.button("Create the board"))
    await expect(page.get_by_label("Repository folder")).to_have_attribute("aria-invalid", "true")
    await page.get_by_label("Repository folder").fill(str(project))
    await screen.press(screen.button("Create the board"))

    turn = await scripted.next_turn()
    assert (turn.prompt, os.listdir(turn.cwd).count("README.md")) == ("Say hello", 1)  # noqa: PTH208
    assert (await turn.answer_to(ask={"title": "Run it", "kind": "execute"}))["optionId"] == "allow_once"
    await expect(page.locator("#task .chip")).to_have_text("Running")
    assert len((await client.query("{ workspaces { id } }"))["workspaces"]) == 1


@pytest.mark.parametrize("device", ["desk"], indirect=True)
@pytest.mark.parametrize("template", ["Implement", "Plan, then implement"])
async def test_each_attended_template_starts_an_agent_that_asks_by_default(
    screen, client, scripted, template
):
    board, page = await Board.new(client), screen.page
    await screen.open("/")
    await screen.press(page.get_by_role("radio", name="Another command"))
    await page.get_by_role("textbox", name="Command").fill("\n".join(scripted.command))
    await screen.press(page.get_by_role("radio", name=re.compile(f"^{template}")))
    await page.get_by_label("First task").fill("Begin")

    await screen.press(screen.button("Create the board"))

    (await scripted.next_turn()).tell(ask={"title": "Edit it", "kind": "edit"})
    await expect(screen.button("allow_once")).to_be_visible()
    assert [each.name for each in await listed(board, "workflows", "id name")] == [template]


async def test_a_workflow_is_created_and_its_steps_added_reordered_and_deleted(screen, board):
    page = await open_settings(screen, board, "workflows")
    names = page.locator(".row .title")
    await screen.press(screen.link("New workflow"))
    await page.get_by_label("Name").first.fill("Reviews")
    await page.get_by_label("Template").select_option(label="Implement")
    await save(screen, "Create")

    await page.get_by_label("New step").fill("Inbox")
    await screen.press(screen.button("Add step"))
    await screen.press(screen.button("Move Inbox up"))
    await expect(names).to_have_text(["Backlog", "Implement", "Review", "Inbox", "Done"])
    await screen.press(screen.link("Done"))
    await screen.press(screen.button("Delete step"))
    await screen.press(screen.button("Delete step", page.get_by_role("dialog")))

    await expect(names).to_have_text(["Backlog", "Implement", "Review", "Inbox"])


async def test_a_steps_limit_feeder_and_actions_are_edited_and_nothing_else_is_lost(screen, board):
    async def stored():
        fields = f"wipLimit pullFromStepId prompt failureStepId onEnter {ACTIONS} onTurnComplete {ACTIONS}"
        return (await board.client.query(f"query($id: ID!) {{ step(id: $id) {{ {fields} }} }}", id=work))[
            "step"
        ]

    to_backlog = {"kind": "MOVE_TO_STEP", "step": "Backlog"}
    plan = step(
        "Work", auto_start=True, on_complete=[note("kept"), to_backlog], prompt="\nGo", failureStep="Backlog"
    )
    backlog, work = await board.steps("Backlog", plan)
    before, page = await stored(), await open_settings(screen, board, f"steps?edit={work}")
    on_enter = page.get_by_role("combobox", name="When a task is admitted")

    await page.get_by_label("WIP limit").fill("3")
    await page.get_by_label("Pull from").select_option(label="Backlog")
    await on_enter.first.select_option(label="Remove this action")
    await on_enter.last.select_option(label="note")
    await page.get_by_role("group", name="When a task is admitted").get_by_role("textbox").fill("added")
    await on_enter.last.select_option(label="Turn plan mode on")
    await save(screen)

    blank = dict.fromkeys(("stepId", "plugin", "settings"))
    added = [blank | note("added"), blank | {"kind": "ENABLE_PLAN_MODE"}]
    assert await stored() == before | {"wipLimit": 3, "pullFromStepId": backlog, "onEnter": added}


async def test_a_watchs_form_comes_from_its_plugins_schema(screen, board, source):
    _, second = await board.steps("First", "Second")
    page = await open_settings(screen, board, "watches?edit=new")
    await page.get_by_label("Kind").first.select_option(label="tickets")
    form, team = page.locator("fieldset[name=settings]:enabled"), page.get_by_label("Team <b>Lower</b> case.")
    await team.fill("WRONG")
    await form.get_by_label("State").select_option(label="closed")
    await form.get_by_label("Labels").fill(" bug \n\nurgent")
    await form.get_by_label("Weights").fill("{")
    await page.locator("[name=stepId]").select_option(label="Second")

    await screen.press(screen.button("Create"))
    await expect(page.locator("#editor").get_by_role("alert")).to_have_text("This is not valid JSON.")
    await form.get_by_label("Weights").fill('{"bug": 2}')
    await screen.press(screen.button("Create"))
    await expect(page.locator("#editor").get_by_role("alert")).to_contain_text("Team:")
    await expect(team).to_be_focused()
    await team.fill("core")
    await save(screen, "Create")

    await board.until(lambda: board.column(second))
    assert source.settings == TicketSettings("core", "closed", ["bug", "urgent"], None, True, {"bug": 2})
    await screen.press(screen.link("tickets"))
    await screen.press(page.get_by_role("checkbox", name="Drafts"))
    await save(screen)
    await source.polls_begun(2)
    assert source.settings == TicketSettings("core", "closed", ["bug", "urgent"], None, False, {"bug": 2})


async def test_a_profile_is_created_changed_and_deleted(screen, board):
    fields = "id preset command allowedTools otherTools"
    page = await open_settings(screen, board, "profiles?edit=new")
    await page.get_by_label("Name").first.fill("Night")
    await page.locator("[name=preset]").select_option(label="Gemini CLI")
    await screen.press(page.get_by_role("checkbox", name="Edit files"))
    await page.locator("[name=model]").fill("small")
    await save(screen, "Create")
    (made,) = await listed(board, "agentProfiles", f"{fields} model effort")
    assert (made.model, made.effort) == ("small", None)
    assert (made.preset, made.allowedTools, made.otherTools) == ("gemini", ["EDIT"], "ASK")

    await screen.press(screen.link("Night"))
    await page.locator("[name=preset]").select_option(label="Another command")
    await page.locator("[name=command]").fill("my agent\n--acp")
    await screen.press(page.get_by_role("checkbox", name="Edit files"))
    await save(screen)
    (changed,) = await listed(board, "agentProfiles", fields)
    assert (changed.preset, changed.command, changed.allowedTools) == (None, ["my agent", "--acp"], [])

    await board.client.mutate("workspaceUpdate", id=board.id, input={"defaultAgentProfileId": None})
    await screen.press(screen.link("Night"))
    await screen.press(screen.button("Delete"))
    await screen.press(screen.button("Delete", page.get_by_role("dialog")))
    await expect(page.get_by_text("None yet")).to_be_visible()


async def test_a_connection_a_repository_and_an_executor_are_set_up(screen, board, tmp_path):
    page = await open_settings(screen, board, "connections?edit=new")
    for name, value in (
        ("name", "Git"),
        ("url", "https://git.example.com"),
        ("secretVariable", "GIT_SECRET"),
    ):
        await page.locator(f"input[name={name}]").fill(value)
    await save(screen, "Create")
    await open_settings(screen, board, "executors?edit=new")
    await page.get_by_label("Name").first.fill("Box")
    await page.get_by_role("textbox", name=re.compile("^Wrapper")).fill("ssh\nbuilder")
    await save(screen, "Create")
    await open_settings(screen, board, "repositories?edit=new")
    await page.get_by_label("Name").first.fill("Shop")
    await page.get_by_role("textbox", name=re.compile("^Folder")).fill(str(new_repository(tmp_path / "shop")))
    await page.get_by_label("Start from the local branch").check()
    await page.get_by_label("Files to copy").fill(".env\n*.local")
    await page.get_by_label("Branch names").fill("agent/{{id}}")
    await save(screen, "Create")
    (made,) = await listed(board, "repositories", "id localBase copyFiles branchTemplate")
    assert (made.localBase, made.copyFiles, made.branchTemplate) == (
        True,
        [".env", "*.local"],
        "agent/{{id}}",
    )

    await screen.press(screen.link("Shop"))
    await page.get_by_label("Where it is").select_option(label="A remote to clone")
    await page.get_by_label("Address").fill("https://git.example.com/shop.git")
    await page.locator("[name=connectionId]").select_option(label="Git")
    await save(screen)

    (repository,) = await listed(board, "repositories", "id path url connectionId")
    assert (repository.path, [repository.connectionId]) == (None, await listed(board, "connections"))
    assert (await listed(board, "executorProfiles", "id settings"))[0].settings == {
        "wrapper": ["ssh", "builder"]
    }


async def test_a_new_token_is_shown_once_and_signs_a_viewer_in_with_nothing_to_press(screen, board):
    await board.steps("To do")
    task, page = await board.create(), await open_settings(screen, board, "tokens?edit=new")
    await page.get_by_label("Name").fill("Wall")
    await page.get_by_label("Role").select_option(label="Viewer")
    await screen.press(screen.button("Create"))
    secret = await page.get_by_role("dialog").get_by_role("textbox").input_value()
    await screen.press(screen.link("I have copied it"))
    await expect(screen.link("Wall")).to_be_visible()
    assert secret not in await page.content()

    await screen.press(screen.button("Menu"))
    await save(screen, "Sign out")
    await screen.open(f"/tasks/{task}")
    await page.get_by_label("Token").fill(f" {secret}\t")
    await screen.press(screen.button("Sign in"))

    await expect(page.get_by_role("heading", level=1)).to_have_text(task.title)
    await expect(page.locator("main").get_by_role("button", disabled=False)).to_have_count(
        int(screen.is_phone)
    )
    screen.forgive("401")


@pytest.mark.parametrize("device", ["desk"], indirect=True)
async def test_a_save_leaves_arguments_that_are_not_single_lines_as_they_were(screen, board):
    arguments = ["sh", "-c", "if true; then\n  agent\nfi", ""]
    profile, executor = await board.profile(arguments), await executor_profile(board, wrapper=arguments)

    for where in (f"profiles?edit={profile}", f"executors?edit={executor}"):
        page = await open_settings(screen, board, where)
        await page.locator("#editor").get_by_role("textbox", name=re.compile("^(Name|Set)")).last.fill("true")
        await save(screen)

    assert (await listed(board, "agentProfiles", "id command"))[0].command == arguments
    assert (await listed(board, "executorProfiles", "id settings"))[0].settings["wrapper"] == arguments


@pytest.mark.parametrize("device", ["desk"], indirect=True)
async def test_a_save_does_not_put_back_what_another_admin_changed_meanwhile(screen, board):
    backlog, work = await board.steps("Backlog", "Work")
    page = await open_settings(screen, board, f"steps?edit={work}")
    await page.get_by_label("Name").first.fill("Renamed")
    await board.update_step(work, wipLimit=7, pullFromStepId=backlog, onEnter=[{"kind": "AUTO_START_AGENT"}])

    await save(screen)

    document = "query($id: ID!) { step(id: $id) { name wipLimit pullFromStepId onEnter { kind } } }"
    stored = (await board.client.query(document, id=work))["step"]
    assert list(stored.values()) == ["Renamed", 7, backlog, [{"kind": "AUTO_START_AGENT"}]]


async def test_a_watch_is_previewed_before_it_exists_and_then_paused_and_resumed(screen, board, source):
    await board.steps("Work")
    source.reports.append(item("<b>Untrusted</b>", trusted=False))
    page = await open_settings(screen, board, "watches?edit=new")
    await page.locator("[name=kind]").select_option(label="tickets")
    await page.get_by_role("textbox", name="Team").fill("core")
    await page.get_by_role("textbox", name="Prompt template").fill("Fix {{title}}")

    await screen.press(screen.button("Preview"))
    await expect(page.get_by_role("dialog").locator(".about")).to_have_text(["A ticket", "<b>Untrusted</b>"])
    assert (await screen.misfits(), await board.tasks()) == ([], [])
    await screen.press(screen.button("Close"))
    await save(screen, "Create")
    assert (await board.until(board.tasks))[0].description == "Fix A ticket"

    await screen.press(screen.link("tickets"))
    await screen.press(screen.button("Pause"))
    await screen.press(screen.button("Resume"))
    source.reports.append(noting("<b>One</b> is hidden."))
    await screen.press(screen.button("Poll now"))
    await expect(page.locator("#counts")).to_have_text("Seen: 2. New: 0. Held back: 0. Invalid: 0.")
    await expect(page.get_by_text("<b>One</b> is hidden.")).to_be_visible()
    await expect(page.get_by_text("Leaves something out").last).to_be_visible()


async def test_a_listener_that_fails_is_on_the_needs_you_list(screen, board):
    page = await open_settings(screen, board, "listeners?edit=new")
    await expect(page.get_by_text("For notify, the variable holds an Apprise URL.")).to_be_visible()
    await page.locator("[name=kind]").select_option(label="webhook")
    await page.locator("[name='.url']").fill("http://127.0.0.1/events")
    await page.locator("[name=secretVariable]").fill("NO_SUCH_VARIABLE")
    await screen.press(page.get_by_role("checkbox", name="Workflow changed"))
    await save(screen, "Create")
    await screen.press(page.locator("#needs-you"))

    await board.steps("Work")

    await expect(page.get_by_role("region", name="Failing listeners")).to_contain_text(
        "NO_SUCH_VARIABLE is not set"
    )


async def test_a_first_run_offers_the_unattended_templates_with_their_watches(
    screen, client, scripted, monkeypatch
):
    monkeypatch.delenv("GITHUB_TOKEN", raising=False)
    board, page = await Board.new(client), screen.page
    await board.profile(scripted.command)
    await screen.open("/")
    await expect(page.get_by_role("radio", name="Overnight review")).to_be_visible()
    await screen.press(page.get_by_role("radio", name="Issue to pull request"))
    repository = page.get_by_role("textbox", name="GitHub repository")

    await repository.fill("no slash")
    await screen.press(screen.button("Create the board"))
    await expect(repository).to_have_attribute("aria-invalid", "true")
    await repository.fill("example/shop")
    await save(screen, "Create the board")

    await expect(page.locator(".column h2").last).to_have_text("Needs attention")
    assert [each.kind for each in await listed(board, "watches", "id kind")] == [
        "github-issue",
        "github-pull-request",
    ]


async def test_a_profiles_rights_budgets_and_sandbox_are_set_and_an_admin_cannot_widen_the_sandbox(
    screen, board
):
    fields = "id boardAccess maxTurns maxTokensPerDay maxCostPerTask sandbox sandboxHosts sandboxInternet"
    profile = await board.profile(preset="claude-code", maxTokensPerDay=5, sandboxInternet=True)
    page = await open_settings(screen, board, f"profiles?edit={profile}")
    await page.locator("[name=boardAccess]").select_option(label="All in the workspace")
    await page.locator("[name=sandbox]").select_option(label="Never")
    for name, value in (
        ("maxTokensPerDay", ""),
        ("maxCostPerTask", "2.5"),
        ("sandboxHosts", "localhost:5432"),
    ):
        await page.locator(f"[name={name}]").fill(value)
    await screen.press(page.get_by_role("checkbox", name="Reach public hosts"))
    await save(screen)

    await screen.sign_in((await board.as_a("ADMIN")).client)
    await open_settings(screen, board, f"profiles?edit={profile}")
    await save(screen)
    await open_settings(screen, board, f"profiles?edit={profile}")
    await page.locator("[name=maxTurns]").fill("7")
    await save(screen)
    await open_settings(screen, board, f"profiles?edit={profile}")
    await screen.press(page.get_by_role("checkbox", name="Reach public hosts"))
    await screen.press(screen.button("Save"))

    await expect(page.get_by_text("widen a profile's sandbox")).to_be_visible()
    (saved,) = await listed(board, "agentProfiles", fields)
    assert (saved.boardAccess, saved.maxTurns) == ("WORKSPACE", 7)
    assert (saved.maxTokensPerDay, saved.maxCostPerTask) == (None, 2.5)
    assert (saved.sandbox, saved.sandboxHosts, saved.sandboxInternet) == ("OFF", ["localhost:5432"], False)
