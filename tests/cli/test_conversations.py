"""What the command line shows of an agent's requests and turns."""

import pytest

from support.actions import Notes, note
from support.moves import work
from support.turns import busy_session, finish_turns, picture


@pytest.fixture
def plugins():
    return [Notes()]


async def test_a_request_is_shown_whole_and_the_transcript_has_files_and_bad_ends(user, board, agents):
    session, turn = await busy_session(agents, board, title="One", launch={"attachments": [picture(b"x")]})
    turn.tell(ask={"title": "bash", "kind": "execute", "rawInput": {"command": "ls\nrm\u200b -r ."}})
    await session.until_state("NEEDS_ANSWER")

    assert "  bash\n  | command: ls\n  |   rm<U+200B> -r .\n" in await user.runs("task show one")
    assert "rm<U+200B> -r ." in await user.runs("task answer one allow")
    turn.tell(error="It broke.")
    await session.until_state("FAILED")

    said = await user.runs("task transcript one")
    assert said.startswith("Prompt\n  One\n  Attached: shot.png\n")
    assert "It broke." in said.partition("\nTurn failed\n")[2]


async def test_a_running_action_is_named_in_place_of_the_idle_agent(user, board, agents, plugins):
    (notes,) = plugins
    await board.steps(work(on_complete=[note("lint")]))
    with notes.holding("lint"):
        await board.create(title="One")
        await finish_turns(agents, 1)
        await notes.up_to("lint")

        shown = await user.runs("task list")

    assert "running note" in shown and "idle" not in shown
