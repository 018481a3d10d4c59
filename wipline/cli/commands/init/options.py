"""What `wipline init` is to make. All is asked and checked here, before anything is made."""

import re
import shlex
from dataclasses import dataclass, replace

from wipline.cli.client.api import Api, Json
from wipline.cli.client.asking import agrees, ask, choose, has_terminal
from wipline.cli.client.failures import Failure
from wipline.cli.client.names import matching, pick
from wipline.cli.commands import profiles

FIRST_WORKSPACE = "Main"
ANOTHER_AGENT = "other"

_WORKSPACES = """{ workspaces {
  id name defaultAgentProfileId workflows { id name } agentProfiles { id preset command otherTools } } }"""
_TEMPLATES = "{ workflowTemplates { name summary unattended needsGithubRepository } }"


@dataclass(frozen=True, kw_only=True)
class Options:
    """None is for what was not said, and leaves what exists as it is."""

    workspace: str | None
    template: str | None
    preset: str | None
    command: str | None
    model: str | None
    unattended: bool | None
    name: str | None
    repository: str | None
    github_repository: str | None
    github_url: str | None
    workspace_id: str | None = None
    workflow_id: str | None = None
    summary: str = ""
    starts_agents_at_once: bool = False

    def command_words(self) -> list[str] | None:
        return profiles.command_words(self.command)

    def profile_in(self, workspace: Json) -> Json | None:
        """The one that runs the agent that was named, or with none named the default."""
        wanted = {
            "command": self.command_words(),
            "preset": self.preset,
            "id": workspace.get("defaultAgentProfileId"),
        }
        field = next((field for field, value in wanted.items() if value), "id")
        return next(
            (each for each in workspace.get("agentProfiles", ()) if each[field] == wanted[field]), None
        )


def completed(options: Options, api: Api) -> Options:
    workspace = _workspace(api.query(_WORKSPACES), options.workspace)
    template = _template(api.query(_TEMPLATES), options.template)
    workflows = _made_before(workspace.get("workflows", []), options.name, template["name"])
    options = replace(
        options,
        workspace=workspace["name"],
        workspace_id=workspace.get("id"),
        template=template["name"],
        summary=template["summary"],
        starts_agents_at_once=template["unattended"] and not workflows,
        workflow_id=pick("workflow", workflows, None)["id"] if workflows else None,
    )
    options = _with_agent(options, api, has_one=bool(workspace.get("defaultAgentProfileId")))
    if workflows:
        return options
    is_unattended = (options.profile_in(workspace) or {}).get("otherTools") == "DENY"
    if options.unattended is None and not is_unattended and has_terminal():
        question = "May the agent edit files and run commands as the server's user, without asking?"
        options = replace(options, unattended=agrees(question) or None)
    return _with_repositories(options, template)


def _workspace(workspaces: list[Json], wanted: str | None) -> Json:
    """One with no id is yet to be made."""
    if wanted is None and len(workspaces) != 1 and has_terminal():
        if workspaces:
            wanted = choose("Workspace", {each["name"]: "" for each in workspaces})
        else:
            wanted = ask("Workspace", FIRST_WORKSPACE)
    exists = workspaces if wanted is None else matching(workspaces, wanted)
    return pick("workspace", workspaces, wanted) if exists else {"name": wanted or FIRST_WORKSPACE}


def _made_before(workflows: list[Json], name: str | None, template: str) -> list[Json]:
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
    profiles.refuse_both(options.preset, options.command)
    presets = api.query("{ agentPresets { name command } }")
    if options.preset is None and options.command is None and not has_one:
        summaries = {each["name"]: shlex.join(each["command"]) for each in presets}
        if not has_terminal():
            raise Failure(f"Give --command, or --agent with one of: {', '.join(summaries)}.")
        chosen = choose("Agent", summaries | {ANOTHER_AGENT: "a command of your own"})
        if chosen == ANOTHER_AGENT:
            options = replace(options, command=ask("Its command"))
        else:
            options = replace(options, preset=chosen)
    if options.command_words() or options.preset is None:
        return options
    return replace(options, preset=pick("agent", presets, options.preset)["name"])


def _with_repositories(options: Options, template: Json) -> Options:
    if template["needsGithubRepository"] and not options.github_repository:
        if not has_terminal():
            raise Failure(f"{template['name']} needs --github-repository OWNER/NAME.")
        options = replace(options, github_repository=ask("GitHub repository, as OWNER/NAME"))
    if options.repository is None and has_terminal():
        options = replace(
            options, repository=ask("A git repository to work in, or Enter for none", "") or None
        )
    return options
