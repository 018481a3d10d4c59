"""The `github-open-pull-request` action, which opens a pull request from a task's pushed branch."""

from pydantic import BaseModel, Field

from wipline.plugins import ActionContext, Failed, PullRequest, StepAction
from wipline.plugins.github.api import LONGEST_BODY, PAGE_INFO, GitHub, Json, Refused, cut
from wipline.plugins.github.origins import Origin, bases_of, origin_of

LONGEST_TITLE = 256
BRANCH = """query($owner: String!, $name: String!, $ref: String!) {
  repository(owner: $owner, name: $name) {
    id defaultBranchRef { name } ref(qualifiedName: $ref) { target { oid } }
  }
}"""
FROM_THE_BRANCH = f"""query($owner: String!, $name: String!, $branch: String!, $after: String) {{
  repository(owner: $owner, name: $name) {{ pullRequests(headRefName: $branch, first: 100, after: $after) {{
    {PAGE_INFO} nodes {{ id number url closed headRefOid isCrossRepository }}
  }} }}
}}"""
ISSUE = "query($ids: [ID!]!) { nodes(ids: $ids) { ... on Issue { number repository { nameWithOwner } } } }"
CREATE = """mutation($input: CreatePullRequestInput!) {
  createPullRequest(input: $input) { pullRequest { id number url } }
}"""


class OpenPullRequestSettings(BaseModel, frozen=True):
    draft: bool = Field(default=False, description="Open it as a draft.")


class OpenPullRequest(StepAction[OpenPullRequestSettings]):
    kind = "github-open-pull-request"
    settings_type = OpenPullRequestSettings

    async def run(self, settings: OpenPullRequestSettings, context: ActionContext) -> PullRequest:
        if not context.checkout:
            raise Failed("The task has no repository. Give it one, or take this action off the step.")
        if not (context.place and (branch := context.place.branch)):
            raise Failed(
                "The task has no branch. Run an agent on it, and commit-and-push, before this action."
            )
        origin = await origin_of(context.checkout)
        github = GitHub(context.http_for(origin.api))
        repository = await _with_branch(github, origin, branch)
        if not repository["ref"]:
            raise Failed(
                f"The branch {branch} has not been pushed to {origin.owner}/{origin.name}. "
                "Put commit-and-push before this action."
            )
        pull = await _already_opened(github, origin, branch, repository["ref"]["target"]["oid"])
        if pull is None:
            base = await _base(github, origin, await bases_of(context.checkout), repository)
            pull = await _open(github, repository["id"], branch, base, settings, context)
        return PullRequest(external_id=github.id_prefix + pull["id"], number=pull["number"], url=pull["url"])


async def _with_branch(github: GitHub, origin: Origin, branch: str) -> Json:
    """Returns the repository, whose `ref` is None if it lacks the branch."""
    named = {"owner": origin.owner, "name": origin.name, "ref": f"refs/heads/{branch}"}
    return dict((await github.query(BRANCH, named))["repository"])


async def _base(github: GitHub, origin: Origin, names: list[str], repository: Json) -> str:
    """Returns the first of these branches that GitHub has, or the default branch if none is named."""
    if not names and repository["defaultBranchRef"]:
        return str(repository["defaultBranchRef"]["name"])
    for name in names:
        if (await _with_branch(github, origin, name))["ref"]:
            return name
    raise Failed(
        f"{origin.owner}/{origin.name} has no branch {names[-1] if names else 'to merge into'} on GitHub. "
        "Push it, and start the task again."
    )


async def _already_opened(github: GitHub, origin: Origin, branch: str, commit: str) -> Json | None:
    """Returns the branch's open pull request, or else one that ended at this commit.

    In the second case, someone has decided on this work already.
    """
    pages = github.pages(
        FROM_THE_BRANCH, "repository", "pullRequests", owner=origin.owner, name=origin.name, branch=branch
    )
    # Anyone can give a fork's branch the same name.
    ours = [pull async for page in pages for pull in page["nodes"] if pull and not pull["isCrossRepository"]]
    current = [pull for pull in ours if not pull["closed"] or pull["headRefOid"] == commit]
    return max(current, key=lambda pull: (not pull["closed"], pull["number"]), default=None)


async def _open(
    github: GitHub,
    repository_id: str,
    branch: str,
    base: str,
    settings: OpenPullRequestSettings,
    context: ActionContext,
) -> Json:
    issues = await github.nodes(ISSUE, github.node_ids([context.item_id or ""]))
    # First, where neither the cut nor a code block that the result leaves open can swallow it.
    closing = [f"Closes {issue['repository']['nameWithOwner']}#{issue['number']}" for issue in issues]
    pull = {
        "repositoryId": repository_id,
        "headRefName": branch,
        "baseRefName": base,
        "title": cut(" ".join(context.title.split()), LONGEST_TITLE),
        "body": cut("\n\n".join([*closing, context.result or ""]).strip(), LONGEST_BODY),
        "draft": settings.draft,
    }
    try:
        return dict((await github.query(CREATE, {"input": pull}))["createPullRequest"]["pullRequest"])
    except Refused as refusal:
        if "No commits between" not in str(refusal):
            raise
        raise Failed(
            f"The branch {branch} has no commits that {base} lacks, so there is nothing to propose. "
            "If the agent should change something, start the task again with a prompt that says what."
        ) from None
