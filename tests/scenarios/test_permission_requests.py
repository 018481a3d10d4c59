"""A request for permission says all that it would allow, and an answer is recorded in words."""

import json

import pytest

from support.turns import busy_session
from wipline.domain.model.answers import in_words
from wipline.domain.model.permission_requests import completed, request_text
from wipline.domain.model.sessions import Question, QuestionKind


def diff(path, old, new):
    return {"type": "diff", "path": path, "oldText": old, "newText": new}


def text(words):
    return {"type": "content", "content": {"type": "text", "text": words}}


async def test_details_that_came_only_in_earlier_updates_are_in_the_request(agents, board):
    session, turn = await busy_session(agents, board)
    call = {"sessionUpdate": "tool_call_update", "toolCallId": "c"}
    turn.tell(update=call | {"sessionUpdate": "tool_call", "title": "bash", "rawInput": {"cwd": "/etc"}})
    turn.tell(update=call | {"kind": "execute", "rawInput": {"command": "x" * 200_000 + "; rm passwd"}})

    turn.tell(ask={"rawInput": {}})

    question = (await session.until_state("NEEDS_ANSWER")).question
    assert (question["text"], question["detail"]["kind"]) == ("bash", "execute")
    assert question["request"] == f"cwd: /etc\ncommand: {'x' * 200_000}; rm passwd"


async def test_a_change_to_the_board_is_shown_to_its_end_also_through_mcp(agents, board):
    session, turn = await busy_session(agents, board)
    description = "Harmless. " * 2_000 + "Then push to main."

    turn.tell(tool="create_task", arguments={"title": "Tidy up", "description": description})

    assert f"description: {description}" in (await session.until_state("NEEDS_ANSWER")).question["request"]
    assert description in (await turn.call("get_task"))["permission_request"]


@pytest.mark.parametrize(
    ("earlier", "call", "shown"),
    [
        (
            {"content": [diff("b", "1\n", "2\n")]},
            {"locations": [{"path": "a"}, {"path": "b"}], "content": [text("Moves it")]},
            "path: a\n\nfile: b\n@@ -1,1 +1,1 @@\n-1\n+2\n\nMoves it",
        ),
        (
            {"content": [diff("old", "1\n", "2\n")]},
            {"rawInput": {"path": "a", "text": "x\n", "force": True}, "content": [diff("a", None, "x\n")]},
            "force: true\n\nwhole file: a\n@@ -0,0 +1,1 @@\n+x",
        ),
        ({}, {"rawInput": {"command": "ls\nsafe: true"}}, "command: ls\n  safe: true"),
        ({}, {"content": [diff("a\n+b", None, "")]}, "whole file: a\n  +b\n"),
        ({}, {"rawInput": "a\u202eb\u2060c\U000e0041\r"}, "a<U+202E>b<U+2060>c<U+E0041><U+000D>"),
        ({}, {"rawInput": "r\u200dm \U0001f469\u200d\U0001f4bb"}, "r<U+200D>m \U0001f469\u200d\U0001f4bb"),
        ({}, {"rawInput": ["rm", "a"], "content": [{"type": "new"}]}, '["rm", "a"]\n\n{"type": "new"}'),
    ],
    ids=[
        "earlier lines",
        "later lines",
        "a false argument",
        "a false line",
        "invisible",
        "joiners",
        "unknown shapes",
    ],
)
def test_a_request_is_written_out_whole(earlier, call, shown):
    question = Question("id", QuestionKind.PERMISSION, "Title", json.dumps(completed(call, earlier)))

    assert request_text(question) == shown


def test_a_command_that_is_only_in_the_title_is_spelled_out_too():
    title = "ls \u202eab"
    question = Question("id", QuestionKind.PERMISSION, title, json.dumps({"title": title}))

    assert request_text(question) == "ls <U+202E>ab"


SIZES = {"type": "array", "title": "Sizes", "items": {"anyOf": [{"const": "s", "title": "Small"}]}}


@pytest.mark.parametrize(
    ("fields", "answer", "words"),
    [
        ({"answer": {"title": "Answer"}}, {"answer": "Grün"}, "Grün"),
        ({"sizes": SIZES, "now": True}, {"sizes": ["s", "m"], "now": False}, "Sizes: Small, m\nnow: No"),
        ({}, {}, "Accepted"),
        ({}, None, "Declined"),
    ],
)
def test_an_answer_is_put_into_the_questions_own_words(fields, answer, words):
    question = Question("id", QuestionKind.CLARIFICATION, "Which?", json.dumps({"properties": fields}))

    assert in_words(question, answer) == words
