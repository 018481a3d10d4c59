"""A stand-in for GitLab's REST API. It follows the documentation and GitLab's source, and no schema."""

import itertools
import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import httpx2

from support.sources import WAIT_SECONDS, HttpSource

REVIEWER = {"id": 1, "username": "reviewer"}
AUTHOR = {"id": 2, "username": "author"}
NOT_FOUND = {"message": "404 Not found"}


@dataclass(eq=False)
class Project:
    id: int
    path: str
    access_levels: dict = field(default_factory=lambda: {AUTHOR["id"]: 30})
    refusal: int | None = None
    """The status that it answers with, once it is deleted or hidden."""
    hides_members: bool = False


@dataclass(eq=False)
class MergeRequest:
    project: Project
    iid: int
    title: str
    added_at: str | None
    """When the reviewer was."""
    description: str | None = "What it changes."
    author: dict | None = field(default_factory=AUTHOR.copy)
    state: str = "opened"
    review_state: str = "unreviewed"
    fork: bool = False
    draft: bool = False
    labels: tuple = ()
    refusal: int | None = None
    """The status of the requests about it alone. It is still listed."""
    notes: list = field(default_factory=list)


class StandIn(HttpSource):
    kind = "gitlab-review"
    page_size = 100

    def __init__(self, node_modules=None):
        super().__init__(node_modules)
        self.settings = {}
        self.project = Project(7, "group/app")
        self.merge_requests = []
        self._numbers = itertools.count(1)
        self._now = datetime(2026, 1, 1, tzinfo=UTC)

    def open(self, project=None, **fields):
        iid = next(self._numbers)
        made = MergeRequest(project or self.project, iid, f"Change {iid:04}", self._later(3600), **fields)
        self.merge_requests.append(made)
        return made

    def note(self, request, body, *, system=True, after_seconds=3600):
        request.notes.insert(0, {"body": body, "system": system, "created_at": self._later(after_seconds)})

    def add(self, count):
        return [self.open() for _ in range(count)]

    def close(self, item):
        item.state = "merged"

    def hide(self, item):
        item.added_at = None

    def withhold(self, item):
        item.refusal = 500

    def is_for_a_page(self, request):
        return request.url.path == "/api/v4/merge_requests"

    def rate_limited(self):
        headers = {
            "RateLimit-Remaining": "0",
            "RateLimit-Reset": str(int(time.time()) + WAIT_SECONDS),
            "Retry-After": str(WAIT_SECONDS),
        }
        return httpx2.Response(429, headers=headers, text="Retry later\n")

    def answer(self, request):
        path, params = request.url.path, request.url.params
        if request.headers.get("authorization") != f"Bearer {self.secret}":
            return httpx2.Response(401, json={"message": "401 Unauthorized"})
        if path == "/api/v4/user":
            return httpx2.Response(200, json=REVIEWER)
        if self.is_for_a_page(request):
            is_asked = params.get("scope") == "all" and params.get("reviewer_id") == str(REVIEWER["id"])
            listed = [each for each in self.merge_requests if each.added_at and not each.project.refusal]
            return self._list(listed if is_asked else [], params)
        if found := re.fullmatch(r"/api/v4/projects/(\d+)/(.+)", path):
            return self._about_a_project(int(found[1]), found[2].split("/"), params)
        return httpx2.Response(404, json=NOT_FOUND)

    def _about_a_project(self, project_id, path, params):
        requests = {str(each.iid): each for each in self.merge_requests if each.project.id == project_id}
        project = next((each.project for each in requests.values()), Project(project_id, "", refusal=404))
        match path:
            case _ if project.refusal:
                return httpx2.Response(project.refusal, json={"message": str(project.refusal)})
            case ["merge_requests", iid, _] if status := requests[iid].refusal:
                return httpx2.Response(status, json={"message": str(status)})
            case ["members", *_] if project.hides_members:
                return httpx2.Response(403, json={"message": "403 Forbidden"})
            case ["members", "all", user] if int(user) in project.access_levels:
                return httpx2.Response(200, json={"access_level": project.access_levels[int(user)]})
            case ["merge_requests"]:
                return self._list([requests[n] for n in params.get_list("iids[]") if n in requests], params)
            case ["merge_requests", iid, "reviewers"]:
                request = requests[iid]
                mine = {"user": REVIEWER, "state": request.review_state, "created_at": request.added_at}
                return _page([mine | {"user": {"id": 3}, "state": "approved"}, mine], params)
            case ["merge_requests", iid, "notes"]:
                return _page(requests[iid].notes[:: 1 if params.get("sort") != "asc" else -1], params)
        return httpx2.Response(404, json=NOT_FOUND)

    def _list(self, requests, params):
        wanted = [each for each in requests if params.get("state", "all") in ("all", each.state)]
        return _page(list(map(_json, wanted[:: 1 if params.get("sort") == "asc" else -1])), params)

    def _later(self, seconds):
        self._now += timedelta(seconds=seconds)
        return self._now.strftime("%Y-%m-%dT%H:%M:%S.000Z")


def _json(request):
    project = request.project
    return {
        "iid": request.iid,
        "project_id": project.id,
        "source_project_id": project.id + 1000 * request.fork,
        "target_project_id": project.id,
        "title": request.title,
        "description": request.description,
        "state": request.state,
        "draft": request.draft,
        "labels": request.labels,
        "author": request.author,
        "source_branch": f"change-{request.iid}",
        "target_branch": "main",
        "references": {"full": f"{project.path}!{request.iid}"},
        "web_url": f"https://gitlab.example/{project.path}/-/merge_requests/{request.iid}",
    }


def _page(entries, params):
    size, page = min(int(params.get("per_page", 20)), 100), int(params.get("page", 1))
    headers = {"X-Next-Page": str(page + 1) if page * size < len(entries) else ""}
    return httpx2.Response(200, headers=headers, json=entries[(page - 1) * size : page * size])
