"""The listener form names events in words, and only for a kind that takes them."""

from playwright.async_api import expect

from wipline.domain.core.events import EventKind
from wipline.web import words


def test_each_event_that_a_listener_can_be_given_has_words():
    assert set(words.EVENTS) == set(EventKind) - {EventKind.LISTENER_CHANGED}


async def test_events_are_offered_for_a_webhook_and_not_for_notify(screen, board):
    await screen.open(f"/workspaces/{board.id}/settings/listeners?edit=new")
    kind, created = (
        screen.page.locator("[name=kind]"),
        screen.page.get_by_role("checkbox", name="Task created"),
    )

    await kind.select_option(label="webhook")
    await expect(created).to_be_visible()
    await kind.select_option(label="notify")
    await expect(created).to_have_count(0)
