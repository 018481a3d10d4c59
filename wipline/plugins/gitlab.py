"""The `gitlab-review` watcher: open merge requests that wait for the review of the token's user."""

import re
import shlex
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterable
from datetime import datetime, timedelta
from typing import Annotated, Any

import httpx2
from pydantic import AfterValidator, BaseModel, Field

from wipline.plugins import (
    Closed,
    Failed,
    PollContext,
    Report,
    Repository,
    Service,
    Watcher,
    WorkItem,
    hookimpl,
    json_of,
)

Json = dict[str, Any]

PAGE_SIZE = 100
DEVELOPER = 30
ANSWERED = {"reviewed", "approved", "requested_changes"}
GONE_OR_HIDDEN = {403, 404}
# More failures than this are an outage, and no fault of those merge requests.
MOST_LEFT_OUT = 3
# Adding a reviewer also leaves a note, a little later. The two are one request.
SAME_REQUEST = timedelta(minutes=1)
DESCRIPTION = """\
Review {url}

- Project: {project}
- Merge request: !{number}, by {author}
- Branch: `{branch}`{fork}, into `{base_branch}`

{how_to_see_it}

## The author's description

{body}"""


def _path(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+(/[\w.-]+)*", text):
        raise ValueError("give the path alone, such as my-group/my-app")
    return text


def _project_path(text: str) -> str:
    if "/" not in _path(text):
        raise ValueError("give the project with its group, such as my-group/my-app")
    return text


Label = Annotated[str, Field(min_length=1, max_length=255)]


class ReviewSettings(BaseModel, frozen=True):
    projects: list[Annotated[str, AfterValidator(_project_path)]] = Field(
        default=[], description="Projects to watch, by their full paths. With no groups either: all."
    )
    groups: list[Annotated[str, AfterValidator(_path)]] = Field(
        default=[], description="Groups and users whose every project is watched, subgroups included."
    )
    labels: list[Label] = Field(default=[], description="Take only merge requests with one of these labels.")
    exclude_labels: list[Label] = Field(
        default=[], description="Leave out merge requests with one of these labels."
    )
    include_drafts: bool = Field(default=False, description="Take draft merge requests too.")
    checkout: bool = Field(
        default=True, description="Start the agent at the merge request's head, and not in an empty folder."
    )

    def wants(self, request: Json) -> bool:
        project, labels = _project_of(request).casefold(), _folded(request["labels"])
        is_in_a_group = any(project.startswith(f"{group}/") for group in _folded(self.groups))
        if (self.projects or self.groups) and not (is_in_a_group or project in _folded(self.projects)):
            return False
        if self.labels and labels.isdisjoint(_folded(self.labels)):
            return False
        is_ready = self.include_drafts or not request["draft"]
        return is_ready and labels.isdisjoint(_folded(self.exclude_labels))


class GitLab:
    """The REST API of one GitLab installation."""

    def __init__(self, http: httpx2.AsyncClient, note: Callable[[str], None]) -> None:
        self._http = http
        self._note = note
        self._api = f"{str(http.base_url).rstrip('/').removesuffix('/api/v4')}/api/v4"
        self._memberships: dict[str, bool] = {}

    async def user(self) -> Any:
        return json_of(await self._http.get(f"{self._api}/user"))

    async def each(self, path: str, params: Json, *, missing_ok: bool = False) -> AsyncIterator[Json]:
        """Yields every entry of a paged list."""
        page = "1"
        while page:
            # The Link header names the host that GitLab believes it has, which a proxy can make wrong.
            paged: Json = params | {"per_page": PAGE_SIZE, "page": page}
            response = await self._http.get(self._api + path, params=paged)
            if missing_ok and response.status_code in GONE_OR_HIDDEN:
                if response.status_code == httpx2.codes.FORBIDDEN:
                    self._note(
                        f"GitLab refuses the token the merge requests of project {path.split('/')[2]}. "
                        "Give its user access, or sign in through the group's single sign-on."
                    )
                return
            for entry in json_of(response):
                yield entry
            page = response.headers.get("x-next-page", "")

    async def waiting_since(self, request: Json, user: Json) -> str | None:
        """Returns when the user was last asked to review, or None if they have answered.

        GitLab goes on listing a merge request after the answer.
        """
        path = f"/projects/{request['project_id']}/merge_requests/{request['iid']}"
        reviewers = {
            each["user"]["id"]: each async for each in self.each(f"{path}/reviewers", {}, missing_ok=True)
        }
        if user["id"] not in reviewers or reviewers[user["id"]]["state"] in ANSWERED:
            return None
        added_at = reviewers[user["id"]]["created_at"]
        # Only a note says when a reviewer was asked again.
        newest_first = {"order_by": "created_at", "sort": "desc"}
        async for note in self.each(f"{path}/notes", newest_first, missing_ok=True):
            if datetime.fromisoformat(note["created_at"]) < datetime.fromisoformat(added_at) + SAME_REQUEST:
                break
            if note["system"] and user["username"] in _asked_in(note["body"]):
                return str(note["created_at"])
        return str(added_at)

    async def is_by_a_developer(self, request: Json) -> bool:
        path = f"/projects/{request['project_id']}/members/all/{request['author']['id']}"
        if path not in self._memberships:
            response = await self._http.get(self._api + path)
            if response.status_code == httpx2.codes.FORBIDDEN:
                self._note(
                    f"The token cannot see the members of {_project_of(request)}, so its merge requests wait "
                    "for approval. Give the token's user access, or name the watch's trusted authors."
                )
            self._memberships[path] = (
                response.status_code not in GONE_OR_HIDDEN and json_of(response)["access_level"] >= DEVELOPER
            )
        return self._memberships[path]

    async def ended(self, keys: Iterable[str]) -> AsyncIterator[str]:
        """Yields the keys of those merge requests that are closed or merged."""
        numbers = defaultdict(list)
        for project, _, number in (key.partition("!") for key in sorted(keys)):
            numbers[project].append(number)
        for project, some in numbers.items():
            for start in range(0, len(some), PAGE_SIZE):
                params = {"iids[]": some[start : start + PAGE_SIZE], "state": "all"}
                async for each in self.each(f"/projects/{project}/merge_requests", params, missing_ok=True):
                    if each["state"] in ("closed", "merged"):
                        yield _key(each)


class ReviewWatcher(Watcher[ReviewSettings]):
    kind = "gitlab-review"
    named_by = ("projects", "groups")
    settings_type = ReviewSettings
    default_service = Service(url="https://gitlab.com", secret_variable="GITLAB_TOKEN")
    facts = ("project", "number", "branch", "base_branch", "labels", "body")

    async def poll(self, settings: ReviewSettings, context: PollContext) -> AsyncIterator[Report]:
        gitlab, prefix = (
            GitLab(context.http, context.note),
            f"gitlab:{context.http.base_url.netloc.decode()}:",
        )
        unlisted = context.unfinished_under(prefix)
        user, left_out = await gitlab.user(), 0

        # The scope `reviews_for_me` means the same, but older installations refuse it.
        asked = {"scope": "all", "reviewer_id": user["id"], "state": "opened", "sort": "asc"}
        async for request in gitlab.each("/merge_requests", asked):
            unlisted.discard(_key(request))
            try:
                if not (settings.wants(request) and (asked_at := await gitlab.waiting_since(request, user))):
                    continue
                may_be_trusted = bool(request["author"]) and not _is_a_forks(request)
                trusted = may_be_trusted and await gitlab.is_by_a_developer(request)
            except Failed as failure:
                if failure.retry_after or (left_out := left_out + 1) > MOST_LEFT_OUT:
                    raise
                context.note(f"{request['references']['full']} is left out. {failure}")
            else:
                yield _work_item(prefix + _key(request), request, asked_at, trusted, settings.checkout)

        async for key in gitlab.ended(unlisted):
            yield Closed(prefix + key)


def _work_item(external_id: str, request: Json, asked_at: str, trusted: bool, checkout: bool) -> WorkItem:
    project, base = _project_of(request), request["target_branch"]
    author = request["author"]["username"] if request["author"] else None
    remote = re.sub(r"(/-)?/merge_requests/\d+$", ".git", request["web_url"])
    # The target project has this ref even when the branch is a fork's.
    head = f"refs/merge-requests/{request['iid']}/head"
    facts = {
        "project": project,
        "number": str(request["iid"]),
        "branch": request["source_branch"],
        "base_branch": base,
        "labels": ", ".join(request["labels"]),
        "body": request["description"] or "",
    }
    comparison = shlex.quote(f"origin/{base}...HEAD")
    how_to_see_it = (
        f"It is checked out in your working folder. To see the change:\n\n```sh\ngit diff {comparison}\n```"
        if checkout
        else f"It is not checked out. Its commits are at `{head}` of {remote}"
    )
    return WorkItem(
        external_id=external_id,
        title=f"Review {project}!{request['iid']}: {request['title']}",
        description=DESCRIPTION.format(
            **facts | {"body": facts["body"] or "(none)"},
            url=request["web_url"],
            author=author or "a deleted account",
            fork=" of a fork" if _is_a_forks(request) else "",
            how_to_see_it=how_to_see_it,
        ),
        url=request["web_url"],
        revision=asked_at,
        author=author,
        trusted=trusted,
        repository=Repository(name=project, url=remote, ref=head, base_branch=base) if checkout else None,
        facts=facts,
    )


def _asked_in(note: str) -> list[str]:
    requested = note.partition(" and removed ")[0]
    return re.findall(r"@([\w.-]+)", requested) if requested.startswith("requested review from ") else []


def _key(request: Json) -> str:
    return f"{request['project_id']}!{request['iid']}"


def _project_of(request: Json) -> str:
    return str(request["references"]["full"]).rpartition("!")[0]


def _is_a_forks(request: Json) -> bool:
    return bool(request["source_project_id"] != request["target_project_id"])


def _folded(names: list[str]) -> set[str]:
    return {name.casefold() for name in names}


@hookimpl
def wipline_watchers() -> list[Watcher[Any]]:
    return [ReviewWatcher()]
