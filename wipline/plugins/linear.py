"""The `linear` watcher: a Linear workspace's open issues, by default those of the key's user."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Annotated, Any

import httpx2
from pydantic import AfterValidator, BaseModel, Field

from wipline.plugins import (
    Closed,
    Failed,
    PollContext,
    Report,
    Service,
    Watcher,
    WorkItem,
    hookimpl,
    json_of,
    rate_limited,
)

Json = dict[str, Any]

# An issue's id is a UUID, which no other workspace has.
PREFIX = "linear:"
# Linear charges a query for all that its pages could hold, so they are small.
PAGE_SIZE = 25
STATES_PER_QUERY = 100
CLOSED = {"completed", "canceled", "duplicate"}
MORE = "pageInfo { hasNextPage endCursor }"
SPANS = f"{MORE} nodes {{ endedAt state {{ type }} }}"
ISSUES = f"""
query($filter: IssueFilter!, $after: String) {{
  issues(filter: $filter, first: {PAGE_SIZE}, after: $after) {{ {MORE} nodes {{
    id identifier title description url branchName priorityLabel archivedAt integrationSourceType
    state {{ name type }} team {{ key }} project {{ name }} labels(first: 50) {{ nodes {{ name }} }}
    creator {{ id name app guest }} botActor {{ type }} externalUserCreator {{ id }}
    asksRequester {{ id }} asksExternalUserRequester {{ id }}
    stateHistory(first: 10) {{ {SPANS} }}
  }} }}
}}"""
LATER_SPANS = f"""
query($id: String!, $after: String) {{
  issue(id: $id) {{ stateHistory(first: 50, after: $after) {{ {SPANS} }} }}
}}"""
STATES = """
query($ids: [ID!]!, $count: Int!) {
  issues(filter: { id: { in: $ids } }, first: $count, includeArchived: true) {
    nodes { id archivedAt state { type } }
  }
}"""
RELAYED = ("integrationSourceType", "externalUserCreator", "asksRequester", "asksExternalUserRequester")
DESCRIPTION = """\
Work on {url}

- Team: {team}
- Priority: {priority}
- Created by: {creator}

## The issue's description

{body}"""


def _team_key(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]{1,10}", text):
        raise ValueError("give the team's key, which begins its issues' identifiers, such as ENG")
    return text


Name = Annotated[str, Field(min_length=1, max_length=255)]


class LinearSettings(BaseModel, frozen=True):
    assigned_to_me: bool = Field(default=True, description="Take only issues assigned to the key's user.")
    teams: list[Annotated[str, AfterValidator(_team_key)]] = Field(
        default=[], description="Teams to watch, by their keys. With none: all."
    )
    projects: list[Name] = Field(default=[], description="Take only issues of these projects, by name.")
    states: list[Name] = Field(
        default=[], description="Statuses to take, by name. With none: the unstarted and started ones."
    )
    labels: list[Name] = Field(default=[], description="Take only issues with one of these labels.")
    exclude_labels: list[Name] = Field(default=[], description="Leave out issues with one of these labels.")

    def issue_filter(self) -> Json:
        conditions: list[Json] = [
            {"or": alternatives}
            for alternatives in (
                [{"team": {"key": {"eqIgnoreCase": key}}} for key in self.teams],
                [{"project": _named(name)} for name in self.projects],
                [{"state": _named(name)} for name in self.states],
                [{"labels": {"some": _named(name)}} for name in self.labels],
            )
            if alternatives
        ]
        if not self.states:
            conditions.append({"state": {"type": {"in": ["unstarted", "started"]}}})
        if self.assigned_to_me:
            conditions.append({"assignee": {"isMe": {"eq": True}}})
        return {"and": conditions}

    def excludes(self, issue: Json) -> bool:
        labels = {label["name"].casefold() for label in issue["labels"]["nodes"]}
        return any(name.casefold() in labels for name in self.exclude_labels)


class Linear:
    """Linear's GraphQL API."""

    def __init__(self, http: httpx2.AsyncClient, note: Callable[[str], None]) -> None:
        self._http = http
        self._note = note
        self._endpoint = f"{str(http.base_url).rstrip('/').removesuffix('/graphql')}/graphql"

    async def query(self, document: str, **variables: object) -> Any:
        response = await self._http.post(self._endpoint, json={"query": document, "variables": variables})
        errors: list[Json] = []
        with suppress(ValueError, AttributeError):
            errors = response.json().get("errors") or []
        if any(error.get("extensions", {}).get("code") == "RATELIMITED" for error in errors):
            raise rate_limited(response)
        answer = json_of(response)
        data, spoilt = answer.get("data"), set()
        for error in errors:
            match error.get("path"):
                case ["issues", "nodes", int(index), *_] if data and data["issues"]:
                    spoilt.add(index)
                    self._note(
                        f"Linear could not give some issues in full: {error['message']}. They are left out."
                    )
                case _:
                    raise Failed(
                        f"Linear refused the query: {error['message']}. Check the key and the settings."
                    )
        # A field that failed is null, and some nulls would pass for a reason to trust.
        for index in sorted(spoilt, reverse=True):
            del data["issues"]["nodes"][index]
        return data

    async def issues(self, issue_filter: Json) -> AsyncIterator[Json]:
        page: Json = {"hasNextPage": True, "endCursor": None}
        while page["hasNextPage"]:
            found = (await self.query(ISSUES, filter=issue_filter, after=page["endCursor"]))["issues"]
            for issue in found["nodes"]:
                yield issue
            page = found["pageInfo"]

    async def reopened_at(self, issue: Json) -> str:
        """Returns when an issue last left a closed state, or an empty text if it never has."""
        history = issue["stateHistory"]
        spans = list(history["nodes"])
        while history["pageInfo"]["hasNextPage"]:
            later = await self.query(LATER_SPANS, id=issue["id"], after=history["pageInfo"]["endCursor"])
            history = later["issue"]["stateHistory"]
            spans += history["nodes"]
        closed = [span for span in spans if span["state"] and span["state"]["type"] in CLOSED]
        return max((span["endedAt"] or "" for span in closed), default="")

    async def closed(self, ids: list[str]) -> AsyncIterator[str]:
        for start in range(0, len(ids), STATES_PER_QUERY):
            some = ids[start : start + STATES_PER_QUERY]
            for issue in (await self.query(STATES, ids=some, count=len(some)))["issues"]["nodes"]:
                if _is_closed(issue):
                    yield issue["id"]


class LinearWatcher(Watcher[LinearSettings]):
    kind = "linear"
    named_by = ("teams", "projects")
    settings_type = LinearSettings
    default_service = Service(
        url="https://api.linear.app",
        secret_variable="LINEAR_API_KEY",
        sign_in="HEADER",
        header="Authorization",
    )
    facts = ("identifier", "team", "project", "state", "priority", "labels", "branch", "creator", "body")

    async def poll(self, settings: LinearSettings, context: PollContext) -> AsyncIterator[Report]:
        linear = Linear(context.http, context.note)
        unlisted = context.unfinished_under(PREFIX)

        async for issue in linear.issues(settings.issue_filter()):
            if not (_is_closed(issue) or settings.excludes(issue)):
                unlisted.discard(issue["id"])
                yield _work_item(issue, await linear.reopened_at(issue))

        async for issue_id in linear.closed(sorted(unlisted)):
            yield Closed(PREFIX + issue_id)


def _work_item(issue: Json, reopened_at: str) -> WorkItem:
    writer = _writer(issue)
    facts = {
        "identifier": issue["identifier"],
        "team": issue["team"]["key"],
        "project": issue["project"]["name"] if issue["project"] else "",
        "state": issue["state"]["name"],
        "priority": issue["priorityLabel"],
        "labels": ", ".join(label["name"] for label in issue["labels"]["nodes"]),
        "branch": issue["branchName"],
        "creator": writer["name"] if writer else "an integration, or a deleted account",
        "body": issue["description"] or "",
    }
    return WorkItem(
        external_id=PREFIX + issue["id"],
        title=f"{issue['identifier']}: {issue['title']}",
        description=DESCRIPTION.format(**facts | {"body": facts["body"] or "(none)"}, url=issue["url"]),
        url=issue["url"],
        revision=reopened_at,
        author=writer["id"] if writer else None,
        trusted=writer is not None and not (writer["app"] or writer["guest"]),
        facts=facts,
    )


def _writer(issue: Json) -> Json | None:
    """Returns the user who wrote an issue, or None if that is not certain.

    An integration can file a stranger's words under a member's name.
    """
    creator: Json | None = issue["creator"]
    if creator is None or any(issue[sign] for sign in RELAYED) or (issue["botActor"] and not creator["app"]):
        return None
    return creator


def _is_closed(issue: Json) -> bool:
    # An issue in the trash is archived too.
    return issue["state"]["type"] in CLOSED or issue["archivedAt"] is not None


def _named(name: str) -> Json:
    return {"name": {"eqIgnoreCase": name}}


@hookimpl
def wipline_watchers() -> list[Watcher[Any]]:
    return [LinearWatcher()]
