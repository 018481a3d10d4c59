"""Drives one session: starts its agent, takes it through each turn that is due, and ends it when idle."""

import asyncio
import base64
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from time import monotonic
from typing import TYPE_CHECKING

import structlog

from wipline.domain.commands import questions
from wipline.domain.commands.turn_ends import EndTurn, FailTurn, Outcome, ReleaseSession
from wipline.domain.commands.turn_starts import ClaimTurn, HandOver, TurnClaim
from wipline.domain.core.ids import SECOND
from wipline.domain.core.refusals import Refusal
from wipline.domain.core.rows import fetch_where, replace
from wipline.domain.model.confinement import SANDBOX_SETTINGS
from wipline.domain.model.messages import AttachmentData
from wipline.domain.model.profiles import Pause
from wipline.domain.model.sessions import Session
from wipline.domain.model.transcripts import EntryKind
from wipline.domain.operations import prompts
from wipline.domain.queries.transcripts import latest_conversation
from wipline.plugins import Workplace
from wipline.runtime.acp.board_tools import BoardTools
from wipline.runtime.acp.types import ContextFull, File, Outage, OutOfService, RateLimited
from wipline.runtime.agents.orphans import end_orphans, mark_of
from wipline.runtime.agents.processes import AgentFailed, AgentProcess
from wipline.runtime.agents.starting import AgentStart
from wipline.runtime.agents.supervisor import TurnSupervisor
from wipline.runtime.agents.transcripts import Transcripts
from wipline.runtime.agents.workplaces import PreparedWorkplace, prepare, profile_of
from wipline.runtime.context import RunnerContext, reason_for
from wipline.runtime.loops import retry_forever, within_seconds
from wipline.runtime.presets.base import Preset
from wipline.runtime.timing import Timing

if TYPE_CHECKING:
    from wipline.runtime.acp.conversation import Conversation

log = structlog.get_logger()

RECAP_ENTRIES = 20_000
LONGEST_PAUSE_SECONDS = 7 * 24 * 60 * 60

_SETTINGS_OF_A_START = attrgetter("model", "effort", "allowed_tools", "other_tools", *SANDBOX_SETTINGS)


@dataclass
class _Agent:
    process: AgentProcess
    conversation: "Conversation"
    recap: str | None
    """The earlier conversation, for the first prompt of an agent that could not resume it."""
    started_for: tuple[object, ...]


class SessionDriver:
    def __init__(
        self,
        context: RunnerContext,
        transcripts: Transcripts,
        session: Session,
        token: str,
        on_started: Callable[[], None],
    ) -> None:
        self._context = context
        self._transcripts = transcripts
        self._task_id = session.task_id
        self._lease = (session.id, session.fence)
        self._token = token
        self._on_started = on_started
        self._supervisor = TurnSupervisor(context, self._lease, transcripts.of(session))
        self._stack = AsyncExitStack()
        self._workplace: PreparedWorkplace | None = None
        self._agent: _Agent | None = None
        self._turn_is_due = asyncio.Event()
        self._takes_turns = True
        self._preparing_since: float | None = None
        self.is_in_turn = False

    @property
    def has_a_slow_workplace(self) -> bool:
        since = self._preparing_since
        return since is not None and monotonic() - since >= self._context.timing.slow_workplace

    def take_no_more_turns(self) -> None:
        self._takes_turns = False

    def on_session_change(self, session: Session) -> None:
        """Takes the session's row after a change, which may bring an answer, a Cancel or a new turn."""
        self._supervisor.on_session_change(session)
        if session.turn_id:
            self._turn_is_due.set()

    async def run(self) -> None:
        with suppress(Refusal):
            async with self._context.folder_lock(self._task_id), self._stack:
                while self._takes_turns and (claim := await self._next_claim()):
                    try:
                        outcome = await self._take_turn(claim)
                    except Refusal:
                        raise
                    except Exception as error:
                        await self._fail(claim, error)
                        return
                    await retry_forever(self._transcripts.flush)
                    await self._context.report(EndTurn(*self._lease, claim.turn_id, outcome))
                    self.is_in_turn = False
            await retry_forever(self._transcripts.flush)
            await self._context.report(ReleaseSession(*self._lease))

    async def _next_claim(self) -> TurnClaim | None:
        """Waits for a turn and begins it. Answers None once the agent is idle for too long, or exits."""
        idle_until = asyncio.get_running_loop().time() + self._context.timing.idle
        while not (self._agent and self._agent.process.exited.done()):
            self._turn_is_due.clear()
            if (claim := await self._context.report(ClaimTurn(*self._lease))) or self._agent is None:
                return claim
            turn_is_due = asyncio.create_task(self._turn_is_due.wait())
            try:
                async with asyncio.timeout_at(idle_until):
                    await asyncio.wait(
                        [turn_is_due, self._agent.process.exited], return_when=asyncio.FIRST_COMPLETED
                    )
            except TimeoutError:
                break
            finally:
                turn_is_due.cancel()
        return None

    async def _take_turn(self, claim: TurnClaim) -> Outcome:
        self._supervisor.begin_turn(claim)
        is_in_place = self._workplace and not self._workplace.was_removed()
        if not (self._agent and is_in_place) or self._agent.started_for != _what_needs_a_start(claim):
            await self._stack.aclose()
            self._agent = await self._start(claim)
        agent, conversation = self._agent, self._agent.conversation
        async with within_seconds(
            self._context.timing.agent_start, AgentFailed, "The agent did not change its mode"
        ):
            await conversation.set_plan_mode(claim.task.plan_mode)
        files = await self._files_of(claim)
        # The recap is left out of the transcript, or each one would hold all those before it.
        prompt = "\n\n".join(filter(None, (claim.briefing, claim.prompt)))
        self.is_in_turn = True
        await self._context.report(HandOver(*self._lease, claim.turn_id, conversation.session_id, prompt))
        self._on_started()
        self._supervisor.note(EntryKind.PROMPT, prompt, None)
        whole_prompt, agent.recap = "\n\n".join(filter(None, (agent.recap, prompt))), None
        turn = conversation.take_turn(whole_prompt, files, questions.is_attended(claim))
        end = await self._supervisor.supervise(conversation, turn)
        if end.may_have_left_commands:
            await self._stack.aclose()
        error = "The agent cancelled its turn." if end.cancelled else end.error
        outcome = await self._with_what_was_done(Outcome(error, end.last_message, was_denied=end.was_denied))
        self._agent = None if end.may_have_left_commands else agent
        return outcome

    async def _start(self, claim: TurnClaim) -> _Agent:
        context, session = self._context, claim.session
        if session.fence > 1:
            await retry_forever(partial(end_orphans, context))
        start = AgentStart(
            profile=profile_of(claim),
            prepare=partial(self._prepare, claim),
            files_dir=context.attachments_of(self._task_id),
            listener=self._supervisor,
            mark=mark_of(context, self._lease),
            seconds=context.timing.agent_start,
            lock=context.start_lock(self._task_id),
            resume=session.agent_session_id,
            spent=session.spent or 0,
            tools=BoardTools(context.url, self._token, self._task_id),
        )
        await start.run(self._stack)
        recap = None
        if session.agent_session_id and not start.has_resumed:
            entries = await context.read(
                latest_conversation, session.id, session.context_turn_id, RECAP_ENTRIES
            )
            recap = prompts.recap(entries)
        return _Agent(start.process, start.conversation, recap, _what_needs_a_start(claim))

    async def _prepare(self, claim: TurnClaim, preset: Preset) -> Workplace:
        self._preparing_since = monotonic()
        self._workplace = await prepare(self._context, self._lease, claim, preset)
        self._preparing_since = None
        return self._workplace.made

    async def _files_of(self, claim: TurnClaim) -> list[File]:
        if not claim.attachments:
            return []
        rows = await self._context.read(
            fetch_where, AttachmentData, "id", [each.id for each in claim.attachments]
        )
        data = {row.id: base64.b64decode(row.base64) for row in rows}
        return [File(each.name, each.mime_type, data[each.id]) for each in claim.attachments]

    async def _with_what_was_done(self, outcome: Outcome) -> Outcome:
        if self._agent and self.is_in_turn:
            conversation = self._agent.conversation
            outcome = replace(outcome, usage=conversation.take_usage(), spent=conversation.spent)
        return replace(outcome, diff=await self._workplace.diff() if self._workplace else None)

    async def _fail(self, claim: TurnClaim, error: Exception) -> None:
        context = self._context
        context.agent_failures["turn" if self.is_in_turn else "start"] += 1
        await self._stack.aclose()
        log.warning("An agent failed", task=self._task_id, reason=reason_for(error))
        pause = _pause_for(error, context.timing) if isinstance(error, OutOfService) else None
        outcome = Outcome(reason_for(error), context_is_full=isinstance(error, ContextFull))
        outcome = await self._with_what_was_done(outcome)
        await retry_forever(self._transcripts.flush)
        await context.report(FailTurn(*self._lease, claim.turn_id, outcome, context.back_off, pause))


def _pause_for(error: OutOfService, timing: Timing) -> Pause:
    named = min(max(error.retry_after, 1), LONGEST_PAUSE_SECONDS) if error.retry_after else 0
    first = timing.short_pause if named or isinstance(error, RateLimited | Outage) else timing.pause
    return Pause(
        first=int(first * SECOND),
        longest=int(timing.pause * SECOND),
        named=int(named * SECOND),
        may_be_the_prompt=error.may_be_the_prompt,
    )


def _what_needs_a_start(claim: TurnClaim) -> tuple[object, ...]:
    """Returns the settings that apply only when an agent starts, so that a change restarts it."""
    profile = claim.profile
    settings = profile and _SETTINGS_OF_A_START(profile)
    return claim.session.context_turn_id, claim.spec.ref, claim.spec.ref and claim.spec.revision, settings
