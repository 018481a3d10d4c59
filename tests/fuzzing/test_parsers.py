"""Whatever a parser is given, it answers or refuses in its stated way."""

import json
import re
import tracemalloc
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.fuzzing import JSON, TEXT, altered, as_unicode, edited, fuzz, made_of, written
from wipline.domain.core import limits
from wipline.domain.core.events import cursor_at, number_in
from wipline.domain.core.ids import stamp_of, workspace_of
from wipline.domain.core.refusals import Refusal
from wipline.domain.core.storage.database import Unavailable
from wipline.domain.core.storage.postgres_connections import Connector
from wipline.domain.core.storage.postgres_urls import parameters_in
from wipline.domain.model.items import Item, check_template, description_of
from wipline.domain.model.transcripts import output_of
from wipline.domain.model.unified_diffs import unified_diff
from wipline.domain.model.workflow_files import nodes
from wipline.domain.model.workflow_files.reading import read_file
from wipline.domain.operations.prompts import MOST_REPEATS, TASK_PROMPT, wrapped
from wipline.plugins.jira.adf import markdown_of
from wipline.runtime.acp.retry_times import MAX_SECONDS, seconds_until_retry
from wipline.runtime.acp.transport import _parse
from wipline.runtime.acp.updates import Updates
from wipline.runtime.agents.processes import AgentFailed
from wipline.runtime.presets import PRESETS
from wipline.runtime.presets.base import Preset
from wipline.web import diffs, markdown
from wipline.web.forms import fields_of
from wipline.web.permissions import request_in
from wipline.web.transcripts import details_of

WORKSPACE = "0123456789ab"
OUR_FILE = (Path(__file__).parents[2] / "examples" / "workflows" / "changes.yaml").read_text()
ACTIONS = ["auto_start_agent", {"move_to_step": "B"}, {"plugin": "p", "settings": {"a": [1, 2.5, True]}}]
OURS = {
    "wipline": 1,
    "workflows": [{"name": "W", "steps": [{"name": "A", "wip_limit": 2, "on_enter": ACTIONS}]}],
}
MOVE = {"on_turn_complete": [{"type": "move_to_step", "config": {"step_position": 1}}]}
KANDEV_STEPS = [
    {"name": "A", "position": 0, "prompt": "{{x}}", "events": MOVE, "auto_archive_after_hours": 1},
    {"name": "Done", "position": 1, "pull_from_step_position": 0, "color": "red"},
]
KANDEVS = {"type": "kandev_workflow", "version": 1, "workflows": [{"name": "W", "steps": KANDEV_STEPS}]}
YAML_MARKS = (
    "&a ",
    "*a",
    "<<: ",
    "!!int ",
    "!!bool ",
    "!x ",
    "? ",
    "- ",
    ": ",
    "|\n",
    "[",
    "{",
    "---\n",
    '"\\U',
)


def outcome_of(parse, text, refusal_type):
    try:
        return str(parse(text))
    except refusal_type as refusal:
        return str(refusal)


@fuzz(edited(OUR_FILE, pieces=YAML_MARKS) | made_of(*YAML_MARKS) | altered(OURS, KANDEVS).map(json.dumps))
def test_a_workflow_file_is_read_or_refused_in_words_that_can_be_sent(document):
    assert len(outcome_of(read_file, document, Refusal).encode()) < 20 * limits.ERROR


def test_a_workflow_file_of_too_many_values_is_refused(monkeypatch):
    monkeypatch.setattr(nodes, "MOST_NODES", 1_000)

    with pytest.raises(Refusal, match="over 1,000 keys and values"):
        read_file("[" + "a," * 1_000 + "]")


def test_an_anchor_that_is_used_twice_puts_nothing_in_the_log(recwarn):
    read_file("{wipline: &a 1, workflows: [{name: &a W, steps: []}]}")

    assert not recwarn.list


@fuzz(edited(cursor_at(WORKSPACE, 42)))
def test_a_cursor_names_an_event_of_its_log_or_is_refused(cursor):
    with suppress(Refusal):
        assert 0 <= number_in(cursor, WORKSPACE, 100) <= 100


@fuzz(edited(WORKSPACE, f"{WORKSPACE}-0664123a81b2c3"))
def test_only_plain_ascii_is_taken_for_an_id(text):
    if workspace_id := workspace_of(text):
        assert text.startswith(workspace_id) and text.isascii() and text.isprintable()
        assert stamp_of(text) >= 0


@fuzz(edited("me:hunter2@db:5432,[::1]:1/name?ssl=true&schema=x", pieces=tuple("@/:?#[],&=%")))
def test_a_database_url_is_passed_on_or_refused_without_its_password(after_scheme):
    outcome = outcome_of(lambda text: Connector(parameters_in(text)), after_scheme, Unavailable)

    assert isinstance(outcome, Connector) or "hunter2" not in outcome


def update(kind, **fields):
    parameters = {"sessionId": "s", "update": {"sessionUpdate": kind, **fields}}
    return {"jsonrpc": "2.0", "method": "session/update", "params": parameters}


EDIT = {"type": "diff", "path": "a", "oldText": "a\n", "newText": "b\n"}
OPTION = {"id": "m", "category": "mode", "currentValue": "a", "options": [{"value": "a", "name": "A"}]}
LINES = (
    update("agent_message_chunk", content={"type": "text", "text": "Hi"}, messageId="m"),
    update("tool_call", toolCallId="t", title="Edit", status="pending", content=[EDIT], rawInput={"a": 1}),
    update("plan", entries=[{"content": "Do", "status": "completed"}]),
    update("usage_update", used=1, size=2, cost={"amount": 0.5, "currency": "USD"}),
    update("token_usage", usage={"inputTokens": 1, "outputTokens": 2}),
    update("current_mode_update", currentModeId="a"),
    update("config_option_update", configOptions=[OPTION]),
    {"jsonrpc": "2.0", "id": 1, "error": {"code": 1, "message": "No"}},
)


@fuzz(written(altered(*LINES)), examples=300)
def test_an_agents_line_fails_is_skipped_or_becomes_entries_that_can_be_stored_and_shown(line):
    with suppress(AgentFailed):
        if (message := _parse(line) or {}).get("method") != "session/update":
            return
        for preset in (Preset, *PRESETS.values()):
            updates = Updates()
            for kind, text, as_json in updates.read(
                preset().translate(message["params"]["update"], updates.turn)
            ):
                assert b"\0" not in text.encode()
                assert all(each.encode() for each in details_of(json.loads(as_json or "{}")) if each)
                assert all(isinstance(each.text, str) for each in request_in(as_json or "{}", "").parts)
                assert isinstance(output_of(SimpleNamespace(kind=kind, update_json=as_json)), str | None)


LINES_OF_A_FILE = made_of("a\n", "b\n", "a\n" * 5, "--- a\n", "@@\n", "diff --git a b\n", most=20)


@fuzz(LINES_OF_A_FILE, LINES_OF_A_FILE)
def test_a_diffs_lines_account_for_the_change_in_length(old, new):
    def length(text):
        return len(text.removesuffix("\n").split("\n")) if text else 0

    files = diffs.files_in(unified_diff("file", old, new)).files

    assert sum(file.count("added") - file.count("removed") for file in files) == length(new) - length(old)


@fuzz(made_of("diff --git ", " b/", "--- ", "+++ ", "@@", "index ", "+", "-", "\n"))
def test_any_text_can_be_shown_as_a_diff(text):
    assert all(line in text for file in diffs.files_in(text).files for _, line in file.lines)


RETRY_TIMES = (
    "Try again in 1 hour and 20.5s",
    "retry-after: 30",
    "limit reached|1800000000",
    "resets at 2027-01-02T10:00:00.5+01:00",
    "resets Feb 29th, 2028 at 3:30pm (Europe/Berlin)",
)


@fuzz(edited(*RETRY_TIMES, pieces=("99", "0", "/", "..", "ms", "min", "Etc", "9999")), examples=300)
def test_a_retry_time_is_in_the_next_weeks_or_not_found(text):
    seconds = seconds_until_retry(text, datetime(2027, 1, 2, tzinfo=UTC))

    assert seconds is None or 0 < seconds <= MAX_SECONDS


def node(kind, *content, **attrs):
    return {"type": kind, "content": list(content), "attrs": attrs}


WORD = {"type": "text", "text": "a", "marks": [{"type": "code"}, {"type": "link", "attrs": {"href": "x"}}]}
ADF = (
    node("doc", node("heading", WORD, node("date", timestamp="1"), level=2)),
    node("doc", node("orderedList", node("listItem", node("codeBlock", WORD, language="c")), order=3)),
    node("doc", node("table", node("tableRow", node("tableCell", node("media", alt="a"))))),
    node("doc", node("taskList", node("taskItem", node("mention", text="@a"), state="DONE"))),
)


@fuzz(altered(*ADF), examples=200)
def test_one_odd_jira_description_cannot_fail_a_whole_poll(document):
    assert len(markdown_of(document)) < limits.LONG_TEXT


@fuzz(made_of("{{", "}}", "title", "{{ key }}", "{{description}}", "."), TEXT)
def test_a_prompt_template_is_refused_or_gives_text_that_can_be_stored(template, said):
    with suppress(Refusal):
        check_template(template, ["key"])
        watch, item = SimpleNamespace(prompt_template=template), Item("1", said, said, facts={"key": said})

        assert b"\0" not in description_of(watch, item).encode()


def test_a_repeated_placeholder_cannot_multiply_a_long_text():
    said, watch = "x" * limits.LONG_TEXT, SimpleNamespace(prompt_template="{{description}}" * 100)

    tracemalloc.start()
    try:
        assert len(description_of(watch, Item("1", description=said))) == limits.LONG_TEXT
        _, most_memory = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert most_memory < 20 * limits.LONG_TEXT
    assert wrapped(said, TASK_PROMPT * 100).count(said) == MOST_REPEATS


MARKDOWN = made_of(
    *"[]()<>!*_`|-#&:\n", "[a]: ", "javascript:", "<script>", "|-|\n", "```", "http://", most=30
)
OUR_TAGS = "a|p|br|em|strong|s|code|pre|ul|ol|li|blockquote|hr|table|thead|tbody|tr|th|td"


@fuzz(MARKDOWN.map(as_unicode), examples=200)
def test_markdown_gives_only_harmless_tags(text):
    html = markdown.as_html(text)

    assert not re.search(rf'<(?!/?({OUR_TAGS})\b)|href="javascript', html)


@pytest.mark.parametrize(
    "text",
    [
        "[" * 50_000,
        "*_" * 50_000,
        "- a\n" * 25_000,
        "|a" * 250 + "\n" + "|-" * 250 + "\n" + "a\n" * 250,
        "[a]: /" + "x" * 20_000 + "\n\n" + "[a] " * 2_000,
        ">" * 90 + "a\n" * 40_000,
    ],
    ids=["brackets", "emphasis", "items", "cells", "references", "lazy quote"],
)
def test_markdown_that_would_take_seconds_is_shown_as_written(text):
    html = markdown.as_html(text)

    assert html.startswith("<pre>") and html.count("<") == 2


def test_every_guide_is_within_the_work_allowed_for_markdown():
    for page in (Path(__file__).parents[2] / "docs").glob("*.md"):
        assert markdown.as_html(page.read_text()).startswith('<p class="heading">'), page


FORM = {
    "required": ["a"],
    "$defs": {"A": {"enum": [1]}},
    "properties": {
        "a": {"anyOf": [{"$ref": "#/$defs/A"}, {"type": "null"}]},
        "b": {"items": {"oneOf": [{"const": 1}]}},
    },
}


@fuzz(altered(FORM) | JSON)
def test_any_schema_gives_a_form(schema):
    assert all(isinstance(field.label, str) for field in fields_of(schema))
