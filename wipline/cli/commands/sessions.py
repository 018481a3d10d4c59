"""The `wipline task` commands that deal with a task's agent: answer, cancel, reset and transcript."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Annotated

from typer import Argument, Option

from wipline.cli.client import options
from wipline.cli.client.api import PAGE, Json
from wipline.cli.client.failures import Failure
from wipline.cli.client.invocation import Invocation
from wipline.cli.client.output import in_words, lines_of
from wipline.cli.commands.answers import value_of, what_is_asked

QUESTION = "id kind text detail request options { id name }"

_SESSION = "session { id taskId state }"
_OPEN_QUESTION = f"query($id: ID!) {{ session(id: $id) {{ question {{ {QUESTION} }} }} }}"
_TRANSCRIPT = f"""query($id: ID!, $after: String) {{ session(id: $id) {{
  page: transcript(first: {PAGE}, after: $after) {{
    nodes {{ turnId kind text output occurredAt update }} pageInfo {{ hasNextPage endCursor }} }} }} }}"""
_TURNS = "query($id: ID!) { session(id: $id) { turns { id state error attachments { name } } } }"
_BAD_ENDS = ("FAILED", "CANCELLED", "INTERRUPTED")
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
    cli.show(session, lines_of(f"Answered: {what_is_asked(asked)}"))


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
    id = cli.names.session_id(task, archived=None)
    entries = list(cli.api.nodes(_TRANSCRIPT, id=id))
    turns = {turn["id"]: turn for turn in cli.api.get("session", _TURNS, id=id)["turns"]}
    lines: list[str] = []
    for turn_id, of_turn in groupby(filter(_is_worth_reading, entries), itemgetter("turnId")):
        lines += _lines_of_turn(of_turn, turns.get(turn_id, {}))
    cli.show(entries, lines)


def _lines_of_turn(entries: Iterable[Json], turn: Json) -> Iterator[str]:
    files = [f"  Attached: {each['name']}" for each in turn.get("attachments", ())]
    for kind, run in groupby(entries, itemgetter("kind")):
        between = "" if kind in _STREAMED_IN_PIECES else "\n"
        texts = filter(None, map(_with_output, run))
        # A tool call is repeated with each thing that the agent adds to it.
        text = between.join(texts if not between else (each for each, _ in groupby(texts)))
        if kind == "PROMPT":
            yield from ("Prompt", *lines_of(text, "  "), *files)
            files = []
        elif text:
            yield from (in_words(kind).capitalize(), *lines_of(text, "  "))
    if turn.get("state") in _BAD_ENDS:
        yield f"Turn {in_words(turn['state'])}"
        yield from lines_of(turn["error"], "  ") if turn["error"] else ()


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
