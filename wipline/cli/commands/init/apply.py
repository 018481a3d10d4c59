"""Creates what `wipline init` finds missing, and updates what differs from its options."""

import json
from pathlib import PurePath
from typing import NamedTuple
from urllib.parse import urlsplit

from wipline.cli.client.api import Api, Json, given
from wipline.cli.client.failures import Failure, Unreachable
from wipline.cli.commands.init.options import Options, Plan
from wipline.cli.commands.profiles import command_words, permissions, run_check
from wipline.cli.commands.repositories import field_for

_PROFILE = "id name preset command model allowedTools otherTools sandbox"
_CONTENTS = f"""query($id: ID!) {{ workspace(id: $id) {{
  id defaultAgentProfileId agentProfiles {{ {_PROFILE} }} connections {{ id url }}
  workflows {{ id repositoryId }} repositories {{ id name path url localBase checkCommand }}
  watches {{ id name kind workflowId connectionId settings paused }} }} }}"""


class _AgentDoesNotStart(Failure):
    """Stops `init` and keeps the profile, which may have to be changed before the agent can start."""


class Applied(NamedTuple):
    """What exists once a plan has been applied, with the outcome of checking the agent."""

    workspace_id: str
    profile: Json
    check: Json
    workflow_id: str
    watches: list[Json]
    repositories: list[Json]
    """Those that the workflow and its watches work in."""


def apply_plan(api: Api, plan: Plan) -> Applied:
    """Creates or updates the workspace, connection, repository, profile and workflow, in that order.

    A refusal leaves no new workspace behind.
    """
    if workspace_id := plan.workspace.get("id"):
        return _fill(api, plan, workspace_id)
    workspace_id = api.create("workspace", name=plan.workspace["name"])["id"]
    try:
        return _fill(api, plan, workspace_id)
    except Failure as failure:
        if not isinstance(failure, Unreachable | _AgentDoesNotStart):
            api.mutate("workspaceDelete(id: ID!)", id=workspace_id)
        raise


def _fill(api: Api, plan: Plan, workspace_id: str) -> Applied:
    options, _, template, workflow_id = plan
    existing = api.query(_CONTENTS, id=workspace_id)
    _check_github_repository(options, _watches_of(existing, workflow_id))
    connection_id = _ensure_connection(api, existing, options.github_url)
    repository_id = _ensure_repository(api, existing, options, connection_id)
    # Before the workflow, whose watches start agents at once.
    profile = _ensure_profile(api, existing, options)
    check = run_check(api, profile["id"])
    if check["status"] == "FAILED" and template["unattended"] and not workflow_id:
        raise _AgentDoesNotStart(
            f"{check['message']} Then run this again: every task from the watch would fail now."
        )
    if workflow_id:
        if repository_id:
            api.update("workflow", workflow_id, repositoryId=repository_id)
        for watch in _watches_of(existing, workflow_id):
            if watch["kind"].startswith("github-") and connection_id not in (None, watch["connectionId"]):
                api.update("watch", watch["id"], connectionId=connection_id)
    else:
        input = given(
            workspaceId=workspace_id,
            template=template["name"],
            name=options.name,
            repositoryId=repository_id,
            githubRepository=options.github_repository,
            connectionId=connection_id,
            checkCommand=options.check,
        )
        signature = "workflowFromTemplate(input: WorkflowFromTemplateInput!)"
        workflow_id = api.change(signature, "workflow { id }", input=input)["id"]
    made = api.query(_CONTENTS, id=workspace_id)
    repositories = _ensure_check(api, _repositories_of(made, str(workflow_id)), options.check)
    return Applied(
        workspace_id, profile, check, str(workflow_id), _watches_of(made, workflow_id), repositories
    )


def _repositories_of(existing: Json, workflow_id: str) -> list[Json]:
    own = [each["repositoryId"] for each in existing["workflows"] if each["id"] == workflow_id]
    settings = [watch["settings"] or {} for watch in _watches_of(existing, workflow_id)]
    watched = {name.casefold() for each in settings for name in each.get("repositories", ())}
    return [
        each for each in existing["repositories"] if each["id"] in own or each["name"].casefold() in watched
    ]


def _ensure_check(api: Api, repositories: list[Json], command: str | None) -> list[Json]:
    if command is None:
        return repositories
    if not repositories:
        raise Failure("The workflow has no repository for --check to run in. Give --repository.")
    for each in repositories:
        if each["checkCommand"] != command:
            api.update("repository", each["id"], checkCommand=command)
    return [each | {"checkCommand": command} for each in repositories]


def _watches_of(existing: Json, workflow_id: str | None) -> list[Json]:
    return [watch for watch in existing["watches"] if watch["workflowId"] == workflow_id]


def _check_github_repository(options: Options, watches: list[Json]) -> None:
    settings = json.dumps([watch["settings"] for watch in watches]).casefold()
    if (
        watches
        and options.github_repository
        and json.dumps(options.github_repository.casefold()) not in settings
    ):
        raise Failure(
            f"The workflow exists, and does not watch {options.github_repository}. "
            "Give --name for a second workflow, or use `wipline watch update`."
        )


def _ensure_connection(api: Api, existing: Json, url: str | None) -> str | None:
    if not url:
        return None
    found = _find_by(existing["connections"], "url", url) or api.create(
        "connection", workspaceId=existing["id"], name="GitHub", url=url, secretVariable="GITHUB_TOKEN"
    )
    return str(found["id"])


def _ensure_repository(api: Api, existing: Json, options: Options, connection_id: str | None) -> str | None:
    if not (location := options.repository):
        return None
    field, location = field_for(location)
    github_url = options.github_url
    is_on_github = github_url and location.startswith("{}://{}/".format(*urlsplit(github_url)))
    found = _find_by(existing["repositories"], field, location) or api.create(
        "repository",
        workspaceId=existing["id"],
        name=PurePath(location).name.removesuffix(".git") or location,
        connectionId=connection_id if is_on_github else None,
        **{field: location},
    )
    return str(found["id"])


def _ensure_profile(api: Api, existing: Json, options: Options) -> Json:
    found, command = options.profile_in(existing), command_words(options.command)
    fields = permissions(options.unattended) | given(
        model=options.model, sandbox="OFF" if options.no_sandbox else None
    )
    if not found:
        agent = {"name": PurePath(command[0]).name if command else options.agent, "preset": options.agent}
        found = api.create(
            "agentProfile", _PROFILE, workspaceId=existing["id"], command=command, **agent, **fields
        )
    elif fields:
        api.update("agentProfile", found["id"], **fields)
    if existing["defaultAgentProfileId"] != found["id"]:
        api.update("workspace", existing["id"], defaultAgentProfileId=found["id"])
    return {**found, **fields}


def _find_by(things: list[Json], field: str, value: object) -> Json | None:
    return next((thing for thing in things if thing[field] == value), None)
