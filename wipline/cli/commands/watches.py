"""`wipline watch` creates, previews, polls and changes watches."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from wipline.cli.client import options
from wipline.cli.client.api import Api, Json, given
from wipline.cli.client.failures import Failure
from wipline.cli.client.files import read_text
from wipline.cli.client.interactive import confirm
from wipline.cli.client.invocation import Group, Invocation
from wipline.cli.client.names import matching, pick
from wipline.cli.client.output import table

app = Group("Bring work in from GitHub and other sources.")

Watch = Annotated[str, Argument(help="Its name or id, or its kind if there is one of that kind.")]


@dataclass(frozen=True)
class WatchOptions:
    """The options that `create` and `update` share."""

    name: Annotated[str | None, Option(help="Its name. Otherwise its kind and what it watches.")] = None
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A setting of its kind. Repeat a key to make a list."),
    ] = None
    settings_file: Annotated[Path | None, Option(help="All its settings as JSON, or - for stdin.")] = None
    step: options.Step = None
    interval: Annotated[int | None, Option(help="Seconds between polls.")] = None
    max_inflight: Annotated[int | None, Option(help="The most unfinished tasks that it may have.")] = None
    priority: options.PriorityOption = None
    connection: Annotated[str | None, Option(help="The connection to sign in with.")] = None
    prompt_template: Annotated[
        str | None, Option(help="Each task's description, with {{title}} and the like.")
    ] = None
    trusted_author: Annotated[list[str] | None, Option(help="Whose items need no approval. Repeatable.")] = (
        None
    )

    def input(self, cli: Invocation, workflow_id: str) -> Json:
        """Returns the mutation's input, apart from the settings, which depend on the watch's kind."""
        return given(
            name=self.name,
            stepId=cli.names.step_id(workflow_id, self.step),
            intervalSeconds=self.interval,
            maxInflight=self.max_inflight,
            priority=self.priority and self.priority.name,
            connectionId=cli.names.id_in("connections", "connection", self.connection),
            promptTemplate=self.prompt_template,
            trustedAuthors=self.trusted_author,
        )


WATCH = """id name kind workflowId stepId settings intervalSeconds connectionId maxInflight priority
promptTemplate trustedAuthors trustAll webhookPath paused failures lastPolledAt nextPollAt nextRunAt lastError
notes lastCounts { seen created heldBack invalid }"""

_PREVIEW = """preview { isCut known heldBack problems notes
  tasks { externalId title url description workflowStepId queuedForStepId needsApproval } }"""


@app.client_command("list")
def list_watches(cli: Invocation) -> None:
    """List the watches, with their health."""
    watches = cli.names.listed("watches", WATCH)
    cli.show(watches, _table(cli, watches))


@app.client_command()
def create(
    cli: Invocation,
    kind: Annotated[str, Argument(help="Such as github-review or schedule.")],
    shared: WatchOptions,
    workflow: options.Workflow = None,
    webhook_secret_variable: Annotated[
        str | None, Option(help="The server's variable that its webhooks are signed with.")
    ] = None,
    paused: Annotated[bool, Option("--paused", help="Take nothing in until it is resumed.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only preview what it would create.")] = False,
) -> None:
    """Create a watch. Its first poll begins at once."""
    workflow_id, watcher = cli.names.workflow(workflow)["id"], _watcher(cli, kind)
    input = shared.input(cli, workflow_id) | given(
        workflowId=workflow_id,
        kind=watcher["kind"],
        settings=_settings({}, shared, watcher),
        webhookSecretVariable=webhook_secret_variable,
        paused=paused,
    )
    if dry_run:
        _preview(cli, input=input)
    else:
        _show(cli, cli.api.create("watch", WATCH, **input))


@app.client_command()
def preview(cli: Invocation, watch: Watch) -> None:
    """List what a poll would create, and change nothing."""
    _preview(cli, id=_find(cli, watch)["id"])


@app.client_command()
def update(cli: Invocation, watch: Watch, shared: WatchOptions) -> None:
    """Change a watch. --set keeps its other settings."""
    found = _find(cli, watch)
    input = shared.input(cli, found["workflowId"])
    if shared.settings or shared.settings_file:
        input["settings"] = _settings(found["settings"], shared, _watcher(cli, found["kind"]))
    _show(cli, cli.api.update("watch", found["id"], WATCH, **input))


@app.client_command()
def pause(cli: Invocation, watch: Watch) -> None:
    """Take nothing in from a watch."""
    _show(cli, cli.api.update("watch", _find(cli, watch)["id"], WATCH, paused=True))


@app.client_command()
def resume(cli: Invocation, watch: Watch) -> None:
    """End a watch's pause. It is polled at once."""
    _show(cli, cli.api.update("watch", _find(cli, watch)["id"], WATCH, paused=False))


@app.client_command()
def poll(cli: Invocation, watch: Watch) -> None:
    """Poll now, and wait for the outcome."""
    polled = poll_now(cli.api, _find(cli, watch)["id"])
    _show(cli, polled)
    if error := polled["lastError"]:
        raise Failure(f"The poll failed: {error}")


@app.client_command()
def delete(cli: Invocation, watch: Watch, yes: options.Yes = False) -> None:
    """Delete a watch. Its tasks stay."""
    found = _find(cli, watch)
    what = f"the watch {found['name']} of {cli.names.name_of(found['workflowId'])}"
    confirm(f"Delete {what}?", yes)
    cli.api.mutate("watchDelete(id: ID!)", id=found["id"])
    cli.show({"id": found["id"]}, [f"Deleted {what}."])


def poll_now(api: Api, watch_id: str) -> Json:
    """Polls a watch, and returns it as it is afterwards."""
    return dict(api.change("watchPoll(id: ID!)", f"watch {{ {WATCH} }}", id=watch_id))


def _find(cli: Invocation, wanted: str) -> Json:
    watches = cli.names.listed("watches", "id name kind workflowId settings")
    is_a_kind = matching(watches, wanted, "kind") and not matching(watches, wanted)
    return pick("watch", watches, wanted, "kind" if is_a_kind else "name")


def _watcher(cli: Invocation, kind: str) -> Json:
    return pick("kind of watch", cli.api.query("{ watcherKinds { kind settingsSchema } }"), kind, "kind")


def _settings(present: Json, shared: WatchOptions, watcher: Json) -> Json:
    file = shared.settings_file
    try:
        settings = json.loads(read_text(file)) if file else present
    except (ValueError, RecursionError) as error:
        raise Failure(f"{file} is not JSON: {error}.") from None
    if not isinstance(settings, dict):
        raise Failure(f"{file} must hold a JSON object.")
    texts: dict[str, list[str]] = {}
    for pair in shared.settings or ():
        key, equals, text = pair.partition("=")
        if not equals:
            raise Failure(f"--set takes KEY=VALUE, not {pair}.")
        texts.setdefault(key, []).append(text)
    schemas = watcher["settingsSchema"].get("properties", {})
    return settings | {key: _typed(each, schemas.get(key, {})) for key, each in texts.items()}


def _typed(texts: list[str], schema: Json) -> object:
    """Converts the texts of a --set to the type in the setting's schema, so that a label called 2024 stays
    text.
    """
    choices = {each.get("type"): each for each in schema.get("anyOf", [schema])}
    if "array" in choices:
        return [_typed([text], choices["array"].get("items", {})) for text in texts if text]
    if "null" in choices and not texts[-1]:
        return None
    try:
        return texts[-1] if "string" in choices else json.loads(texts[-1], parse_constant=str)
    except ValueError:
        return texts[-1]


def _preview(cli: Invocation, **which: object) -> None:
    found = cli.api.change("watchPreview(id: ID, input: WatchCreateInput)", _PREVIEW, **which)
    rows = [
        (
            cli.names.name_of(task["workflowStepId"]),
            ("queued" if task["queuedForStepId"] else "admitted")
            + (", needs approval" if task["needsApproval"] else ""),
            task["title"],
        )
        for task in found["tasks"]
    ]
    count = f"more than {len(rows)}" if found["isCut"] else len(rows)
    summary = f"A poll would create {count}. Known: {found['known']}. Held back: {found['heldBack']}."
    cli.show(
        found,
        [
            *(table(("STEP", "STATE", "TITLE"), rows) if rows else ()),
            summary,
            *found["problems"],
            *(f"Note: {note}" for note in found["notes"]),
        ],
    )


def _show(cli: Invocation, watch: Json) -> None:
    webhook = [f"Its webhook: {cli.api.server().url}{path}"] if (path := watch["webhookPath"]) else []
    cli.show(watch, [*_table(cli, [watch]), *webhook])


def _table(cli: Invocation, watches: list[Json]) -> list[str]:
    rows = table(
        ("ID", "NAME", "KIND", "WORKFLOW", "LAST POLL", "NEXT RUN", "HEALTH"),
        [
            (
                each["id"],
                each["name"],
                each["kind"],
                cli.names.name_of(each["workflowId"]),
                each["lastPolledAt"],
                each["nextRunAt"],
                _health(each),
            )
            for each in watches
        ],
    )
    return [*rows, *notes_on(watches)]


def notes_on(watches: list[Json]) -> list[str]:
    return [f"Note on {each['name']}: {note}" for each in watches for note in each["notes"]]


def _health(watch: Json) -> str:
    if watch["paused"]:
        return "paused"
    if watch["lastError"]:
        return f"failing: {watch['lastError']}"
    if counts := watch["lastCounts"]:
        return "ok: {seen} seen, {created} created, {heldBack} held back, {invalid} invalid".format_map(
            counts
        )
    return "nothing yet"
