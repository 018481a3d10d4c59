"""The `wipline task` commands that deal with a task's agent: answer, cancel, reset and transcript."""

from itertools import groupby
from typing import Annotated

from typer import Argument, Option

from wipline.cli.client import options
from wipline.cli.client.api import PAGE, Json
from wipline.cli.client.failures import Failure
from wipline.cli.client.invocation import Invocation
from wipline.cli.client.output import in_words, lines_of
from wipline.cli.commands.answers import value_of

QUESTION = "id kind text detail options { id name }"

_SESSION = "session { id taskId state }"
_OPEN_QUESTION = f"query($id: ID!) {{ session(id: $id) {{ question {{ {QUESTION} }} }} }}"
_TRANSCRIPT = f"""query($id: ID!, $after: String) {{ session(id: $id) {{
  page: transcript(first: {PAGE}, after: $after) {{
    nodes {{ turnId kind text output occurredAt update }} pageInfo {{ hasNextPage endCursor }} }} }} }}"""
_STREAMED_IN_PIECES = ("MESSAGE", "THOUGHT")


def answer(
    cli: Invocation,
    task: options.Task,
    answer: Annotated[str | None, Argument(help="An option's label, allow or deny, text, or JSON.")] = None,
    decline: Annotated[bool, Option("--decline", help="Give no answer.")] = False,
    question: Annotated[
        str | None, Option(help="The id that `task show` gave, so that no later question is answered.")
    ] = None,
) -> None:
    """Answer the question that a task's agent waits on."""
    if (answer is None) != decline:
        raise Failure("Give an answer or --decline.")
    id = cli.names.session_id(task)
    if not (asked := (cli.api.query(_OPEN_QUESTION, id=id) or {}).get("question")):
        raise Failure("Its agent is not waiting for an answer.")
    session = cli.api.change(
        "questionAnswer(sessionId: ID!, questionId: ID!, answer: JSON!)",
        _SESSION,
        sessionId=id,
        questionId=asked["id"] if question is None else question,
        answer=False if answer is None else value_of(answer, asked),
    )
    cli.show(session, lines_of(f"Answered: {asked['text']}"))


def cancel(cli: Invocation, task: options.Task) -> None:
    """Stop the present turn of a task's agent."""
    session = cli.api.change("sessionCancel(sessionId: ID!)", _SESSION, sessionId=cli.names.session_id(task))
    cli.show(session, [f"The session is {in_words(session['state'])}."])


def reset(cli: Invocation, task: options.Task) -> None:
    """Have a task's agent go on in a new conversation. Its files and its transcript stay."""
    session = cli.api.change("sessionReset(sessionId: ID!)", _SESSION, sessionId=cli.names.session_id(task))
    when = "now" if session["state"] == "STARTING" else "with its next turn"
    cli.show(session, [f"The agent begins a new conversation {when}."])


def transcript(cli: Invocation, task: options.Task) -> None:
    """Print what a task's agent was sent, said and did in its latest session."""
    entries = list(cli.api.nodes(_TRANSCRIPT, id=cli.names.session_id(task, archived=None)))
    lines = []
    for (_, kind), run in groupby(
        filter(_is_worth_reading, entries), lambda entry: (entry["turnId"], entry["kind"])
    ):
        between = "" if kind in _STREAMED_IN_PIECES else "\n"
        texts = filter(None, map(_with_output, run))
        # A tool call is repeated with each thing that the agent adds to it.
        if text := between.join(texts if not between else (each for each, _ in groupby(texts))):
            lines += [in_words(kind).capitalize(), *lines_of(text, "  ")]
    cli.show(entries, lines)


def _is_worth_reading(entry: Json) -> bool:
    """Tells whether to print an entry.

    Real agents report their state and context size after nearly every step.
    """
    match entry:
        case {"kind": "OTHER", "update": dict()}:
            return False
        case {"update": {"sessionUpdate": "usage_update"} as update}:
            return bool(update.get("cost"))
    return True


def _with_output(entry: Json) -> str:
    return "\n".join([entry["text"], *(f"  | {line}" for line in (entry["output"] or "").splitlines())])
