"""A stand-in for Jira Cloud's REST API, version 3. It follows the documentation, and no schema.

It does not read JQL: a search finds every issue that `matches`.
"""

import base64
import itertools
import json
from dataclasses import dataclass, field

import httpx2

from support.sources import WAIT_SECONDS, HttpSource

USERNAME = "watcher@example.com"
SITE = "https://site.example"
CHANGES_PER_PAGE = 2


def account(kind="atlassian"):
    return {"accountId": f"id-of-{kind}", "accountType": kind, "displayName": f"Some {kind} account"}


@dataclass(eq=False)
class Issue:
    id: str
    key: str
    title: str
    description: dict | None = None
    category: str = "new"
    project_type: str = "software"
    creator: dict | None = field(default_factory=account)
    reporter: dict | None = field(default_factory=account)
    matches: bool = True
    is_withheld: bool = False


class StandIn(HttpSource):
    kind = "jira"
    page_size = 100
    sign_in = (("signIn", "BASIC"), ("username", USERNAME))

    def __init__(self, node_modules=None):
        super().__init__(node_modules)
        self.settings = {}
        self.issues = []
        self.authorization = f"Basic {base64.b64encode(f'{USERNAME}:{self.secret}'.encode()).decode()}"
        self._changes = []
        self._numbers = itertools.count(1)
        self._begins_empty = False

    def open(self, **fields):
        number = next(self._numbers)
        self.issues.append(Issue(str(10000 + number), f"APP-{number}", f"Issue {number:04}", **fields))
        return self.issues[-1]

    def change(self, issue, field_id, before, after):
        item = {"field": field_id, "fieldId": field_id, "from": before, "to": after}
        self._changes.append((issue.id, {"id": str(next(self._numbers)), "items": [item]}))

    def reopen(self, issue):
        issue.category, issue.matches = "new", True
        self.change(issue, "resolution", "10000", None)

    def add(self, count):
        return [self.open() for _ in range(count)]

    def close(self, item):
        item.category, item.matches = "done", False
        self.change(item, "resolution", None, "10000")

    def hide(self, item):
        item.matches = False

    def withhold(self, item):
        item.matches, item.is_withheld = False, True

    def put_an_empty_page_first(self):
        self._begins_empty = True
        return True

    def is_for_a_page(self, request):
        return request.url.path == "/rest/api/3/search/jql"

    def rate_limited(self):
        return httpx2.Response(429, headers={"Retry-After": str(WAIT_SECONDS)})

    def answer(self, request):
        is_signed_in = request.headers.get("authorization") == self.authorization
        visible = self.issues if is_signed_in else []
        body = json.loads(request.content or "{}")
        named = body.get("issueIdsOrKeys", [])
        match request.method, request.url.path.partition("/rest/api/3/")[2]:
            case "GET", "myself" if not is_signed_in:
                return httpx2.Response(401, text="Client must be authenticated to access this resource.")
            case "GET", "myself":
                return httpx2.Response(200, json=account())
            case "GET", "serverInfo":
                return httpx2.Response(200, json={"baseUrl": SITE, "deploymentType": "Cloud"})
            case "POST", "search/jql":
                return httpx2.Response(200, json=self._search(visible, body))
            case "POST", "issue/bulkfetch" if 0 < len(named) <= 100:
                found = [each for each in visible if each.id in named]
                issues = [_json(each, body["fields"]) for each in found if not each.is_withheld]
                errors = [{"id": each.id, "errorMessage": "Try again."} for each in found if each.is_withheld]
                return httpx2.Response(200, json={"issues": issues, "issueErrors": errors})
            case "POST", "changelog/bulkfetch" if 0 < len(named) <= 1000:
                return httpx2.Response(200, json=self._changelogs(body))
        return httpx2.Response(400, json={"errorMessages": ["Invalid request."]})

    def _search(self, visible, body):
        if self._begins_empty and "nextPageToken" not in body:
            return {"issues": [], "isLast": False, "nextPageToken": "at-0"}
        found = [each for each in visible if each.matches]
        issues, more = _page(found, body, min(body.get("maxResults", 50), 100))
        return {"issues": [_json(each, body.get("fields", ())) for each in issues], "isLast": not more} | more

    def _changelogs(self, body):
        wanted = [
            {"issueId": issue_id, "changeHistories": [change]}
            for issue_id, change in self._changes
            if issue_id in body["issueIdsOrKeys"] and change["items"][0]["fieldId"] in body["fieldIds"]
        ]
        logs, more = _page(wanted, body, CHANGES_PER_PAGE)
        return {"issueChangeLogs": logs} | more


def _page(entries, body, size):
    start = int(body.get("nextPageToken", "at-0").removeprefix("at-"))
    end = start + size
    return entries[start:end], {"nextPageToken": f"at-{end}"} if end < len(entries) else {}


def _json(issue, names):
    fields = {
        "summary": issue.title,
        "description": issue.description,
        "status": {"name": "To Do", "statusCategory": {"key": issue.category}},
        "project": {"key": issue.key.partition("-")[0], "projectTypeKey": issue.project_type},
        "issuetype": {"name": "Bug"},
        "priority": None,
        "labels": ["agent"],
        "creator": issue.creator,
        "reporter": issue.reporter,
    }
    return {"id": issue.id, "key": issue.key, "fields": {name: fields[name] for name in names}}
