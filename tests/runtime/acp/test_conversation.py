import asyncio
import json
import secrets
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from acp import schema

from support.node import installed_modules
from wipline.domain.model.transcripts import EntryKind
from wipline.plugins import Workplace
from wipline.runtime.acp import transport
from wipline.runtime.acp.conversation import Conversation
from wipline.runtime.acp.types import File, Option, OutOfService, TurnEnd
from wipline.runtime.agents.processes import AgentFailed, running
from wipline.runtime.presets.base import Preset

PUPPET = Path(__file__).with_name("puppet.py")
OPTIONS = [{"optionId": "yes", "name": "Allow", "kind": "allow_once"}]
REQUESTS = {
    "initialize": schema.InitializeRequest,
    "session/new": schema.NewSessionRequest,
    "session/resume": schema.ResumeSessionRequest,
    "session/load": schema.LoadSessionRequest,
    "session/set_mode": schema.SetSessionModeRequest,
    "session/set_config_option": schema.SetSessionConfigOptionSelectRequest,
    "session/prompt": schema.PromptRequest,
    "session/cancel": schema.CancelNotification,
}


class Agent:
    """A conversation, and its listener."""

    def __init__(self, process, folder, record):
        self.process = process
        self.conversation = Conversation(process, [folder], folder.parent / "files", self, Preset())
        self.notes = []
        self.asked = []
        self.has_noted = asyncio.Event()
        self.was_asked = asyncio.Event()
        self.was_withdrawn = asyncio.Event()
        self.never_answers = False
        self.choice = "allow_once"
        self.form = None
        self._record = record

    def note(self, kind, text, update_json):
        self.notes.append((kind, text, update_json))
        self.has_noted.set()

    async def permit(self, request):
        await self._consider(request)
        return next((option.id for option in request.options if option.kind == self.choice), None)

    async def answer(self, text, schema):
        await self._consider((text, schema))
        return self.form

    async def _consider(self, question):
        self.asked.append(question)
        self.was_asked.set()
        if self.never_answers:
            try:
                await asyncio.Future()
            finally:
                self.was_withdrawn.set()

    async def tell(self, prompt, files=()):
        return await self.conversation.take_turn(prompt, files)

    async def does(self, *steps, files=()):
        return await self.tell(json.dumps(steps), files)

    async def uses(self, *steps):
        await self.does(*steps)
        return self.conversation.take_usage()

    def texts(self, kind):
        return [text for noted, text, _ in self.notes if noted is kind]

    def received(self, method):
        found = [each["params"] for each in self._messages() if each.get("method") == method]
        for params in found:
            REQUESTS[method].model_validate(params)
        return found

    def replies(self):
        return [each.get("result") or each["error"] for each in self._messages() if "method" not in each]

    def _messages(self):
        return [json.loads(line) for line in self._record.read_text().splitlines()]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
async def start(tmp_path, folder):
    async with AsyncExitStack() as stack:

        async def start(answers=None, *, command=None, opened=True):
            record = tmp_path / "received.jsonl"
            command = command or [sys.executable, "-S", str(PUPPET), str(record), json.dumps(answers or {})]
            process = await stack.enter_async_context(
                running(Workplace(folder=folder, command=command), (), secrets.token_hex())
            )
            agent = Agent(process, folder, record)
            stack.push_async_callback(agent.conversation.aclose)
            await agent.conversation.initialize()
            if opened:
                assert not await agent.conversation.open(None)
            return agent

        yield start


@pytest.fixture
async def agent(start):
    return await start()


def say(text):
    return ["say", text]


def update(name, **fields):
    return ["update", {"sessionUpdate": name, **fields}]


def tool(tool_id="t", **fields):
    return update("tool_call", toolCallId=tool_id, **{"title": "Work", **fields})


def permission(request_id="question", **fields):
    params = {"toolCall": {"toolCallId": "t", **fields}, "options": OPTIONS}
    return ["ask", "session/request_permission", params, request_id]


def form(**fields):
    params = {"mode": "form", "message": "Which?", "requestedSchema": {"type": "object"}, **fields}
    return ["ask", "elicitation/create", params]


def cost(amount):
    return update("usage_update", used=1_000, size=2_000, cost={"amount": amount, "currency": "EUR"})


def stop(reason="end_turn", **fields):
    return ["answer", {"result": {"stopReason": reason, **fields}}]


def error(code, message, data=None):
    return ["answer", {"error": {"code": code, "message": message, "data": data}}]


def offering(**capabilities):
    return {"initialize": {"result": {"protocolVersion": 1, "agentCapabilities": capabilities}}}


def modes(current, *others):
    available = [{"id": mode, "name": mode} for mode in (*others, current)]
    return {"modes": {"currentModeId": current, "availableModes": available}}


def new_session(settings):
    return {"session/new": {"result": {"sessionId": "new", **settings}}}


RECEIVE = ["receive"]


class TestTranscript:
    async def test_updates_are_noted_in_order_with_readable_text(self, agent):
        diff = {"type": "diff", "path": "a.txt", "oldText": "one\n", "newText": "two\n"}
        entries = [{"content": "Read", "status": "completed"}, {"content": "Write", "status": "in_progress"}]

        await agent.does(
            update("user_message_chunk", content={"type": "text", "text": "An echo"}),
            update("agent_thought_chunk", content={"type": "text", "text": "Hm"}),
            update("plan", entries=entries),
            tool(status="in_progress", content=[diff]),
            update("tool_call_update", toolCallId="t", status="completed", content=[diff]),
            say("Done"),
            update("agent_message_chunk", content={"type": "image", "data": "", "mimeType": "image/png"}),
            cost(0.5),
            update("newer_kind"),
            update("plan", entries="unreadable"),
        )

        assert [(kind, text) for kind, text, _ in agent.notes] == [
            (EntryKind.THOUGHT, "Hm"),
            (EntryKind.PLAN, "- [x] Read\n- [ ] Write (in progress)"),
            (EntryKind.TOOL_CALL, "Work (in progress)"),
            (EntryKind.DIFF, "--- a.txt\n+++ a.txt\n@@ -1,1 +1,1 @@\n-one\n+two\n"),
            (EntryKind.TOOL_CALL, "Work (completed)"),
            (EntryKind.MESSAGE, "Done"),
            (EntryKind.MESSAGE, "[image]"),
            (EntryKind.USAGE, "Context: 1,000 of 2,000 tokens. Cost so far: 0.5000 EUR"),
            (EntryKind.OTHER, "Newer kind"),
            (EntryKind.OTHER, "Plan"),
        ]
        assert json.loads(agent.notes[1][2])["entries"] == entries

    async def test_a_burst_of_text_is_noted_whole_before_the_turn_ends(self, agent):
        fragments = [f"{number} " for number in range(3_000)]

        end = await agent.does(*map(say, fragments))

        assert agent.texts(EntryKind.MESSAGE) == fragments
        assert end == TurnEnd(last_message="".join(fragments).strip())

    async def test_characters_that_a_database_refuses_are_replaced(self, agent):
        end = await agent.does(say("a\0b\ud83d c\U0001f600 \\u0000"))

        assert end.last_message == "a\ufffdb\ufffd c\U0001f600 \\u0000"

    @pytest.mark.parametrize(
        ("steps", "expected"),
        [
            ([say("First"), tool(), say("La"), say("st")], "Last"),
            ([say("First"), tool("a"), say("Second"), tool("b"), say("\n")], "Second"),
            ([tool(), say("La"), update("tool_call_update", toolCallId="t"), say("st")], "Last"),
            ([tool()], None),
            ([tool(kind="switch_mode", rawInput={"plan": "The plan"}), say("I will wait.")], "The plan"),
        ],
    )
    async def test_the_last_message_is_what_the_agent_concluded(self, agent, steps, expected):
        await agent.does(say("An earlier turn"))

        assert (await agent.does(*steps)).last_message == expected

    async def test_a_plan_in_a_permission_request_outlasts_the_verdict_on_it(self, agent):
        def text(words):
            return [{"type": "content", "content": {"type": "text", "text": words}}]

        end = await agent.does(
            permission(kind="switch_mode", content=text("The plan")),
            RECEIVE,
            update("tool_call_update", toolCallId="t", status="failed", content=text("Rejected")),
        )

        assert end.last_message == "The plan"


class TestUsage:
    async def test_each_turn_has_its_own_share_of_the_cost(self, agent):
        used = [await agent.uses(*steps) for steps in ([cost(0.1), cost(0.2)], [], [cost(0.7)], [cost(0.3)])]

        assert agent.conversation.spent == 0.3
        assert [each and (each.cost, each.currency) for each in used] == [
            (0.2, "EUR"),
            None,
            (0.5, "EUR"),
            (0.3, "EUR"),
        ]

    @pytest.mark.parametrize(("replayed", "spent", "expected"), [([], 0, 5), ([], 4, 1), ([cost(3)], 2, 3)])
    async def test_a_resumed_session_is_charged_for_all_that_was_not_counted_before(
        self, start, replayed, spent, expected
    ):
        loading = {"session/load": [*replayed, ["answer", {"result": {}}]]}
        agent = await start(offering(loadSession=True) | loading, opened=False)
        await agent.conversation.open("old", spent)

        assert [(await agent.uses(cost(total))).cost for total in (5, 5.5)] == [expected, 0.5]

    @pytest.mark.parametrize("counted_input", [10, 100])
    async def test_cached_input_is_counted_once(self, agent, counted_input):
        usage = {"inputTokens": counted_input, "cachedReadTokens": 90, "outputTokens": 5, "totalTokens": 105}

        end = await agent.uses(stop(usage=usage))

        assert (end.input_tokens, end.output_tokens) == (100, 5)
        assert agent.texts(EntryKind.USAGE) == ["Tokens: 100 in, 5 out"]

    async def test_tokens_reported_during_a_turn_are_added_up(self, agent):
        usage = {"inputTokens": 10, "outputTokens": 2, "totalTokens": 12}

        end = await agent.uses(*[update("token_usage", usage=usage)] * 3, stop(usage=usage))

        assert (end.input_tokens, end.output_tokens) == (30, 6)

    async def test_a_sum_of_tokens_stops_at_the_largest_number_that_the_api_has(self, agent):
        usage = {"inputTokens": 2**30, "outputTokens": 2, "totalTokens": 2**30 + 2}

        end = await agent.uses(*[update("token_usage", usage=usage)] * 3)

        assert (end.input_tokens, end.output_tokens) == (2**31 - 1, 6)


class TestQuestions:
    async def test_a_permission_request_is_completed_from_its_tool_call(self, agent):
        await agent.does(tool(kind="read", title="Read a", locations=[{"path": "a"}]), permission(), RECEIVE)

        [request] = agent.asked
        assert (request.kind, request.title, request.inside_folder) == ("read", "Read a", True)
        assert list(request.options) == [Option("yes", "Allow", "allow_once")]
        assert agent.replies() == [{"outcome": {"outcome": "selected", "optionId": "yes"}}]

    @pytest.mark.parametrize(
        "paths",
        [
            [],
            ["../a"],
            ["a", "../work2/a"],
            ["link/a"],
            ["~/a"],
            ["loop/../link/a"],
            ["deep/../../a"],
            ["file:///a"],
            [""],
        ],
    )
    async def test_a_request_is_not_inside_the_folder_unless_all_its_paths_are(self, agent, folder, paths):
        (folder / "link").symlink_to(folder.parent)
        (folder / "loop").symlink_to(folder / "loop")
        (folder / "deep").symlink_to(folder / "one" / "two")
        locations = [{"path": path} for path in paths]

        await agent.does(tool(locations=[{"path": "a"}]), permission(locations=locations), RECEIVE)

        assert [(request.kind, request.inside_folder) for request in agent.asked] == [("other", False)]

    async def test_a_form_is_filled_in_or_declined(self, agent):
        await agent.does(form(), RECEIVE)
        agent.form = {"colour": "red"}
        await agent.does(form(), RECEIVE, form(mode="url"), RECEIVE)

        assert agent.asked == [("Which?", {"type": "object"})] * 2
        accepted = {"action": "accept", "content": {"colour": "red"}}
        assert agent.replies() == [{"action": "decline"}, accepted, {"action": "decline"}]

    async def test_unknown_and_malformed_requests_are_refused(self, agent):
        await agent.does(
            ["ask", "fs/read_text_file", {}], RECEIVE, ["ask", "session/request_permission", {}], RECEIVE
        )

        assert [reply["code"] for reply in agent.replies()] == [-32601, -32602]

    @pytest.mark.parametrize(
        ("question", "reply"),
        [(permission(), {"outcome": {"outcome": "cancelled"}}), (form(), {"action": "cancel"})],
    )
    async def test_cancelling_answers_open_and_later_questions_of_that_turn(self, agent, question, reply):
        agent.never_answers = True
        turn = asyncio.create_task(
            agent.does(question, RECEIVE, RECEIVE, question, RECEIVE, stop("cancelled"))
        )
        await agent.was_asked.wait()

        await agent.conversation.cancel()

        assert (await turn).cancelled
        assert agent.was_withdrawn.is_set()
        assert agent.received("session/cancel") == [{"sessionId": "new"}]
        assert agent.replies() == [reply, reply]
        agent.never_answers = False
        assert not (await agent.does(question, RECEIVE)).cancelled
        assert len(agent.asked) == 2

    @pytest.mark.parametrize("ending", [stop(), error(-32603, "Request aborted")])
    async def test_a_cancelled_turn_counts_as_cancelled_however_it_ends(self, agent, ending):
        turn = asyncio.create_task(agent.does(say("Working"), RECEIVE, ending))
        await agent.has_noted.wait()

        await agent.conversation.cancel()

        assert await turn == TurnEnd(cancelled=True, last_message="Working")

    @pytest.mark.parametrize(
        "then", [[], [["send", {"method": "$/cancel_request", "params": {"requestId": "question"}}], RECEIVE]]
    )
    async def test_a_question_is_withdrawn_when_the_agent_no_longer_waits_for_it(self, agent, then):
        agent.never_answers = True

        await agent.does(permission(), say("Never mind"), *then)

        await asyncio.wait_for(agent.was_withdrawn.wait(), 10)


class TestResuming:
    async def test_resume_is_preferred_to_load(self, start):
        agent = await start(offering(loadSession=True, sessionCapabilities={"resume": {}}), opened=False)

        assert await agent.conversation.open("old")
        assert agent.conversation.session_id == "old"
        assert [each["sessionId"] for each in agent.received("session/resume")] == ["old"]
        assert agent.received("session/load") == agent.received("session/new") == []

    async def test_replayed_history_is_not_noted_again(self, start):
        loading = {"session/load": [say("Old"), tool(), ["answer", {"result": None}]]}
        agent = await start(offering(loadSession=True) | loading, opened=False)

        assert await agent.conversation.open("old")
        await agent.does(say("New"))

        assert [text for _, text, _ in agent.notes] == ["New"]
        assert len(agent.received("session/load")) == len(agent.received("initialize")) == 1

    @pytest.mark.parametrize("can_load", [False, True])
    async def test_a_session_that_cannot_be_resumed_starts_anew(self, start, can_load):
        loading = {"session/load": [error(-32002, "Resource not found")]}
        agent = await start(offering(loadSession=can_load) | loading, opened=False)

        assert not await agent.conversation.open("old")
        assert agent.conversation.session_id == "new"
        assert len(agent.received("session/load")) == can_load

    async def test_a_session_is_not_given_up_because_the_agent_is_signed_out(self, start):
        loading = {"session/load": [error(-32000, "Authentication required")]}
        agent = await start(offering(loadSession=True) | loading, opened=False)

        with pytest.raises(OutOfService, match="signed in"):
            await agent.conversation.open("old")


class TestPlanMode:
    async def test_it_ends_in_the_mode_that_it_began_from(self, start):
        agent = await start(new_session(modes("acceptEdits", "default", "plan")))

        for wanted in (False, True, True, False, False):
            await agent.conversation.set_plan_mode(wanted)

        assert [each["modeId"] for each in agent.received("session/set_mode")] == ["plan", "acceptEdits"]

    async def test_it_is_found_in_a_group_of_a_config_option(self, start):
        choices = [{"group": "all", "options": [{"value": "work"}, {"value": "plan"}]}]
        options = [
            {"id": "fast", "currentValue": True},
            {"id": "way", "currentValue": "work", "options": choices},
        ]
        agent = await start(new_session({"configOptions": options}))

        await agent.conversation.set_plan_mode(True)

        expected = {"sessionId": "new", "configId": "way", "value": "plan"}
        assert agent.received("session/set_config_option") == [expected]

    async def test_a_session_that_began_in_it_never_leaves_for_a_mode_without_permissions(self, start):
        agent = await start(new_session(modes("plan", "bypassPermissions", "careful")))

        await agent.conversation.set_plan_mode(False)

        assert [each["modeId"] for each in agent.received("session/set_mode")] == ["careful"]

    async def test_it_is_set_again_after_the_agent_has_left_it(self, start):
        agent = await start(new_session(modes("plan", "default")))
        await agent.does(update("current_mode_update", currentModeId="default"))

        await agent.conversation.set_plan_mode(True)

        assert [each["modeId"] for each in agent.received("session/set_mode")] == ["plan"]

    async def test_the_lack_of_it_is_noted_once(self, agent):
        for wanted in (False, True, True):
            await agent.conversation.set_plan_mode(wanted)

        assert agent.texts(EntryKind.OTHER) == ["Plan mode was asked for, and this agent has none."]


class TestFiles:
    async def test_they_travel_in_the_prompt_where_the_agent_can_read_them_there(self, start):
        agent = await start(offering(promptCapabilities={"image": True, "embeddedContext": True}))
        files = [
            File("a.png", "image/png", b"\x89"),
            File("b.txt", "text/plain", b"B"),
            File("c", "x/y", b"\xff"),
        ]

        await agent.does(files=files)

        _, image, text, binary = agent.received("session/prompt")[0]["prompt"]
        assert (image["data"], text["resource"]["text"], binary["type"]) == ("iQ==", "B", "resource_link")

    async def test_otherwise_they_are_saved_under_safe_names_and_linked(self, agent, tmp_path):
        names = ["../../a.png", "a.png", "..", "", "x\0\n y", "é" * 300]
        files = [File(name, "image/png", bytes([number])) for number, name in enumerate(names)]

        await agent.does(files=files)

        saved = {path.as_uri(): path.read_bytes() for path in (tmp_path / "files").glob("*/*")}
        _, *links = agent.received("session/prompt")[0]["prompt"]
        assert [saved[link["uri"]] for link in links] == [file.data for file in files]


class TestOddOutput:
    @pytest.mark.parametrize(
        ("steps", "quoted"),
        [
            ([["write", "Welcome!\n"]], "'Welcome!'"),
            ([["write", "Loading..."]], "'Loading...'"),
            ([["write", '{"level": "info"}\n']], "level"),
            ([["write", "[", 100_000], ["write", "\n"]], "[" * 200),
            ([["send", {"method": "session/update"}]], "session/update"),
        ],
    )
    async def test_what_is_not_the_protocol_is_noted_and_skipped(self, agent, steps, quoted):
        assert await agent.does(*steps, say("Done")) == TurnEnd(last_message="Done")

        [note] = agent.texts(EntryKind.OTHER)
        assert note.startswith("Skipped") and quoted in note

    async def test_only_the_first_of_many_log_lines_are_noted(self, agent):
        assert await agent.does(["write", "A line\n", 1_000]) == TurnEnd()

        assert len(agent.notes) == transport.MAX_NOTED_LINES

    @pytest.mark.parametrize(("megabytes", "noted"), [(20, "characters left out"), (70, "Skipped an update")])
    async def test_a_huge_tool_result_is_cut_or_skipped(self, agent, megabytes, noted):
        call = {"sessionUpdate": "tool_call", "toolCallId": "t", "rawOutput": "first@last"}
        message = {"jsonrpc": "2.0", "method": "session/update", "params": {"update": call}}
        head, tail = json.dumps(message).split("@")
        steps = [["write", head], ["write", "x" * 1024, megabytes * 1024], ["write", f"{tail}\n"]]

        assert await agent.does(*steps, say("Done")) == TurnEnd(last_message="Done")

        stored = "".join(filter(None, agent.notes[0][1:]))
        assert noted in stored and len(stored) < 200_000
        assert ("firstx" in stored and "xlast" in stored) == (megabytes == 20)


class TestDenials:
    async def test_an_unattended_agent_that_stops_at_every_denial_fails_in_the_end(self, start):
        stubborn = [permission(), RECEIVE, stop("cancelled")]
        agent = await start({"session/prompt": stubborn})
        agent.choice = None

        end = await agent.conversation.take_turn("Work", (), is_attended=False)

        assert "more than 10 denials" in end.error
        assert len(agent.received("session/prompt")) == 11

    async def test_an_agent_that_cancels_after_an_allowed_request_was_not_denied(self, agent):
        assert await agent.does(permission(), RECEIVE, stop("cancelled")) == TurnEnd(cancelled=True)


class TestFaults:
    @pytest.mark.parametrize(
        ("steps", "reason"),
        [
            ([["die", 3, "Out of memory"]], "exited with status 3. Out of memory"),
            ([["start_child"], ["die", 3, ""]], "exited with status 3"),
            ([["write", "Half a li"], ["die", 0, ""]], "ended with 'Half a li'"),
            ([["close"], RECEIVE], "closed its output"),
            ([["write", "Usage: agent\n"], ["die", 2, ""]], "status 2.*'Usage: agent'"),
            ([["send", {"id": 2, "outcome": "none"}]], "not the Agent Client Protocol"),
            ([["send", {"id": None, "error": {"code": -32700, "message": "Parse error"}}]], "could not read"),
            ([["write", "x" * 1024, 65 * 1024], RECEIVE], "a line of more than 64 MB"),
            ([["flood", "x" * 2**20]], "more than 256 MB"),
            ([permission(number) for number in range(101)] + [RECEIVE] * 101, "more than 100 questions"),
        ],
    )
    async def test_a_broken_agent_fails_with_the_reason_from_then_on(self, agent, steps, reason):
        agent.never_answers = True
        agent.note = lambda *_: None

        with pytest.raises(AgentFailed, match=reason):
            await agent.does(*steps)

        await agent.conversation.cancel()
        with pytest.raises(AgentFailed, match=reason):
            await agent.does()

    async def test_a_flood_does_not_hold_up_other_work(self, agent, monkeypatch):
        monkeypatch.setattr(transport, "MAX_LINES", 5_000)
        turn = asyncio.create_task(agent.does(["flood", "x"]))
        longest_run = 0

        while not turn.done():
            before = len(agent.notes)
            await asyncio.sleep(0)
            longest_run = max(longest_run, len(agent.notes) - before)

        assert "more than 5,000 messages" in str(turn.exception())
        assert longest_run == 1

    async def test_a_flood_between_turns_is_cut_off(self, agent, monkeypatch):
        monkeypatch.setattr(transport, "MAX_LINES", 100)
        agent.never_answers = True
        await agent.does(stop(), say("x"), permission(), ["flood", "x"])

        await agent.was_withdrawn.wait()

        assert len(agent.notes) == 99
        with pytest.raises(AgentFailed, match="flooded"):
            await agent.conversation.set_plan_mode(False)

    async def test_each_turn_has_its_own_allowance(self, agent, monkeypatch):
        monkeypatch.setattr(transport, "MAX_LINES", 100)

        for _ in range(3):
            await agent.does(*[say("x")] * 90)

        assert len(agent.notes) == 270

    @pytest.mark.parametrize(
        ("answers", "reason"),
        [
            ({"initialize": {"result": {"protocolVersion": 2}}}, "version 2 of the protocol"),
            ({"initialize": [["die", 1, "Unknown flag"]]}, "status 1. Unknown flag"),
            ({"session/new": {"result": {"id": 1}}}, "not the Agent Client Protocol"),
            (
                {"session/new": [error(-32603, "Internal error", "No model")]},
                "error: Internal error No model",
            ),
        ],
    )
    async def test_opening_fails_with_the_reason(self, start, answers, reason):
        with pytest.raises(AgentFailed, match=reason):
            await start(answers)

    @pytest.mark.parametrize(
        ("step", "reason"),
        [
            (stop("refusal"), "refused the prompt"),
            (stop("max_tokens"), "limit of tokens"),
            (stop("max_turn_requests"), "limit of requests"),
            (say("API Error: 400 Bad field."), "reported an error: API Error: 400 Bad field."),
        ],
    )
    async def test_a_turn_that_ends_badly_says_why(self, agent, step, reason):
        end = await agent.does(step)

        assert reason in end.error
        assert end.last_message is None

    @pytest.mark.parametrize(
        "step",
        [
            error(-32003, "Quota exceeded", {"retryAfter": 90}),
            say('API Error: 429 {"message": "Please try again in 1m30s."}'),
        ],
    )
    async def test_a_quota_error_says_when_to_try_again_and_the_conversation_goes_on(self, agent, step):
        with pytest.raises(OutOfService) as raised:
            await agent.does(step)

        assert raised.value.retry_after == 90
        assert await agent.does(say("Back")) == TurnEnd(last_message="Back")


@pytest.mark.slow
async def test_the_protocols_example_agent_takes_a_turn(start):
    example = installed_modules() / "@agentclientprotocol/sdk/dist/examples/agent.js"
    agent = await start(command=["node", str(example)])
    agent.choice = "reject_once"

    end = await agent.tell("Improve the project")

    assert [(request.kind, request.inside_folder) for request in agent.asked] == [("edit", False)]
    assert end.last_message.startswith("I understand you prefer not to make that change.")
