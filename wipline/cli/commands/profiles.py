"""`wipline profile` lists, creates, changes and checks agent profiles."""

import shlex
from dataclasses import dataclass
from typing import Annotated

from typer import Argument, Option

from wipline.cli.client.api import Api, Json, given
from wipline.cli.client.failures import Failure
from wipline.cli.client.invocation import Group, Invocation
from wipline.cli.client.names import pick
from wipline.cli.client.output import in_words, lines_of, table

app = Group("Say which agents to start, with which model, and what they may do unasked.")

# Without SWITCH_MODE, so that an agent cannot leave plan mode by itself.
UNATTENDED = {
    "allowedTools": ["READ", "SEARCH", "EDIT", "DELETE", "MOVE", "EXECUTE", "FETCH", "THINK", "OTHER"],
    "otherTools": "DENY",
}
ATTENDED = {"allowedTools": [], "otherTools": "ASK"}

PROFILE = """id name preset command model effort environment allowedTools otherTools maxConcurrentSessions
pausedBecause resumesAt"""

Profile = Annotated[str, Argument(help="Its name or id.")]
Agent = Annotated[str | None, Option(help="A preset, such as claude-code or codex.")]
Command = Annotated[str | None, Option(help="Or an Agent Client Protocol agent's command.")]
Model = Annotated[str | None, Option(help="One of the agent's models. Empty for its own choice.")]
Unattended = Annotated[
    bool | None,
    Option(
        "--unattended/--attended",
        show_default=False,
        help="Let the agent edit files and run commands in a sandbox, without asking.",
    ),
]


@dataclass(frozen=True)
class ProfileOptions:
    """The options that `create` and `update` share."""

    agent: Agent = None
    command: Command = None
    model: Model = None
    effort: Annotated[
        str | None, Option(help="How hard the model thinks, such as low. Empty for its own choice.")
    ] = None
    unattended: Unattended = None
    allow: Annotated[
        list[str] | None,
        Option(
            metavar="KIND", help="Allow only these unasked: edit, execute, fetch and so on. Give it for each."
        ),
    ] = None
    variable: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A variable of the server's that the agent inherits. Give it for each."),
    ] = None
    at_once: Annotated[
        int | None, Option(min=0, max=10**9, help="The most turns in progress. 0 is no limit.")
    ] = None
    default: Annotated[
        bool, Option("--default", help="Use it for launches and steps that name no profile.")
    ] = False

    def input(self, api: Api) -> Json:
        """Returns the mutation's input for the options that were given."""
        refuse_both(self.agent, self.command)
        kinds = [{"name": kind.lower()} for kind in (*UNATTENDED["allowedTools"], "SWITCH_MODE")]
        return permissions(self.unattended) | given(
            preset=self.agent and pick("agent", api.query("{ agentPresets { name } }"), self.agent)["name"],
            command=command_words(self.command),
            model=self.model,
            effort=self.effort,
            allowedTools=self.allow
            and [pick("kind of tool", kinds, each)["name"].upper() for each in self.allow if each],
            environment=self.variable and list(filter(None, self.variable)),
            maxConcurrentSessions=self.at_once,
        )


@app.client_command("list")
def list_profiles(cli: Invocation) -> None:
    """List the agent profiles, and why any is paused."""
    profiles = cli.names.listed("agentProfiles", PROFILE)
    rows = [
        (
            each["id"],
            each["name"],
            each["preset"] or (each["command"] or ["a command"])[0],
            " ".join(filter(None, (each["model"], each["effort"]))),
            ", ".join(map(in_words, each["allowedTools"])),
            in_words(each["otherTools"]),
        )
        for each in profiles
    ]
    pauses = [
        f"{each['name']} is paused until {each['resumesAt'] or 'it is resumed'}: {each['pausedBecause']}"
        for each in profiles
        if each["pausedBecause"]
    ]
    heads = ("ID", "NAME", "AGENT", "MODEL", "UNASKED", "THE REST")
    cli.show(profiles, [*table(heads, rows), *(line for pause in pauses for line in lines_of(pause))])


@app.client_command()
def create(cli: Invocation, name: str, shared: ProfileOptions) -> None:
    """Make a profile. A model or an effort that the agent lacks is refused with its own list."""
    if shared.agent is None and shared.command is None:
        raise Failure("Give --agent or --command.")
    input = shared.input(cli.api) | given(workspaceId=cli.names.workspace()["id"], name=name)
    made = cli.api.create("agentProfile", PROFILE, **input)
    _finish(cli, made, shared.default, f"Made the profile {made['name']}.")


@app.client_command()
def update(
    cli: Invocation,
    profile: Profile,
    name: Annotated[str | None, Option(help="A new name.")] = None,
    *,
    shared: ProfileOptions,
) -> None:
    """Change what is given, and leave the rest. It applies from each session's next turn."""
    input = shared.input(cli.api) | given(name=name)
    changed = cli.api.update("agentProfile", _id_of(cli, profile), PROFILE, **input)
    _finish(cli, changed, shared.default, f"Changed the profile {changed['name']}.")


@app.client_command()
def resume(cli: Invocation, profile: Profile) -> None:
    """End a profile's pause now."""
    selection = f"agentProfile {{ {PROFILE} }}"
    resumed = cli.api.change("agentProfileResume(id: ID!)", selection, id=_id_of(cli, profile))
    cli.show(resumed, [f"The profile {resumed['name']} is not paused."])


@app.client_command()
def check(cli: Invocation, profile: Profile) -> None:
    """Have the server start the agent, and show its version, its sign-in and its models."""
    found = run_check(cli.api, _id_of(cli, profile))
    offers = [f"{key.capitalize()}: {', '.join(found[key])}" for key in ("models", "efforts") if found[key]]
    if found["status"] in ("FAILED", "SIGNED_OUT"):
        raise Failure(found["message"])
    cli.show(found, [found["message"], *offers])


def run_check(api: Api, profile_id: str) -> Json:
    """Has the server start a profile's agent, and returns what it found."""
    selection = "check { status message version account models efforts }"
    return dict(api.change("agentProfileCheck(id: ID!)", selection, id=profile_id))


def command_words(command: str | None) -> list[str] | None:
    """Splits --command into words, as a shell would."""
    try:
        words = None if command is None else shlex.split(command)
    except ValueError as error:
        raise Failure(f"The agent's command cannot be read: {error}.") from None
    if words == []:
        raise Failure("The agent's command is empty.")
    return words


def refuse_both(agent: str | None, command: str | None) -> None:
    """Fails if both --agent and --command were given."""
    if agent is not None and command is not None:
        raise Failure("Give --agent or --command, not both.")


def permissions(unattended: bool | None) -> Json:
    """Returns the profile's fields for --unattended or --attended, and none if neither was given."""
    return {} if unattended is None else UNATTENDED if unattended else ATTENDED


def _id_of(cli: Invocation, profile: str) -> str:
    return str(cli.names.id_in("agentProfiles", "profile", profile))


def _finish(cli: Invocation, profile: Json, is_default: bool, line: str) -> None:
    if is_default:
        cli.api.update("workspace", cli.names.workspace()["id"], defaultAgentProfileId=profile["id"])
    cli.show(profile, [line])
