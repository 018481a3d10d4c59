"""A refusal gives the server's reason, where the person can see it."""

import pytest
from playwright.async_api import expect

from support.board import step

at_a_desk = pytest.mark.parametrize("device", ["desk"], indirect=True)
on_a_phone = pytest.mark.parametrize("device", ["phone"], indirect=True)

_FOLD_AWAY = """control => {
    const [field, section] = [control.closest("label"), document.createElement("details")];
    field.replaceWith(section);
    section.append(field);
}"""


@at_a_desk
@pytest.mark.parametrize(("language", "opening"), [("en", ""), ("de", "Jemand")])
async def test_the_servers_own_reason_is_shown_in_every_language(screen, board, language, opening):
    _, doing, done = await board.steps(step("To do"), step("Doing"), step("Done"))
    task = await board.create()
    await screen.page.context.add_cookies(
        [{"name": "wipline-language", "value": language, "url": screen.url}]
    )
    await screen.open(f"/tasks/{task}")
    link = await screen.hold("taskMove")

    await screen.press(screen.page.locator(f"#to-{done}"))
    request = await link.next()
    await board.move(task, to=doing)
    await request.release()

    await expect(screen.page.locator("#problem")).to_contain_text("The task is now in Doing.")
    assert (await screen.page.locator("#problem").inner_text()).startswith(opening or "The task")


async def new_repository_form(screen, board):
    await screen.open(f"/workspaces/{board.id}/settings/repositories?edit=new")
    await screen.page.locator("input[name=name]").fill("Shop")
    return screen.page.locator("input[name=path]"), screen.page.locator("#editor").get_by_role("alert")


@on_a_phone
@pytest.mark.parametrize("is_folded_away", [False, True])
async def test_the_marked_field_and_the_reason_are_both_in_view(screen, board, is_folded_away):
    path, reason = await new_repository_form(screen, board)
    await screen.page.set_viewport_size({"width": 360, "height": 340})
    await path.fill("not/whole")
    if is_folded_away:
        await path.evaluate(_FOLD_AWAY)

    await screen.press(screen.button("Create"))

    await expect(reason).to_have_text("Give the whole path, from /.")
    await expect(path).to_have_attribute("aria-invalid", "true")
    await expect(path).to_be_focused()
    for each in (path, reason):
        await expect(each).to_be_in_viewport(ratio=0.95)


@at_a_desk
async def test_the_next_refusal_takes_the_mark_and_the_reason_to_its_own_field(screen, board):
    path, reason = await new_repository_form(screen, board)
    await path.fill("not/whole")
    await screen.press(screen.button("Create"))
    await expect(path).to_have_attribute("aria-invalid", "true")

    await screen.page.locator("input[name=name]").fill(" ")
    await screen.press(screen.button("Create"))

    await expect(reason).to_contain_text("The name is blank.")
    await expect(screen.page.locator("[aria-invalid]")).to_have_attribute("name", "name")
    await expect(screen.page.locator("label:has([name=name]) + .problem")).to_be_visible()


@at_a_desk
async def test_a_missing_value_inside_a_closed_section_is_shown(screen, board):
    path, _ = await new_repository_form(screen, board)
    await path.evaluate(_FOLD_AWAY)

    await screen.press(screen.button("Create"))

    await expect(path).to_be_focused()
