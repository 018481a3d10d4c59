"""Launches, sessions and turns, and the questions that a turn waits on."""

import hashlib
import json
from enum import StrEnum

import msgspec
import sqlalchemy as sa

from wipline.domain.core.events import Change
from wipline.domain.core.ids import Micros
from wipline.domain.core.rows import Row, partial_index, table_of
from wipline.domain.model.messages import Attachment, Message, Upload


class LaunchRequest(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a caller asks of a launch. The step and the workspace supply what it leaves out."""

    agent_profile_id: str | None = None
    executor_profile_id: str | None = None
    prompt: str | None = None
    plan_mode: bool = False
    attachments: tuple[Upload, ...] = ()
    instructions: str | None = None
    """What is added to the prompt, where `prompt` takes the place of the task's text."""


class Launch(Row, frozen=True, kw_only=True):
    """A stored request to start an agent. Its state is on the task, so that the task's events show it."""

    workspace_id: str
    task_id: str
    automatic: bool
    attachments: tuple[Attachment, ...]
    agent_profile_id: str | None = None
    executor_profile_id: str | None = None
    prompt: str | None = None
    instructions: str | None = None
    plan_mode: bool = False
    by_agent: bool = False
    stay: Micros | None = None
    """The `admitted_at` of the stay that it fired in. None until it fires."""


class SessionState(StrEnum):
    STARTING = "STARTING"
    IDLE = "IDLE"
    RUNNING = "RUNNING"
    NEEDS_ANSWER = "NEEDS_ANSWER"
    CANCELLING = "CANCELLING"
    FAILED = "FAILED"
    ENDED = "ENDED"


class QuestionKind(StrEnum):
    PERMISSION = "PERMISSION"
    CLARIFICATION = "CLARIFICATION"


class Choice(msgspec.Struct, frozen=True):
    id: str
    name: str
    kind: str


class Question(msgspec.Struct, frozen=True):
    """A request for permission, or a form, that a turn waits on."""

    id: str
    kind: QuestionKind
    text: str
    detail_json: str
    """The tool call, or the JSON Schema of the answer."""
    options: tuple[Choice, ...] = ()

    @property
    def digest(self) -> str:
        """The same for two questions that ask the same, whatever their ids."""
        detail = json.loads(self.detail_json)
        asked = {name: each for name, each in detail.items() if name not in ("toolCallId", "_meta")}
        return hashlib.sha256(json.dumps([self.text, asked], sort_keys=True).encode()).hexdigest()


class Answer(msgspec.Struct, frozen=True):
    question_id: str
    value_json: str
    asked: str = ""
    """The question's text. It is kept, with `words`, to tell an agent whose turn is cut off."""
    words: str = ""


class Session(Row, frozen=True, kw_only=True):
    """One agent's work on one task. A task has at most one that has not ended."""

    workspace_id: str
    task_id: str
    state: SessionState
    created_at: Micros
    agent_profile_id: str | None = None
    executor_profile_id: str | None = None
    stay: Micros | None = None
    """The stay of its latest turn, or the time at which its blocked task then gave up its slot."""
    turn_id: str | None = None
    error: str | None = None
    question: Question | None = None
    answer: Answer | None = None
    stalled_since: Micros | None = None
    interruptions: int = 0
    """How many turns in a row were lost with their server."""
    cut_off_question: str | None = None
    """The digest of a question that was open in such a turn, while the agent is expected to ask it again."""
    has_planned: bool = False

    agent_session_id: str | None = None
    """The agent's own name for the conversation. None until it has had a prompt in this context."""
    context_turn_id: str | None = None
    """The turn that began this context. None if the context has never been reset."""
    spent: float | None = None
    """What the agent says that the conversation has cost so far. A turn's cost is the difference."""

    fence: int = 0
    """The fence of its latest lease. It counts up, since transcripts are ordered by it.

    A restore sets it to a stamp.
    """
    token_id: str | None = None
    """Its agent's token, which exists exactly while a runner holds the lease."""


class TurnState(StrEnum):
    DUE = "DUE"
    STARTING = "STARTING"
    RUNNING = "RUNNING"
    DONE = "DONE"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"
    INTERRUPTED = "INTERRUPTED"


class Stop(StrEnum):
    """Why a running turn was told to stop: Cancel, Send Now, or a spent budget."""

    CANCELLED = "CANCELLED"
    REPLACED = "REPLACED"
    BUDGET_SPENT = "BUDGET_SPENT"


class Usage(msgspec.Struct, frozen=True, omit_defaults=True):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    currency: str | None = None


class BoardChanges(msgspec.Struct, frozen=True, omit_defaults=True):
    """How many changes an agent has made to the board, and how many of them were new tasks and messages."""

    changes: int = 0
    tasks: int = 0
    messages: int = 0


class Turn(Row, frozen=True, kw_only=True):
    """One prompt, from a launch or from messages, and all that the agent does until it answers.

    A turn that is withdrawn before its prompt is handed over is deleted.
    """

    workspace_id: str
    task_id: str
    session_id: str
    state: TurnState
    stay: Micros
    priority_rank: int
    messages: tuple[Message, ...]
    launch_id: str | None = None
    agent_profile_id: str | None = None
    sent_now: bool = False
    stop: Stop | None = None
    attempts: int = 0
    due_at: Micros | None = None
    """The time from which a runner may begin it. None once one has."""
    host_id: str | None = None
    prompt_id: str | None = None
    started_at: Micros | None = None
    ended_at: Micros | None = None
    error: str | None = None
    diff_id: str | None = None
    usage: Usage | None = None
    board_changes: BoardChanges | None = None

    @property
    def is_handed_over(self) -> bool:
        """Whether its prompt may have reached the agent, so that it must never be sent again."""
        return self.started_at is not None

    def attachments_with(self, launch: Launch | None) -> tuple[Attachment, ...]:
        """Returns the files of its prompt, given its launch if it has one."""
        return tuple(file for each in ((launch,) if launch else self.messages) for file in each.attachments)


class SessionChange(Change, frozen=True, kw_only=True):
    session: Session
    workflow_id: str

    def concerns(self, workflow_id: str) -> bool:
        return workflow_id == self.workflow_id


launches = table_of(
    Launch,
    "launches",
    "launch",
    partial_index("one_automatic_launch_per_stay", "task_id", "stay", where="automatic", unique=True),
    sa.Index("launches_by_task", "task_id"),
)
sessions = table_of(
    Session,
    "sessions",
    "session",
    partial_index("one_live_session_per_task", "task_id", where="state != 'ENDED'", unique=True),
    sa.Index("sessions_by_task", "task_id"),
)
turns = table_of(
    Turn,
    "turns",
    "turn",
    partial_index("turns_due", "priority_rank", "id", where="due_at IS NOT NULL"),
    sa.Index("turns_by_session", "session_id"),
    sa.Index("turns_by_task", "task_id"),
)
