"""The `github-review` watcher: open pull requests that wait for the review of the token's user."""

import shlex
from collections.abc import AsyncIterator

from pydantic import Field

from wipline.plugins import PollContext, Report, Repository, WorkItem
from wipline.plugins.github.api import GitHub, Json
from wipline.plugins.github.authors import is_insider, login_of
from wipline.plugins.github.base import GitHubWatcher, closed_among, search_for
from wipline.plugins.github.members import Members
from wipline.plugins.github.reviewer import RECENT_REQUESTS, Reviewer
from wipline.plugins.github.scope import Scope, folded, owner_of

SEARCH = search_for("PullRequest", f"baseRefName headRefName isCrossRepository {RECENT_REQUESTS}")
DESCRIPTION = """\
Review {url}

- Repository: {repository}
- Pull request: #{number}, by {author}
- Branch: `{head}`{fork}, into `{base}`

{how_to_see_it}

## The author's description

{body}"""
CHECKED_OUT = """\
The pull request is checked out in your working folder. To see the change:

```sh
git diff {comparison}
```"""
NOT_CHECKED_OUT = """\
To get the change into the folder `repository`, or to update it:

```sh
git init repository
git -C repository fetch {remote} {base_refspec} +refs/pull/{number}/head:refs/remotes/pr/change
git -C repository checkout --detach pr/change
git -C repository diff pr/base...pr/change
```

End your review with a line `Commit: ` and the full id of the commit that you read."""


class ReviewSettings(Scope, frozen=True):
    include_drafts: bool = Field(default=False, description="Take draft pull requests too.")
    direct_only: bool = Field(default=False, description="Leave out requests made only to your teams.")
    checkout: bool = Field(
        default=True, description="Start the agent at the pull request's head. Otherwise its folder is empty."
    )

    def searches(self) -> list[str]:
        """Returns one search for each owner, and leaves the rest of the filtering to `wants`.

        GitHub limits a search to 256 characters, and its two search syntaxes disagree on whether a repeated
        qualifier means "and" or "or". So no list goes into a search.
        """
        asked = "user-review-requested" if self.direct_only else "review-requested"
        terms = f"is:pr is:open archived:false {asked}:@me" + ("" if self.include_drafts else " draft:false")
        owners = folded([*self.owners, *map(owner_of, self.repositories)])
        return [f"{terms} user:{owner}" for owner in sorted(owners)] or [terms]


class ReviewWatcher(GitHubWatcher[ReviewSettings]):
    kind = "github-review"
    named_by = ("repositories", "owners")
    settings_type = ReviewSettings
    facts = ("pr.link", "pr.number", "pr.title", "pr.author", "pr.repo", "pr.branch", "pr.base_branch")

    async def poll(self, settings: ReviewSettings, context: PollContext) -> AsyncIterator[Report]:
        github = GitHub(context.http, context.note)
        viewer = (await github.query("{ viewer { id login } }"))["viewer"]
        reviewer = Reviewer(github, viewer, with_teams=not settings.direct_only)
        listed, members = set(), Members(github)

        for terms in settings.searches():
            async for page in github.search(SEARCH, terms):
                pulls = [pull for pull in page if settings.wants(pull)]
                for pull, asked_at in zip(pulls, await reviewer.last_asked(pulls), strict=True):
                    listed.add(pull["id"])
                    await members.note_if_hidden(pull["repository"])
                    yield _work_item(github.id_prefix + pull["id"], pull, asked_at, settings.checkout)

        for closed in await closed_among(github, context.unfinished, listed):
            yield closed


def _work_item(external_id: str, pull: Json, asked_at: str, checkout: bool) -> WorkItem:
    repository, author, base = pull["repository"], login_of(pull), pull["baseRefName"]
    # The base repository has this ref even when the branch is a fork's.
    code = Repository(
        name=repository["nameWithOwner"],
        url=repository["url"],
        ref=f"refs/pull/{pull['number']}/head",
        base_branch=base,
    )
    how_to_see_it = (CHECKED_OUT if checkout else NOT_CHECKED_OUT).format(
        comparison=shlex.quote(f"origin/{base}...HEAD"),
        remote=shlex.quote(repository["url"]),
        base_refspec=shlex.quote(f"+refs/heads/{base}:refs/remotes/pr/base"),
        number=pull["number"],
    )
    return WorkItem(
        external_id=external_id,
        title=f"Review {repository['nameWithOwner']}#{pull['number']}: {pull['title']}",
        description=DESCRIPTION.format(
            url=pull["url"],
            repository=repository["nameWithOwner"],
            number=pull["number"],
            author=author or "a deleted account",
            head=pull["headRefName"],
            fork=" of a fork" if pull["isCrossRepository"] else "",
            base=base,
            how_to_see_it=how_to_see_it,
            body=pull["body"] or "(none)",
        ),
        url=pull["url"],
        # With no request in sight, the token has lost sight of a team, which is no new request.
        revision=asked_at or None,
        author=author,
        trusted=is_insider(pull) and not pull["isCrossRepository"],
        repository=code if checkout else None,
        facts={
            "pr.link": pull["url"],
            "pr.number": str(pull["number"]),
            "pr.title": pull["title"],
            "pr.author": author or "",
            "pr.repo": repository["nameWithOwner"],
            "pr.branch": pull["headRefName"],
            "pr.base_branch": base,
        },
    )
