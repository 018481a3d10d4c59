"""What the required pages say, read from their HTML. The browser's tests add hover, focus, touch and size."""

import re

from markupsafe import Markup

from support.board import step
from support.turns import at_rest, busy_session, finish_turns


async def element(board, path, tag, id):
    """The HTML of an element that holds no other of its own tag."""
    headers = {"Authorization": f"Bearer {board.client.token}"}
    page = await board.client.http.get(f"{board.client.url}{path}", headers=headers)
    (found,) = re.findall(rf'<{tag}[^>]* id="{id}".*?</{tag}>', page.text, re.DOTALL)
    return found


def text_of(html):
    return Markup(html).striptags()


def attribute(html, name):
    (value,) = re.findall(rf' {name}="([^"]*)"', html)
    return Markup(value).unescape()


async def test_a_column_is_sent_with_its_active_cards_and_then_its_queue_in_promotion_order(board):
    review, _ = await board.steps(step("Review", limit=2), "Done")
    await board.create(4)
    await board.create(title="Urgent", priority="CRITICAL")

    column = await element(board, f"/workflows/{board.workflow_id}", "section", f"step-{review}")

    shown = re.findall(r"2/2|Active|Queued \d|Task \d+|Urgent|\d of 3", text_of(column))
    assert ", ".join(shown) == (
        "2/2, Active, Task 01, Task 02, Queued 3, Urgent, 1 of 3, Task 03, 2 of 3, Task 04, 3 of 3"
    )


async def test_a_queued_cards_destination_is_in_its_text_in_a_feeder_and_in_the_steps_own_queue(board):
    backlog, review = await board.steps("Backlog", step("Review", limit=1, pull_from="Backlog"))
    _, parked, moved = await board.create(3, into=review)
    await board.move(moved, to=review)

    for standing_in, task in ((backlog, parked), (review, moved)):
        column = await element(board, f"/workflows/{board.workflow_id}", "section", f"step-{standing_in}")
        assert f"{task.title} Queued for Review" in text_of(column)


async def test_the_sidebars_queue_icon_is_a_button_whose_tip_and_name_give_the_place(board):
    await board.steps(step("Review", limit=1), "Done")
    admitted, _, second, _ = await board.create(4)

    icon = await element(board, f"/tasks/{admitted}", "button", f"place-{second}")

    assert attribute(icon, "data-tip").startswith("Position 2 of 3 in the queue for Review")
    assert attribute(icon, "aria-label") == attribute(icon, "data-tip")


async def test_the_help_on_pull_from_is_sent_with_a_steps_settings(board):
    _, review = await board.steps("Backlog", "Review")

    icon = await element(
        board, f"/workspaces/{board.id}/settings/steps?edit={review}", "button", "pull-from-help"
    )

    assert "Optional automatic intake" in attribute(icon, "data-tip")
    assert "already queued in this step go first" in attribute(icon, "data-tip")


async def test_each_load_of_a_tasks_page_shows_auto_run_as_it_was_left_with_its_backlog(agents, board):
    session, turn = await busy_session(agents, board)
    await session.enqueue("A", "B")

    async def shown():
        panel = await element(board, f"/tasks/{session.task}", "section", "queue")
        return attribute(panel, "aria-checked"), re.findall(r'<p class="text">(.*?)</p>', panel)

    await session.set_auto_run(False)
    turn.finish()
    await at_rest(session)
    assert await shown() == ("false", ["A", "B"])

    await session.set_auto_run(True)
    assert await finish_turns(agents, 2) == ["A", "B"]
    assert await shown() == ("true", [])
