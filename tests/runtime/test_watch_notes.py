"""A watch's notes: what a poll that did not fail has to say."""

import pytest

from support.watches import Plugin, Source, connect, item, noting, poll, polled_watch, update_watch
from wipline.plugins import Failed, Feedback


@pytest.fixture
async def source():
    return Source()


@pytest.fixture
async def client(servers, source):
    return await servers.start(Plugin(source))


async def test_a_note_is_no_failure_makes_one_event_and_lasts_until_a_poll_ends_without_it(board, source):
    await board.steps("Work")
    watch = await polled_watch(board)
    start, source.reports = await board.cursor(), [noting("Hidden.", "Hidden.")]

    noted = await poll(board, watch)
    assert (noted.notes, noted.lastError, noted.failures) == (["Hidden."], None, 0)
    cursor = await board.cursor()
    await poll(board, watch)
    assert start != cursor == await board.cursor()

    source.reports = [Failed("Down.")]
    assert (await poll(board, watch)).notes == ["Hidden."]
    source.reports = [item("a")]
    assert (await poll(board, watch)).notes == []


async def test_notes_are_few_short_and_without_the_secret_in_a_preview_too(board, source, monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", "s3cret")
    await board.steps("Work")
    source.reports = [noting("It said s3cret\0", *(f"{n} " * 5000 for n in range(50)))]

    watch = await polled_watch(board, connectionId=await connect(board, "http://127.0.0.1", "TRACKER_TOKEN"))

    assert watch.notes[0] == "It said [secret]\ufffd"
    assert (len(watch.notes), max(map(len, watch.notes))) == (10, 1000)
    previewed = await board.client.mutate("watchPreview", "preview { notes }", id=watch)
    assert previewed["preview"]["notes"] == watch.notes


async def test_the_authors_of_dropped_feedback_are_named_until_they_are_trusted(board, source):
    await board.steps("Work")
    source.reports = [
        Feedback(pull_request_id="1", key=name, text="Text", author=name, trusted=name == "member")
        for name in ("member", "colleague")
    ]

    watch = await polled_watch(board)

    assert [note.startswith("Feedback by colleague is dropped") for note in watch.notes] == [True]
    assert (await poll(board, await update_watch(board, watch, trustedAuthors=["colleague"]))).notes == []
