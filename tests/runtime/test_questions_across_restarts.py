"""What becomes of an open question, and of its answer, when the server stops or dies."""

import signal

import pytest

from support.board import Board, refused
from support.sessions import let_leases_run_out
from support.turns import busy_session

pytestmark = [pytest.mark.slow, pytest.mark.one_database]

REQUEST = {"title": "make deploy", "kind": "execute"}


@pytest.fixture
async def asking(scripted, servers):
    """A session and its turn, on a server in a process of its own."""
    board = await Board.new(await servers.spawn())
    await board.profile(scripted.command)
    return await busy_session(scripted, board)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
async def test_the_agent_is_told_of_its_open_request_which_takes_no_answer(scripted, servers, asking, how):
    session, turn = asking
    turn.tell(ask=REQUEST)
    question = (await session.until_state("NEEDS_ANSWER")).question

    session.board.client.process.send_signal(how)
    await session.board.client.process.wait()
    session = session.through(session.board.through(await servers.start()))
    if servers.is_postgres:
        await let_leases_run_out(servers)
        await session.until(lambda now: now.question is None)

    with refused("STALE"):
        await session.mutate("questionAnswer", questionId=question["id"], answer=True)
    assert (await scripted.next_turn()).prompt.endswith("If you need it, make it again:\n\nmake deploy")


async def test_an_answer_that_the_agent_never_read_is_in_the_message_to_continue(scripted, servers, asking):
    session, turn = asking
    turn.tell(tool="ask_question", arguments={"question": "Which colour?"})
    await session.until_state("NEEDS_ANSWER")
    doomed = session.board.client
    if servers.is_postgres:
        # Another server cannot know of the death until the lease has run out.
        session = session.through(session.board.through(await servers.start()))
        await doomed.kill()
        await session.answer("Green")
        await let_leases_run_out(servers)
    else:
        await session.answer("Green")
        await doomed.kill()
        await servers.start()

    prompt = (await scripted.next_turn()).prompt
    assert prompt.endswith("You had asked:\n\nWhich colour?\n\nThe person answered:\n\nGreen")
