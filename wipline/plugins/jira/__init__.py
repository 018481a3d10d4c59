"""The `jira` watcher: the issues of a Jira Cloud site that a JQL query finds."""

from collections.abc import AsyncIterator, Callable
from typing import Annotated, Any

import httpx2
from pydantic import AfterValidator, BaseModel, Field

from wipline.plugins import Closed, PollContext, Report, Watcher, WorkItem, hookimpl, json_of
from wipline.plugins.jira.adf import Json, markdown_of

PAGE_SIZE = 100
FIELDS = [
    "summary",
    "description",
    "status",
    "project",
    "issuetype",
    "priority",
    "labels",
    "creator",
    "reporter",
]
DESCRIPTION = """\
Work on {url}

- Project: {project}
- Type: {type}
- Reported by: {reporter}

## The issue's description

{body}"""


def _bounded(jql: str) -> str:
    if jql.lower().split()[:2] in ([], ["order", "by"]):
        raise ValueError("Jira needs a condition, such as project = APP AND labels = agent")
    return jql


class JiraSettings(BaseModel, frozen=True):
    jql: Annotated[str, AfterValidator(_bounded)] = Field(
        default="assignee = currentUser() AND statusCategory != Done ORDER BY created ASC",
        max_length=10_000,
        description="The query, which is sent as it is. Issues that are done never become tasks.",
    )


class Jira:
    """The REST API of one Jira Cloud site."""

    def __init__(self, http: httpx2.AsyncClient) -> None:
        self._http = http
        self._api = f"{str(http.base_url).rstrip('/').removesuffix('/rest/api/3')}/rest/api/3"

    async def site(self) -> str:
        """Returns the site's own URL.

        For a scoped token, the connection's is a gateway that all sites share.
        """
        # With a wrong token the other requests succeed, as a visitor's who may see nothing.
        json_of(await self._http.get(f"{self._api}/myself"))
        return str(json_of(await self._http.get(f"{self._api}/serverInfo"))["baseUrl"]).rstrip("/")

    async def pages(self, path: str, body: Json) -> AsyncIterator[Json]:
        while True:
            page = json_of(await self._http.post(self._api + path, json=body))
            yield page
            if not page.get("nextPageToken"):
                return
            body = body | {"nextPageToken": page["nextPageToken"]}

    async def reopenings(self, ids: list[str]) -> dict[str, str]:
        """Returns, for each issue that has lost a resolution, the id of the last such change."""
        if not ids:
            return {}
        body = {"issueIdsOrKeys": ids, "fieldIds": ["resolution"]}
        oldest_first = [
            (str(log["issueId"]), str(change["id"]))
            async for page in self.pages("/changelog/bulkfetch", body)
            for log in page.get("issueChangeLogs", ())
            for change in log["changeHistories"]
            if any(item.get("from") and not item.get("to") for item in _of_the_resolution(change))
        ]
        return dict(oldest_first)

    async def done(self, ids: list[str], note: Callable[[str], None]) -> AsyncIterator[str]:
        """Yields the ids of those issues that are done."""
        # This leaves out an issue that is deleted or hidden, where JQL can refuse to name one.
        for start in range(0, len(ids), PAGE_SIZE):
            body = {"issueIdsOrKeys": ids[start : start + PAGE_SIZE], "fields": ["status"]}
            async for page in self.pages("/issue/bulkfetch", body):
                for error in page.get("issueErrors", ()):
                    reason = str(error.get("errorMessage")).rstrip(".")
                    note(f"Jira could not say if some issues are done: {reason}. The next poll asks again.")
                for issue in filter(_is_done, page.get("issues", ())):
                    yield issue["id"]


class JiraWatcher(Watcher[JiraSettings]):
    kind = "jira"
    settings_type = JiraSettings
    needs_connection = True
    facts = ("key", "project", "type", "status", "priority", "labels", "reporter", "body")

    async def poll(self, settings: JiraSettings, context: PollContext) -> AsyncIterator[Report]:
        jira = Jira(context.http)
        site = await jira.site()
        prefix = f"jira:{httpx2.URL(site).netloc.decode()}:"
        unlisted = context.unfinished_under(prefix)

        search = {"jql": settings.jql, "fields": FIELDS, "maxResults": PAGE_SIZE}
        async for page in jira.pages("/search/jql", search):
            issues = [issue for issue in page.get("issues", ()) if not _is_done(issue)]
            reopenings = await jira.reopenings([issue["id"] for issue in issues])
            for issue in issues:
                unlisted.discard(issue["id"])
                yield _work_item(prefix + issue["id"], issue, site, reopenings.get(issue["id"], ""))

        async for issue_id in jira.done(sorted(unlisted), context.note):
            yield Closed(prefix + issue_id)


def _work_item(external_id: str, issue: Json, site: str, reopening: str) -> WorkItem:
    fields, url = issue["fields"], f"{site}/browse/{issue['key']}"
    # A project can switch a field off, and an anonymous visitor's issue names nobody.
    creator, reporter = fields.get("creator") or {}, fields.get("reporter") or fields.get("creator") or {}
    facts = {
        "key": issue["key"],
        "project": fields["project"]["key"],
        "type": fields["issuetype"]["name"],
        "status": fields["status"]["name"],
        "priority": (fields.get("priority") or {}).get("name", ""),
        "labels": ", ".join(fields.get("labels") or ()),
        "reporter": reporter.get("displayName", "an anonymous visitor"),
        "body": markdown_of(fields.get("description")),
    }
    is_by_people = creator.get("accountType") == reporter.get("accountType") == "atlassian"
    return WorkItem(
        external_id=external_id,
        title=f"{issue['key']}: {fields['summary']}",
        description=DESCRIPTION.format(**facts | {"body": facts["body"] or "(none)"}, url=url),
        url=url,
        revision=reopening,
        # The reporter can be set to anyone, and so can a display name.
        author=creator.get("accountId"),
        # A service desk's customer may have an ordinary Atlassian account.
        trusted=is_by_people and fields["project"].get("projectTypeKey") in ("software", "business"),
        facts=facts,
    )


def _is_done(issue: Json) -> bool:
    return bool(issue["fields"]["status"]["statusCategory"]["key"] == "done")


def _of_the_resolution(change: Json) -> list[Json]:
    return [item for item in change["items"] if item.get("fieldId") == "resolution"]


@hookimpl
def wipline_watchers() -> list[Watcher[Any]]:
    return [JiraWatcher()]
