"""Turns the options of `wipline init` into a plan. All is asked and checked here, before anything is made."""

import re
import shlex
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

from typer import Option

from wipline.cli.client.api import Api, Json
from wipline.cli.client.failures import Failure
from wipline.cli.client.interactive import ask, ask_yes_or_no, choose, has_terminal
from wipline.cli.client.names import matching, pick
from wipline.cli.commands import profiles

FIRST_WORKSPACE = "Main"
ANOTHER_AGENT = "other"

_WORKSPACES = """{ workspaces {
  id name defaultAgentProfileId workflows { id name }
  agentProfiles { id preset command otherTools sandbox executorProfileId } } }"""
_TEMPLATES = "{ workflowTemplates { name summary unattended needsGithubRepository takesACheck merges } }"


@dataclass(frozen=True)
class Options:
    """The options of `wipline init`. One that is None leaves what exists as it is."""

    template: Annotated[str | None, Option(help="Such as review-and-merge or overnight-review.")] = None
    agent: profiles.Agent = None
    command: profiles.Command = None
    model: profiles.Model = None
    unattended: profiles.Unattended = None
    no_sandbox: Annotated[
        bool,
        Option("--no-sandbox", help="Do not confine the agent. It gets all the rights of the server's user."),
    ] = False
    name: Annotated[str | None, Option(help="The workflow's name. Otherwise the template's.")] = None
    repository: Annotated[str | None, Option(help="A git repository to work in: a path or a URL.")] = None
    check: Annotated[
        str | None, Option(metavar="COMMAND", help="What must pass before work goes on, such as 'pytest -q'.")
    ] = None
    github_repository: Annotated[str | None, Option(help="The one to watch, as OWNER/NAME.")] = None
    github_url: Annotated[str | None, Option(help="The address of GitHub Enterprise.")] = None

    def profile_in(self, workspace: Json) -> Json | None:
        """Returns the workspace's profile that runs the named agent, or else its default profile."""
        wanted = {
            "command": profiles.command_words(self.command),
            "preset": self.agent,
            "id": workspace.get("defaultAgentProfileId"),
        }
        field = next((field for field, value in wanted.items() if value), "id")
        return next(
            (each for each in workspace.get("agentProfiles", ()) if each[field] == wanted[field]), None
        )


class Plan(NamedTuple):
    """What `wipline init` is to set up: its options with the answers filled in, and what they refer to."""

    options: Options
    workspace: Json
    """The workspace's name, and its id if it exists already."""
    template: Json
    workflow_id: str | None
    """The workflow that an earlier run made, if there is one."""


def build_plan(options: Options, api: Api, wanted_workspace: str | None) -> Plan:
    """Checks the options against what the server has, and asks for those that are missing."""
    workspace = _workspace(api.query(_WORKSPACES), wanted_workspace)
    template = _template(api.query(_TEMPLATES), options.template)
    workflows = _existing_workflows(workspace.get("workflows", []), options.name, template["name"])
    workflow_id = pick("workflow", workflows, None)["id"] if workflows else None
    options = replace(options, github_url=options.github_url and options.github_url.rstrip("/"))
    options = _with_agent(options, api, has_one=bool(workspace.get("defaultAgentProfileId")))
    profile = options.profile_in(workspace) or {}
    if (
        not workflow_id
        and options.unattended is None
        and profile.get("otherTools") != "DENY"
        and has_terminal()
    ):
        where = "as the server's user" if options.no_sandbox else "in a sandbox"
        question = f"May the agent edit files and run commands {where}, without asking?"
        options = replace(options, unattended=ask_yes_or_no(question) or None)
    _require_a_sandbox(options, profile, api)
    if options.check is not None and not template["takesACheck"]:
        raise Failure(f"{template['name']} runs no check. Leave --check out, or use review-and-merge.")
    if options.check is not None and not options.check.strip():
        raise Failure("--check is blank. Give it a command.")
    return Plan(
        options if workflow_id else _with_repositories(options, template), workspace, template, workflow_id
    )


def _require_a_sandbox(options: Options, profile: Json, api: Api) -> None:
    """Refuses an unattended agent that the server could not confine. An executor may have a wrapper."""
    needs_none = options.no_sandbox or profile.get("sandbox") == "OFF" or profile.get("executorProfileId")
    if options.unattended and not needs_none and (problem := api.query("{ sandboxProblem }")):
        raise Failure(problem)


def _workspace(workspaces: list[Json], wanted: str | None) -> Json:
    """Returns the workspace to use. One with no id is yet to be made."""
    if wanted is None and len(workspaces) != 1 and has_terminal():
        if workspaces:
            wanted = choose("Workspace", {each["name"]: "" for each in workspaces})
        else:
            wanted = ask("Workspace", FIRST_WORKSPACE)
    exists = workspaces if wanted is None else matching(workspaces, wanted)
    return pick("workspace", workspaces, wanted) if exists else {"name": wanted or FIRST_WORKSPACE}


def _existing_workflows(workflows: list[Json], name: str | None, template: str) -> list[Json]:
    if name:
        return matching(workflows, name)
    # A template's workflow is named in words: plan-then-implement makes "Plan, then implement".
    return [each for each in workflows if re.sub(r"\W+", "-", each["name"].casefold()) == template]


def _template(templates: list[Json], wanted: str | None) -> Json:
    summaries = {each["name"]: each["summary"] for each in templates}
    if wanted is None and not has_terminal():
        raise Failure(f"Give --template, one of: {', '.join(summaries)}.")
    return pick("template", templates, choose("Template", summaries) if wanted is None else wanted)


def _with_agent(options: Options, api: Api, has_one: bool) -> Options:
    profiles.refuse_both(options.agent, options.command)
    presets = api.query("{ agentPresets { name command } }")
    if options.agent is None and options.command is None and not has_one:
        summaries = {each["name"]: shlex.join(each["command"]) for each in presets}
        if not has_terminal():
            raise Failure(f"Give --command, or --agent with one of: {', '.join(summaries)}.")
        chosen = choose("Agent", summaries | {ANOTHER_AGENT: "a command of your own"})
        if chosen == ANOTHER_AGENT:
            options = replace(options, command=ask("Its command"))
        else:
            options = replace(options, agent=chosen)
    if profiles.command_words(options.command) or options.agent is None:
        return options
    return replace(options, agent=pick("agent", presets, options.agent)["name"])


def _with_repositories(options: Options, template: Json) -> Options:
    if template["needsGithubRepository"] and not options.github_repository:
        if not has_terminal():
            raise Failure(f"{template['name']} needs --github-repository OWNER/NAME.")
        options = replace(options, github_repository=ask("GitHub repository, as OWNER/NAME"))
    if template["merges"] and not options.repository:
        if not has_terminal():
            raise Failure(f"{template['name']} needs --repository, such as . for this one.")
        options = replace(options, repository=ask("The git repository to work in", "."))
    if options.repository is None and has_terminal():
        options = replace(
            options, repository=ask("A git repository to work in, or Enter for none", "") or None
        )
    if template["takesACheck"] and options.check is None and has_terminal():
        options = replace(options, check=ask("A command that checks the work, or Enter for none", "") or None)
    return options
