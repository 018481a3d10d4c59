"""Writes the texts that an agent is sent."""

from collections.abc import Sequence
from itertools import groupby

from wipline.domain.core import limits, texts
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.messages import Attachment
from wipline.domain.model.sessions import Launch, QuestionKind, Session, Turn
from wipline.domain.model.tasks import Task
from wipline.domain.model.transcripts import EntryKind, TranscriptEntry
from wipline.domain.model.workflows import Step
from wipline.domain.operations import message_queues

TASK_PROMPT = "{{task_prompt}}"
MOST_REPEATS = 10
"""How many placeholders are filled in. A megabyte of them around a long description would fill the memory."""
RECAP_CHARACTERS = 100_000

CONTINUE = "Your last turn was cut off, because the server stopped. Check what you had done, and continue."

_UNANSWERED = {
    QuestionKind.PERMISSION: "This request for permission got no answer. If you need it, make it again:",
    QuestionKind.CLARIFICATION: "This question got no answer. If you need one, ask again in these words:",
}

AFTER_A_SPENT_BUDGET = (
    "Your last turn was cut off, because a budget was spent. Check what you had done, and continue."
)
TOOL_SERVER = "wipline"
SIGNAL_TOOL = "signal_step_complete"
QUESTION_TOOL = "ask_question"

HOW_TO_SIGNAL = (
    f"When the work of this step is complete, and only then, call the {SIGNAL_TOOL} tool of the "
    f"{TOOL_SERVER} MCP server. After that call, write your full result as your last message, even if you "
    "have written it before: only that message is kept as the task's result."
)


def prompt_of(tx: Transaction, task: Task, turn: Turn) -> str:
    """Returns a turn's prompt: its messages, or the task's text inside the step's prompt."""
    if turn.launch_id is None:
        return _as_text("\n\n".join(message_queues.text_of(tx, message) for message in turn.messages))
    step_prompt = tx.get(Step, task.step_id).prompt if task.step_id else None
    launch = tx.get(Launch, turn.launch_id)
    parts = (launch.prompt or _task_prompt(tx, task), (launch.instructions or "").strip())
    prompt = wrapped(_as_text("\n\n".join(filter(None, parts))), step_prompt)
    return f"{prompt}\n\n{HOW_TO_SIGNAL}" if task.awaits_signal else prompt


REMINDER = f"Your turn ended without the signal that the step is complete. {HOW_TO_SIGNAL}"


def wrapped(task_prompt: str, step_prompt: str | None) -> str:
    if not step_prompt:
        return task_prompt
    if TASK_PROMPT in step_prompt:
        return step_prompt.replace(TASK_PROMPT, task_prompt, MOST_REPEATS)
    return f"{step_prompt}\n\n{task_prompt}"


def attachments_of(tx: Transaction, turn: Turn) -> tuple[Attachment, ...]:
    return turn.attachments_with(tx.get(Launch, turn.launch_id) if turn.launch_id else None)


def briefing(tx: Transaction, task: Task, turn: Turn) -> str | None:
    """Returns what an agent in a new conversation must be told before the prompt, if anything."""
    parts = [] if turn.launch_id else [f"You are working on this task:\n\n{_task_prompt(tx, task)}"]
    if task.result_id:
        parts.append(
            f"The agent that last worked on this task ended with:\n\n{texts.read(tx, '', task.result_id)}"
        )
    return "\n\n".join(parts) or None


def recap(conversation: Sequence[TranscriptEntry]) -> str | None:
    """The conversation so far, for an agent that cannot resume it by itself."""
    speeches = (
        f"{'User' if kind is EntryKind.PROMPT else 'You'}: {''.join(entry.text for entry in entries)}"
        for (_, kind), entries in groupby(conversation, lambda entry: (entry.turn_id, entry.kind))
    )
    text = "\n\n".join(speeches)[-RECAP_CHARACTERS:]
    return f"You are continuing an earlier conversation, which went:\n\n{text}" if text else None


def continuation(session: Session, unreceived_prompt: str | None) -> str:
    """Returns the message that takes up a turn which was cut off with its server.

    No record shows that an answer reached the agent, so the turn's last one is always repeated.
    """
    parts = [CONTINUE]
    if unreceived_prompt is not None:
        parts = [f"{CONTINUE} You may not have received its prompt, which was:", unreceived_prompt]
    if (answer := session.answer) and answer.asked:
        parts += ["You may not have received an answer. You had asked:", answer.asked]
        parts += ["The person answered:", answer.words]
    if question := session.question:
        parts += [_UNANSWERED[question.kind], question.text]
    return "\n\n".join(parts)


def after_a_reset(failed_prompt: str) -> str:
    """Returns the message that takes up a failed turn in a new conversation."""
    return (
        "Your earlier conversation on this task could not go on. Check what the folder already has, "
        f"and continue. Its last prompt was:\n\n{limits.cut(failed_prompt, RECAP_CHARACTERS)}"
    )


def _as_text(prompt: str) -> str:
    """Marks a prompt as a message if an agent would take it for a command, as in "/logout still fails"."""
    is_like_a_command = prompt.lstrip().startswith(("/", "$", "!")) and prompt.strip() != "/compact"
    return f"Message: {prompt}" if is_like_a_command else prompt


def _task_prompt(tx: Transaction, task: Task) -> str:
    return f"{task.title}\n\n{texts.read(tx, task.short_description, task.long_description_id)}".strip()
