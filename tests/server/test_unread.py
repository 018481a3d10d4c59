"""Which of a token's connections is closed when it has too many unread answers, and when."""

from unittest.mock import Mock

from wipline.http import limits
from wipline.http.unread import UnreadAnswers
from wipline.internals.uvicorn import Outlet

QUARTER = limits.UNREAD_BYTES // 4


def behind(unread, token, *sizes):
    """Gives a connection for each size, which has not read that much."""
    transports = [Mock() for _ in sizes]
    for transport, size in zip(transports, sizes, strict=True):
        unread.hold(token, Outlet(transport), size)
    return transports


def closed(transports):
    return [each.abort.called for each in transports]


def test_past_the_limit_only_that_tokens_oldest_connection_is_closed():
    unread = UnreadAnswers()

    theirs = behind(unread, "theirs", 5 * QUARTER)
    ours = behind(unread, "ours", *[QUARTER] * 5)

    assert closed(theirs + ours) == [False, True, False, False, False, False]


def test_room_is_made_only_at_the_cost_of_connections_that_have_stalled(monkeypatch):
    unread = UnreadAnswers()
    ours = behind(unread, "ours", *[QUARTER] * 3)

    assert not unread.make_room("ours", QUARTER)
    assert unread.make_room("ours", 1_000) and unread.make_room("theirs", 5 * QUARTER)
    assert closed(ours) == [False] * 3

    monkeypatch.setattr(limits, "UNREAD_SECONDS", 0)

    assert unread.make_room("ours", QUARTER)
    assert closed(ours) == [True, False, False]
