"""`wipline queue` sends messages to a task's agent, and changes those that wait."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wipline.cli.client import options
from wipline.cli.client.api import Json
from wipline.cli.client.failures import Failure
from wipline.cli.client.files import attachments, text_or_file
from wipline.cli.client.interactive import confirm
from wipline.cli.client.invocation import Group, Invocation
from wipline.cli.client.names import pick
from wipline.cli.client.output import in_words, table

app = Group("Send messages to a task's agent, and change those that wait.")

Entry = Annotated[str, Argument(help="Its number in the queue, or its id.")]
Text = Annotated[str | None, Argument(help="What to say.")]
File = Annotated[Path | None, Option(help="Read the text from a file, or - for stdin.")]

_QUEUE = "messageQueue { sessionId autoRun entries { id origin text attachments { name mimeType size } } }"


class Switch(StrEnum):
    ON = "on"
    OFF = "off"


@app.client_command("list")
def list_messages(cli: Invocation, task: options.Task) -> None:
    """List the messages that wait, in the order that they will run."""
    _show(cli, _read(cli, cli.names.session_id(task)))


@app.client_command()
def add(
    cli: Invocation, task: options.Task, text: Text = None, file: File = None, attach: options.Attach = None
) -> None:
    """Add a message. With Auto-run on and the agent free, it runs at once."""
    input = {
        "text": _text(text, file),
        "attachments": attachments(attach),
        "sessionId": cli.names.session_id(task),
    }
    _show(cli, cli.api.change("messageEnqueue(input: MessageEnqueueInput!)", _QUEUE, input=input))


@app.client_command()
def edit(cli: Invocation, task: options.Task, entry: Entry, text: Text = None, file: File = None) -> None:
    """Change the text of a message that you sent."""
    words, id = _text(text, file), cli.names.session_id(task)
    signature = "messageEdit(sessionId: ID!, entryId: ID!, text: String!)"
    entry_id = _entry(cli, id, entry)["id"]
    _show(cli, cli.api.change(signature, _QUEUE, sessionId=id, entryId=entry_id, text=words))


@app.client_command()
def remove(cli: Invocation, task: options.Task, entry: Entry, yes: options.Yes = False) -> None:
    """Remove a message."""
    id = cli.names.session_id(task)
    found = _entry(cli, id, entry)
    confirm(f'Remove "{_shortened(found["text"])}"?', yes)
    signature = "messageRemove(sessionId: ID!, entryId: ID!)"
    _show(cli, cli.api.change(signature, _QUEUE, sessionId=id, entryId=found["id"]))


@app.client_command()
def clear(cli: Invocation, task: options.Task, yes: options.Yes = False) -> None:
    """Remove every message."""
    id = cli.names.session_id(task)
    confirm(f'Remove every message that waits for "{task}"?', yes)
    _show(cli, cli.api.change("messageQueueClear(sessionId: ID!)", _QUEUE, sessionId=id))


@app.client_command()
def send_now(
    cli: Invocation,
    task: options.Task,
    entry: Annotated[str, Argument(help="Its number in the queue, its id, or `all` to join them.")],
) -> None:
    """Stop the present turn, and run a message next."""
    id = cli.names.session_id(task)
    entry_id = None if entry.casefold() == "all" else _entry(cli, id, entry)["id"]
    sent = cli.api.mutate(
        "messageSendNow(sessionId: ID!, scope: SendNowScope!, entryId: ID)",
        "sessionId dispatched sentCount",
        sessionId=id,
        scope="ENTRY" if entry_id else "ALL",
        entryId=entry_id,
    )
    cli.show(sent, [f"Sent {sent['sentCount']}."])


@app.client_command()
def auto_run(
    cli: Invocation, task: options.Task, switch: Annotated[Switch, Argument(case_sensitive=False)]
) -> None:
    """Turn Auto-run on or off. Off lets the present turn finish, and then messages wait."""
    id = cli.names.session_id(task)
    cli.api.mutate("autoRunSet(sessionId: ID!, enabled: Boolean!)", sessionId=id, enabled=switch is Switch.ON)
    _show(cli, _read(cli, id))


def _text(text: str | None, file: Path | None) -> str:
    if (words := text_or_file(text, file)) is None:
        raise Failure("Give the text, or --file.")
    return words


def _read(cli: Invocation, session_id: str) -> Json:
    document = f"query($id: ID!) {{ session(id: $id) {{ {_QUEUE} }} }}"
    return dict(cli.api.get("task", document, id=session_id)["messageQueue"])


def _entry(cli: Invocation, session_id: str, wanted: str) -> Json:
    entries = _read(cli, session_id)["entries"]
    return pick("message", [each | {"name": str(number)} for number, each in enumerate(entries, 1)], wanted)


def _shortened(text: str) -> str:
    return text if len(text) <= 80 else f"{text[:77]}..."


def _show(cli: Invocation, queue: Json) -> None:
    rows = [
        (
            number,
            entry["id"],
            in_words(entry["origin"]),
            _shortened(entry["text"]),
            ", ".join(each["name"] for each in entry["attachments"]),
        )
        for number, entry in enumerate(queue["entries"], 1)
    ]
    waiting = table(("#", "ID", "FROM", "TEXT", "FILES"), rows) if rows else ["No message waits."]
    cli.show(queue, [*waiting, f"Auto-run is {'on' if queue['autoRun'] else 'off'}."])
