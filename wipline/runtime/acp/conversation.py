"""Holds one Agent Client Protocol session with an agent's process, from its handshake to its last turn."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from acp import PROTOCOL_VERSION, RequestError

from wipline.domain.model.sessions import Usage
from wipline.domain.model.transcripts import EntryKind
from wipline.internals.acp import Connection
from wipline.runtime.acp import messages
from wipline.runtime.acp.attachments import block_for
from wipline.runtime.acp.board_tools import BoardTools
from wipline.runtime.acp.errors import ending_of, failure_from
from wipline.runtime.acp.options import EFFORT, MODEL, SessionOption, SessionOptions
from wipline.runtime.acp.questions import Questions
from wipline.runtime.acp.transport import Transport, protocol_error
from wipline.runtime.acp.turns import Turn
from wipline.runtime.acp.types import (
    File,
    NotOffered,
    OutOfService,
    SignedOut,
    TurnEnd,
    TurnListener,
)
from wipline.runtime.acp.updates import Updates, describe_tokens
from wipline.runtime.acp.usage import add_tokens, read_tokens
from wipline.runtime.agents.processes import AgentFailed, AgentProcess
from wipline.runtime.presets.base import Preset

T = TypeVar("T")

MOST_DENIALS = 10
GO_ON = "That was not allowed, and nobody is there to ask. Go on without it."

_OUR_CAPABILITIES: dict[str, Any] = {"elicitation": {"form": {}}, "session": {"tokenUsage": {}}}


class Conversation:
    """The client side of one session with an agent.

    Nothing here has a time limit: the caller decides how long an agent may be silent.
    """

    def __init__(
        self,
        process: AgentProcess,
        folders: Sequence[Path],
        files_dir: Path,
        listener: TurnListener,
        preset: Preset,
    ) -> None:
        """`folders` lead from the task's folder down to the one in which the agent starts."""
        self.session_id = ""
        self._folders = folders
        self._files_dir = files_dir
        self._listener = listener
        self._preset = preset
        self._capabilities = messages.Capabilities()
        self._updates = Updates()
        self._questions = Questions(listener, folders[0], folders[-1], files_dir, preset)
        self._failure: AgentFailed | None = None
        self._is_replaying = False
        self._always_answers = False
        self._is_in_turn = False
        self._was_cancelled = False
        self._transport = Transport(process, self._fail, self._note_skipped)
        self._connection = Connection(self._handle, self._transport)

    @property
    def options(self) -> SessionOptions:
        return self._updates.options

    @property
    def spent(self) -> float:
        """What the agent last said that the whole conversation had cost."""
        return self._updates.spending.total

    async def initialize(self) -> messages.AgentInfo:
        """Does the protocol's handshake, and returns the agent's name and version."""
        params = {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": _OUR_CAPABILITIES}
        result = await self._request("initialize", params, messages.InitializeResult)
        if result.protocol_version != PROTOCOL_VERSION:
            spoken = result.protocol_version
            raise AgentFailed(f"The agent speaks version {spoken} of the protocol, not {PROTOCOL_VERSION}.")
        self._capabilities = result.agent_capabilities or self._capabilities
        self._always_answers = bool(self._preset.name and result.agent_info)
        return result.agent_info or messages.AgentInfo()

    async def open(self, resume: str | None, spent: float = 0, tools: BoardTools | None = None) -> bool:
        """Resumes the session `resume` or else opens a new one, and returns True if it resumed.

        `spent` is what the resumed session had cost.
        """
        transports = self._capabilities.mcp_capabilities or messages.McpCapabilities()
        servers = [tools.server(over_http=bool(transports.http))] if tools else []
        params = {"cwd": str(self._folders[-1]), "mcpServers": servers, **self._preset.session_options()}
        if instructions := await asyncio.to_thread(self._preset.instructions, *self._folders):
            text = f"The repository's instructions for agents:\n\n{instructions}"
            params["systemPrompt"] = {"mode": "append", "content": [{"type": "text", "text": text}]}
        try:
            return await self._open(params, resume, spent)
        except SignedOut as signed_out:
            if self._preset.sign_in_method is None:
                raise
            try:
                await self._request(
                    "authenticate", {"methodId": self._preset.sign_in_method}, messages.Message
                )
            except AgentFailed:
                raise signed_out from None
        return await self._open(params, resume, spent)

    async def account(self) -> str | None:
        """Returns the account that the agent is signed in to, or None if it cannot tell."""
        if (self._capabilities.auth or {}).get("status") is None:
            return None
        status = await self._request("auth/status", {}, messages.AuthStatus)
        if status.state == "unauthenticated":
            raise SignedOut("The agent needs to be signed in.")
        return next((account.label for account in status.accounts), None)

    async def choose(self, model: str | None, effort: str | None) -> None:
        """Sets the session's model and effort. It raises `NotOffered` for one that the agent lacks."""
        # In this order, since each model has efforts of its own.
        if model:
            await self._choose_by_name(MODEL, "model", model, self._preset.checks_model_names)
        if effort:
            await self._choose_by_name(EFFORT, "effort", effort)

    async def set_plan_mode(self, wanted: bool) -> None:
        """Turns plan mode on or off, and puts the agent back in the mode in which it asks for permission."""
        self._raise_if_failed()
        mode, safe_mode = self.options.of("mode"), self._preset.mode(wanted)
        if mode and safe_mode and not (wanted and mode.current == mode.plan):
            await self._set(mode, safe_mode)
        if option := self.options.with_plan_mode:
            await self._set(option, self.options.choose_mode(option, wanted))
        elif wanted and not self._questions.is_planning:
            self._listener.note(EntryKind.OTHER, "Plan mode was asked for, and this agent has none.", None)
        self._questions.is_planning = wanted

    async def take_turn(self, prompt: str, files: Sequence[File], is_attended: bool = True) -> TurnEnd:
        """Sends a prompt, and waits for the turn to end.

        With nobody attending, it urges the agent on after a denial.
        """
        accepts = self._capabilities.prompt_capabilities or messages.PromptCapabilities()
        blocks = [block_for(file, accepts, self._files_dir) for file in files]
        if prompt or not blocks:
            blocks.insert(0, {"type": "text", "text": prompt})
        self._updates.turn = turn = Turn()
        self._is_replaying = self._was_cancelled = False
        self._is_in_turn = True
        try:
            stop_reason = await self._prompt(blocks)
            # Some agents stop at a denial to wait for a person. Others go on, as these then must too.
            for _ in range(0 if is_attended else MOST_DENIALS):
                if not self._stopped_at_a_denial(stop_reason):
                    break
                self._listener.note(EntryKind.PROMPT, GO_ON, None)
                turn.denied_kind = None
                stop_reason = await self._prompt([{"type": "text", "text": GO_ON}])
        finally:
            self._is_in_turn = self._questions.are_refused = False
            self._questions.withdraw()
        if not is_attended and self._stopped_at_a_denial(stop_reason):
            return TurnEnd(error=f"The agent stopped at more than {MOST_DENIALS} denials in one turn.")
        return self._end_turn(stop_reason)

    @property
    def usage(self) -> Usage | None:
        """The tokens and the cost that the agent has reported since `take_usage`."""
        usage = Usage(*self._updates.turn.tokens, *self._updates.spending.increase())
        return None if usage == Usage() else usage

    def take_usage(self) -> Usage | None:
        """Returns the tokens and the cost since the last call, however the turn ended."""
        usage, self._updates.turn.tokens = self.usage, (None, None)
        self._updates.spending.account_for_increase()
        return usage

    async def cancel(self) -> None:
        """Withdraws the open questions, and asks the agent to stop its turn. It does not wait for that."""
        self._questions.withdraw()
        if self._is_in_turn:
            self._was_cancelled = self._questions.are_refused = True
            with suppress(ConnectionError):
                await self._connection.send_notification("session/cancel", {"sessionId": self.session_id})

    async def aclose(self) -> None:
        self._fail(AgentFailed("The conversation with the agent was closed."))
        await self._connection.close()
        await self._questions.wait_closed()

    async def _open(self, params: dict[str, Any], resume: str | None, spent: float) -> bool:
        if resume is not None and await self._resume({**params, "sessionId": resume}):
            self.session_id = resume
            self._updates.spending.accounted_for = spent
            return True
        self._is_replaying = False
        self._updates = Updates()
        session = await self._request("session/new", params, messages.NewSession)
        self.session_id = session.session_id
        self.options.update(session)
        return False

    def _resume_methods(self) -> list[str]:
        offered = {
            "session/resume": (self._capabilities.session_capabilities or {}).get("resume") is not None,
            "session/load": self._capabilities.load_session,
        }
        return list(filter(offered.get, offered))

    async def _resume(self, params: dict[str, Any]) -> bool:
        # It lasts until the first prompt, because an agent may answer first and replay afterwards.
        self._is_replaying = True
        for method in self._resume_methods():
            try:
                self.options.update(await self._request(method, params, messages.Settings))
            except AgentFailed as failure:
                if self._is_fatal(failure):
                    raise
                self._listener.note(EntryKind.OTHER, f"{method} failed. {failure}", None)
            else:
                return True
        return False

    async def _choose_by_name(self, category: str, field: str, name: str, agent_checks: bool = False) -> None:
        option, title = self.options.of(category), self._preset.title
        if option is None:
            raise NotOffered(f"{title} offers no choice of {field} here. Leave the {field} out.", field)
        wrong = NotOffered(
            f"{title} has no {field} {name!r}. Choose one of: {', '.join(option.labels)}.", field
        )
        if value := option.value_named(name):
            await self._set(option, value)
            return
        if not agent_checks:
            raise wrong
        try:
            await self._set(option, name)
        except AgentFailed as failure:
            raise failure if self._is_fatal(failure) else wrong from None

    async def _set(self, option: SessionOption, value: str) -> None:
        if option.current != value:
            params = {"sessionId": self.session_id, **option.parameters_for(value)}
            changed = await self._request(option.method, params, messages.Settings)
            option.current = value
            self.options.update(changed)

    async def _prompt(self, blocks: list[dict[str, Any]]) -> str:
        """Sends one prompt, and returns the reason for which the agent stopped."""
        turn = self._updates.turn
        before = turn.tokens
        try:
            stop = await self._request(
                "session/prompt", {"sessionId": self.session_id, "prompt": blocks}, messages.Stop
            )
        except AgentFailed as failure:
            # Some agents answer a cancelled prompt with the error of the request that they dropped.
            if not self._was_cancelled or self._is_fatal(failure):
                raise
            return "cancelled"
        if turn.tokens == before and (tokens := read_tokens(stop.usage)) != (None, None):
            turn.tokens = add_tokens(before, tokens)
            self._listener.note(EntryKind.USAGE, describe_tokens(*tokens), messages.as_json(stop.usage))
        # The workflow ends plan mode, so an agent that was refused that has simply finished its plan.
        has_planned = self._questions.is_planning and turn.denied_kind == "switch_mode"
        return "end_turn" if has_planned and stop.stop_reason == "cancelled" else stop.stop_reason

    def _stopped_at_a_denial(self, stop_reason: str) -> bool:
        was_denied = self._updates.turn.denied_kind is not None
        return stop_reason == "cancelled" and was_denied and not self._was_cancelled

    def _end_turn(self, stop_reason: str) -> TurnEnd:
        turn = self._updates.turn
        reported = self._preset.error_in(turn, stop_reason)
        if self._was_cancelled or stop_reason == "cancelled":
            # Not every agent ends its commands. One that can resume loses nothing by being ended with them.
            may_have_commands = turn.has_run_commands if self._resume_methods() else turn.is_running_commands
            return TurnEnd(
                cancelled=True,
                last_message=turn.last_message,
                was_denied=self._stopped_at_a_denial(stop_reason),
                may_have_left_commands=self._was_cancelled and may_have_commands,
            )
        return ending_of(turn, stop_reason, reported, must_answer=self._always_answers)

    async def _request(self, method: str, params: dict[str, Any], answer_type: type[T]) -> T:
        self._raise_if_failed()
        self._transport.reset_limits()
        try:
            answer = await self._connection.send_request(method, params)
        except RequestError as error:
            raise failure_from(error) from error
        except ConnectionError as error:
            raise self._failure or AgentFailed("The connection to the agent was lost.") from error
        finally:
            self._transport.reset_limits()
        try:
            return msgspec.convert({} if answer is None else answer, answer_type)
        except msgspec.ValidationError as error:
            raise protocol_error(msgspec.json.encode(answer)) from error

    async def _handle(self, method: str, params: Any, is_notification: bool) -> dict[str, Any] | None:
        if is_notification:
            if method == "session/update":
                self._note(params["update"])
            return None
        try:
            if method == "session/request_permission":
                return await self._questions.permit(params, self._updates.turn)
            if method == "elicitation/create":
                return await self._questions.answer(params)
        except msgspec.ValidationError as error:
            raise RequestError.invalid_params({"details": str(error)}) from error
        except AgentFailed as failure:
            self._fail(failure)
            await self._connection.close()
            return None
        raise RequestError.method_not_found(method)

    def _note(self, update: dict[str, Any]) -> None:
        entries = self._updates.read(self._preset.translate(update, self._updates.turn))
        if not self._is_replaying:
            for entry in entries:
                self._listener.note(*entry)

    def _note_skipped(self, text: str) -> None:
        self._listener.note(EntryKind.OTHER, text, None)

    def _fail(self, failure: AgentFailed) -> None:
        self._failure = self._failure or failure
        self._questions.withdraw()

    def _is_fatal(self, failure: AgentFailed) -> bool:
        """Tells whether any other request would fail too."""
        return self._failure is not None or isinstance(failure, OutOfService)

    def _raise_if_failed(self) -> None:
        if self._failure:
            raise self._failure
