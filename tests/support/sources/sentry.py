"""A stand-in for Sentry's web API.

The names of the issue list's parameters and fields are checked against the types that Sentry publishes.
Their values, paging and failures follow the documentation, and the parameter `group` Sentry's source.
"""

import itertools
import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache

import httpx2

from support.sources import WAIT_SECONDS, HttpSource

ORGANIZATION = "/api/0/organizations/org"
PROJECTS = {"app": "11", "site": "12"}


@cache
def _published_names(node_modules, type_name, depth):
    text = (node_modules / "@sentry/api/dist/types.gen.d.ts").read_text()
    body = re.search(rf"^export type {type_name} = .*?^\}}", text, re.S | re.M)[0]
    return set(re.findall(rf"^ {{{4 * depth}}}(\w+)\??:", body, re.M))


@dataclass(eq=False)
class Issue:
    id: str
    title: str
    project: str = "app"
    environment: str = "production"
    message: str = "division by zero"
    events: int = 1
    status: str = "unresolved"
    substatus: str | None = "new"
    inbox: dict | None = None
    is_recent: bool = True


class StandIn(HttpSource):
    kind = "sentry"
    page_size = 100

    def __init__(self, node_modules):
        super().__init__(node_modules)
        self.settings = {"organization": "org", "projects": [*PROJECTS]}
        self.closed_projects = set()
        self.issues = []
        self._parameters = _published_names(node_modules, "ListAnOrganizationSissuesData", 2) | {"group"}
        self._fields = _published_names(node_modules, "OrganizationGroupIndexGetResponse", 1)
        self._numbers = itertools.count(1)
        self._now = datetime(2026, 1, 1, tzinfo=UTC)
        self._begins_empty = False

    def open(self, **fields):
        number = next(self._numbers)
        self.issues.append(Issue(str(number), f"Error {number:04}", inbox=self._inbox(0), **fields))
        return self.issues[-1]

    def regress(self, issue):
        issue.status, issue.substatus, issue.inbox = "unresolved", "regressed", self._inbox(2)

    def let_a_week_pass(self, issue):
        issue.substatus, issue.inbox = "ongoing", None

    def add(self, count):
        return [self.open() for _ in range(count)]

    def close(self, item):
        item.status, item.substatus, item.inbox = "resolved", None, None

    def hide(self, item):
        item.is_recent = False

    def withhold(self, item):
        item.project = "site"
        self.closed_projects.add("site")

    def put_an_empty_page_first(self):
        self._begins_empty = True
        return True

    def is_for_a_page(self, request):
        return request.url.params.get("query") == "is:unresolved"

    def rate_limited(self):
        headers = {
            "X-Sentry-Rate-Limit-Remaining": "0",
            "X-Sentry-Rate-Limit-Reset": str(int(time.time()) + WAIT_SECONDS),
        }
        return httpx2.Response(429, headers=headers, json={"detail": "Too many requests."})

    def answer(self, request):
        params = request.url.params
        if request.headers.get("authorization") != f"Bearer {self.secret}":
            return httpx2.Response(401, json={"detail": "Invalid token"})
        if request.url.path == f"{ORGANIZATION}/projects/":
            listed = [
                {"id": id, "slug": slug, "hasAccess": slug not in self.closed_projects}
                for slug, id in PROJECTS.items()
            ]
            return self._page(listed, params, 1)
        if request.url.path != f"{ORGANIZATION}/issues/":
            return httpx2.Response(404, json={"detail": "The requested resource does not exist"})
        assert params.keys() <= self._parameters
        projects = params.get_list("project")
        if any(PROJECTS[slug] in projects for slug in self.closed_projects):
            return httpx2.Response(403, json={"detail": "You do not have permission to perform this action."})
        readable = [each for each in self.issues if each.project not in self.closed_projects]
        issues = [each for each in readable if "-1" in projects or PROJECTS[each.project] in projects]
        if ids := params.get_list("group"):
            return httpx2.Response(200, json=[self._json(each, params) for each in issues if each.id in ids])
        found = [self._json(each, params) for each in reversed(issues) if _is_found(each, params)]
        return self._page(found, params, min(int(params.get("limit", 100)), 100))

    def _page(self, entries, params, size):
        start = int(params.get("cursor", "0:0:0").split(":")[1])
        end = start if self._begins_empty and "cursor" not in params else start + size
        links = (("previous", False, f"0:{start}:1"), ("next", end < len(entries), f"0:{end}:0"))
        link = ", ".join(
            f'</elsewhere/?cursor={cursor}>; rel="{rel}"; results="{str(has).lower()}"; cursor="{cursor}"'
            for rel, has, cursor in links
        )
        return httpx2.Response(200, headers={"Link": link}, json=entries[start:end])

    def _json(self, issue, params):
        fields = {
            "id": issue.id,
            "shortId": f"{issue.project.upper()}-{issue.id}",
            "title": issue.title,
            "culprit": None,
            "permalink": f"https://sentry.example/organizations/org/issues/{issue.id}/",
            "level": "error",
            "status": issue.status,
            "substatus": issue.substatus,
            "project": {"id": PROJECTS[issue.project], "slug": issue.project},
            "metadata": {"value": issue.message, "filename": "app/totals.py"},
            "count": str(issue.events),
            "userCount": 1,
            "firstSeen": "2026-01-01T00:00:00Z",
        } | ({"inbox": issue.inbox} if "inbox" in params.get_list("expand") else {})
        assert fields.keys() <= self._fields
        return fields

    def _inbox(self, reason):
        self._now += timedelta(hours=1)
        return {"reason": reason, "date_added": self._now.strftime("%Y-%m-%dT%H:%M:%S.000000Z")}


def _is_found(issue, params):
    states = re.findall(r"is:(\w+)", params.get("query", "is:unresolved"))
    is_there = issue.environment in (params.get_list("environment") or [issue.environment])
    return issue.is_recent and is_there and set(states) <= {issue.status, issue.substatus}
