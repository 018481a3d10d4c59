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
class Wishes:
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


def completed(wishes: Wishes, api: Api) -> Wishes:
    workspace = _workspace(api.query(_WORKSPACES), wishes.workspace)
    template = _template(api.query(_TEMPLATES), wishes.template)
    workflows = _made_before(workspace.get("workflows", []), wishes.name, template["name"])
    wishes = replace(
        wishes,
        workspace=workspace["name"],
        workspace_id=workspace.get("id"),
        template=template["name"],
        summary=template["summary"],
        starts_agents_at_once=template["unattended"] and not workflows,
        workflow_id=pick("workflow", workflows, None)["id"] if workflows else None,
    )
    wishes = _with_agent(wishes, api, has_one=bool(workspace.get("defaultAgentProfileId")))
    if workflows:
        return wishes
    is_unattended = (wishes.profile_in(workspace) or {}).get("otherTools") == "DENY"
    if wishes.unattended is None and not is_unattended and has_terminal():
        question = "May the agent edit files and run commands as the server's user, without asking?"
        wishes = replace(wishes, unattended=agrees(question) or None)
    return _with_repositories(wishes, template)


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


def _with_agent(wishes: Wishes, api: Api, has_one: bool) -> Wishes:
    profiles.refuse_both(wishes.preset, wishes.command)
    presets = api.query("{ agentPresets { name command } }")
    if wishes.preset is None and wishes.command is None and not has_one:
        summaries = {each["name"]: shlex.join(each["command"]) for each in presets}
        if not has_terminal():
            raise Failure(f"Give --command, or --agent with one of: {', '.join(summaries)}.")
        chosen = choose("Agent", summaries | {ANOTHER_AGENT: "a command of your own"})
        if chosen == ANOTHER_AGENT:
            wishes = replace(wishes, command=ask("Its command"))
        else:
            wishes = replace(wishes, preset=chosen)
    if wishes.command_words() or wishes.preset is None:
        return wishes
    return replace(wishes, preset=pick("agent", presets, wishes.preset)["name"])


def _with_repositories(wishes: Wishes, template: Json) -> Wishes:
    if template["needsGithubRepository"] and not wishes.github_repository:
        if not has_terminal():
            raise Failure(f"{template['name']} needs --github-repository OWNER/NAME.")
        wishes = replace(wishes, github_repository=ask("GitHub repository, as OWNER/NAME"))
    if wishes.repository is None and has_terminal():
        wishes = replace(wishes, repository=ask("A git repository to work in, or Enter for none", "") or None)
    return wishes
