"""The `github-issue` watcher: open issues, by repository, label and assignee."""

import re
from collections import Counter
from collections.abc import AsyncIterator
from typing import Annotated

from pydantic import Field, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError

from wipline.plugins import PollContext, Report, Repository, WorkItem
from wipline.plugins.github.api import GitHub, Json
from wipline.plugins.github.authors import is_insider, login_of
from wipline.plugins.github.base import GitHubWatcher, closed_among, search_for
from wipline.plugins.github.members import Members
from wipline.plugins.github.scope import LOGIN, Owner, Scope, folded, owner_of, with_advice

SEARCH = search_for(
    "Issue", "timelineItems(last: 1, itemTypes: [REOPENED_EVENT]) { nodes { ... on ReopenedEvent { id } } }"
)
REPOSITORIES_SEARCHED_APART = 5
# What is left of a search's 256 characters beside the longest label and assignee.
LONGEST_NAME_SEARCHED = 60

Assignee = Annotated[str, Field(pattern=rf"^({LOGIN}|@me)$"), with_advice("give the login alone, or @me")]


class IssueSettings(Scope, frozen=True):
    owners: list[Owner] = Field(
        default=[],
        validate_default=True,
        description="Users and organizations whose every repository is watched. Give these or repositories.",
    )
    assignee: Assignee | None = Field(
        default=None, description="Take only issues assigned to this login. @me is the token's user."
    )

    @field_validator("owners")
    @classmethod
    def _is_not_all_of_github(cls, owners: list[str], others: ValidationInfo) -> list[str]:
        if not owners and others.data.get("repositories") == []:
            raise PydanticCustomError("no_scope", "name at least one owner, or give repositories")
        return owners

    def searches(self) -> list[str]:
        """Returns one search for each owner or repository and each label.

        A search is too short for a list, so `wants` does the rest of the filtering.
        """
        terms = "is:issue is:open archived:false" + (f" assignee:{self.assignee}" if self.assignee else "")
        named = folded(self.repositories)
        counts = Counter(map(owner_of, named))
        owners = folded(self.owners) | {each for each in counts if counts[each] > REPOSITORIES_SEARCHED_APART}
        owners |= {owner_of(each) for each in named if len(each) > LONGEST_NAME_SEARCHED}
        scopes = [f"user:{each}" for each in owners]
        scopes += [f"repo:{each}" for each in named if owner_of(each) not in owners]
        can_be_quoted = not any(re.search(r'["\\\n]', label) for label in self.labels)
        labels = [f' label:"{label}"' for label in self.labels if can_be_quoted] or [""]
        return sorted(f"{terms} {scope}{label}" for scope in scopes for label in labels)


class IssueWatcher(GitHubWatcher[IssueSettings]):
    kind = "github-issue"
    named_by = ("repositories", "owners")
    settings_type = IssueSettings
    facts = tuple(f"issue.{each}" for each in ("link", "number", "title", "body", "author", "repo", "labels"))

    async def poll(self, settings: IssueSettings, context: PollContext) -> AsyncIterator[Report]:
        github, listed = GitHub(context.http, context.note), set()
        members = Members(github)
        for terms in settings.searches():
            async for page in github.search(SEARCH, terms):
                for issue in page:
                    if issue["id"] not in listed and settings.wants(issue):
                        listed.add(issue["id"])
                        await members.note_if_hidden(issue["repository"])
                        yield _work_item(github.id_prefix + issue["id"], issue)

        for closed in await closed_among(github, context.unfinished, listed):
            yield closed


def _work_item(external_id: str, issue: Json) -> WorkItem:
    repository, author = issue["repository"]["nameWithOwner"], login_of(issue)
    origin = f"Issue {repository}#{issue['number']}, by {author or 'a deleted account'}: {issue['url']}"
    return WorkItem(
        external_id=external_id,
        title=issue["title"],
        description=f"{origin}\n\n{issue['body']}".strip(),
        url=issue["url"],
        revision="".join(reopening["id"] for reopening in issue["timelineItems"]["nodes"] if reopening),
        author=author,
        trusted=is_insider(issue),
        repository=Repository(name=repository, url=issue["repository"]["url"]),
        facts={
            "issue.link": issue["url"],
            "issue.number": str(issue["number"]),
            "issue.title": issue["title"],
            "issue.body": issue["body"],
            "issue.author": author or "",
            "issue.repo": repository,
            "issue.labels": ", ".join(label["name"] for label in issue["labels"]["nodes"]),
        },
    )
