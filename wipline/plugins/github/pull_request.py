"""The `github-pull-request` watcher: what becomes of the pull requests of a workflow's tasks."""

from collections.abc import AsyncIterator
from typing import Annotated

from pydantic import BaseModel, Field

from wipline.plugins import Feedback, PollContext, PullRequestEnded, Report, StandingFeedback
from wipline.plugins.github import checks, comments
from wipline.plugins.github.api import GitHub, Json
from wipline.plugins.github.base import STATES, GitHubWatcher
from wipline.plugins.github.members import REPOSITORY, Members
from wipline.plugins.github.scope import LOGIN, folded, with_advice

# Each brings lists within lists, and GitHub ends a query after ten seconds.
AT_A_TIME = 10

Author = Annotated[
    str, Field(pattern=rf"^{LOGIN}(\[bot\])?$"), with_advice("give the login alone, or an app's as name[bot]")
]


class PullRequestSettings(BaseModel, frozen=True):
    checks: bool = Field(default=True, description="Tell the agent of failed checks and commit statuses.")
    ignore_authors: list[Author] = Field(
        default=[], description="Leave out what these write, such as an account that agents reply from."
    )


class PullRequestWatcher(GitHubWatcher[PullRequestSettings]):
    kind = "github-pull-request"
    settings_type = PullRequestSettings
    follows_pull_requests = True

    async def poll(self, settings: PullRequestSettings, context: PollContext) -> AsyncIterator[Report]:
        github, still_open = GitHub(context.http, context.note), []
        for pull in await github.nodes(STATES, github.node_ids(context.pull_requests)):
            if pull["closed"]:
                yield PullRequestEnded(pull_request_id=github.id_prefix + pull["id"], merged=pull["merged"])
            else:
                still_open.append(pull["id"])

        ignored, members = folded(settings.ignore_authors), Members(github)
        async for pull in _read(github, still_open, f"repository {{ {REPOSITORY} }} {comments.FIELDS}"):
            await members.note_if_hidden(pull["repository"])
            found = await comments.feedback_on(github, pull)
            yield _standing(github, pull, comments.TOPIC, found)
            for feedback in found:
                if (feedback.author or "").casefold() not in ignored:
                    yield feedback

        # Last, so that a token which may not read checks still brings everything else.
        async for pull in _read(github, still_open if settings.checks else [], checks.FIELDS):
            found = await checks.failed_on(github, pull)
            yield _standing(github, pull, checks.TOPIC, found)
            for feedback in found:
                yield feedback


def _standing(github: GitHub, pull: Json, topic: str, found: list[Feedback]) -> StandingFeedback:
    keys = [each.key for each in found]
    return StandingFeedback(pull_request_id=github.id_prefix + pull["id"], topic=topic, keys=keys)


async def _read(github: GitHub, ids: list[str], fields: str) -> AsyncIterator[Json]:
    document = f"query($ids: [ID!]!) {{ nodes(ids: $ids) {{ ... on PullRequest {{ id url {fields} }} }} }}"
    for start in range(0, len(ids), AT_A_TIME):
        for pull in await github.nodes(document, ids[start : start + AT_A_TIME]):
            yield pull
