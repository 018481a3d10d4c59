"""`wipline profile` lists, creates, changes and checks agent profiles."""

import shlex
from dataclasses import dataclass
from typing import Annotated, Any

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
boardAccess maxTurns maxTokensPerTask maxCostPerTask maxTokensPerDay maxCostPerDay
sandbox sandboxReadPaths sandboxWritePaths sandboxHosts sandboxInternet pausedBecause resumesAt"""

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


def _budget(of_what: str) -> Any:
    return Option(min=0, max=2**31 - 1, help=f"{of_what} 0 is no limit.")


def _each(metavar: str, what: str) -> Any:
    return Option(metavar=metavar, help=f"{what} Give it for each, or empty for none.")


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
    board_access: Annotated[
        str | None, Option(metavar="own|workspace", help="Which tasks the agent can change.")
    ] = None
    max_turns: Annotated[
        int | None, Option(min=1, max=10**9, help="The turns that a task can take with no person.")
    ] = None
    max_tokens_per_task: Annotated[int | None, _budget("The tokens that a task can use.")] = None
    max_cost_per_task: Annotated[float | None, _budget("What a task can cost.")] = None
    max_tokens_per_day: Annotated[int | None, _budget("The tokens that pause it for the day.")] = None
    max_cost_per_day: Annotated[float | None, _budget("The cost that pauses it for the day.")] = None
    sandbox: Annotated[str | None, Option(metavar="auto|on|off", help="When the agent is confined.")] = None
    no_sandbox: Annotated[bool, Option("--no-sandbox", help="The same as --sandbox off.")] = False
    sandbox_read: Annotated[list[str] | None, _each("PATH", "A path that the sandbox can also read.")] = None
    sandbox_write: Annotated[list[str] | None, _each("PATH", "A path that it can also write.")] = None
    sandbox_host: Annotated[list[str] | None, _each("HOST:PORT", "An address that it can also reach.")] = None
    sandbox_internet: Annotated[
        bool | None,
        Option(
            "--sandbox-internet/--no-sandbox-internet", show_default=False, help="Let it reach public hosts."
        ),
    ] = None
    default: Annotated[
        bool, Option("--default", help="Use it for launches and steps that name no profile.")
    ] = False

    def input(self, api: Api) -> Json:
        """Returns the mutation's input for the options that were given."""
        refuse_both(self.agent, self.command)
        kinds = [{"name": kind.lower()} for kind in (*UNATTENDED["allowedTools"], "SWITCH_MODE")]
        return (
            permissions(self.unattended)
            | self._budgets()
            | self._sandbox()
            | given(
                preset=self.agent
                and pick("agent", api.query("{ agentPresets { name } }"), self.agent)["name"],
                command=command_words(self.command),
                model=self.model,
                effort=self.effort,
                allowedTools=self.allow
                and [pick("kind of tool", kinds, each)["name"].upper() for each in self.allow if each],
                environment=_listed(self.variable),
                maxConcurrentSessions=self.at_once,
                boardAccess=_one_of("board access", ("own", "workspace"), self.board_access),
            )
        )

    def _budgets(self) -> Json:
        budgets = given(
            maxTurns=self.max_turns,
            maxTokensPerTask=self.max_tokens_per_task,
            maxCostPerTask=self.max_cost_per_task,
            maxTokensPerDay=self.max_tokens_per_day,
            maxCostPerDay=self.max_cost_per_day,
        )
        return {field: limit or None for field, limit in budgets.items()}

    def _sandbox(self) -> Json:
        if self.no_sandbox and self.sandbox is not None:
            raise Failure("Give --sandbox or --no-sandbox, not both.")
        return given(
            sandbox="OFF"
            if self.no_sandbox
            else _one_of("sandbox mode", ("auto", "on", "off"), self.sandbox),
            sandboxReadPaths=_listed(self.sandbox_read),
            sandboxWritePaths=_listed(self.sandbox_write),
            sandboxHosts=_listed(self.sandbox_host),
            sandboxInternet=self.sandbox_internet,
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


def _one_of(noun: str, names: tuple[str, ...], chosen: str | None) -> str | None:
    """Returns the API's name for the value of an option, or None if the option was left out."""
    return None if chosen is None else pick(noun, [{"name": each} for each in names], chosen)["name"].upper()


def _listed(values: list[str] | None) -> list[str] | None:
    """Returns the values of an option that can be repeated. Given once and empty, it clears the list."""
    return values and list(filter(None, values))


def _id_of(cli: Invocation, profile: str) -> str:
    return str(cli.names.id_in("agentProfiles", "profile", profile))


def _finish(cli: Invocation, profile: Json, is_default: bool, line: str) -> None:
    if is_default:
        cli.api.update("workspace", cli.names.workspace()["id"], defaultAgentProfileId=profile["id"])
    cli.show(profile, [line])
