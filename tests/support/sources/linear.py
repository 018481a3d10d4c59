"""A stand-in for Linear's GraphQL API.

Queries, variables and answers are checked against a schema that is rebuilt from the types in Linear's
SDK. How filters, paging and failures behave follows the documentation.
"""

import itertools
import json
import re
import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache

import graphql
import httpx2

from support.sources import WAIT_SECONDS, HttpSource

MEMBER = {"id": "id-of-a-member", "name": "A member", "app": False, "guest": False}
STATE_TYPES = {
    "Triage": "triage",
    "Backlog": "backlog",
    "Todo": "unstarted",
    "In Progress": "started",
    "Done": "completed",
    "Canceled": "canceled",
    "Duplicate": "duplicate",
}


@cache
def published_schema(node_modules):
    """The SDK has no schema, but its types are generated from one, field for field."""
    (path,) = (node_modules / "@linear/sdk/dist").glob("index-*.d.mts")
    text = re.sub(r"/\*\*.*?\*/|\$\d+", "", path.read_text(), flags=re.S)
    bodies = dict(re.findall(r"^type (\w+) = (?:\w+ & )*\{\n(.*?)^\};", text, re.S | re.M))
    enums = dict(re.findall(r"^declare enum (\w+) \{(.*?)^\}", text, re.S | re.M))

    def members(name, is_input):
        found = re.findall(r"^  (?!__)(\w+)(\??): (.+);$", bodies.get(name, ""), re.M)
        return {each: typed(spelt, is_input, bool(optional)) for each, optional, spelt in found}

    def typed(spelt, is_input, is_optional=False):
        if inner := re.fullmatch(r"(?:Input)?Maybe<(.+)>", spelt):
            return typed(inner[1], is_input, True)
        if inner := re.fullmatch(r"Array<(.+)>", spelt):
            bare = graphql.GraphQLList(typed(inner[1], is_input))
        else:
            bare = named(spelt.removeprefix('Scalars["').removesuffix('"]'), is_input)
        return bare if is_optional else graphql.GraphQLNonNull(bare)

    def output_fields(name):
        return {
            each: graphql.GraphQLField(kind, members(f"{name}{each[0].upper()}{each[1:]}Args", True))
            for each, kind in members(name, False).items()
        }

    known = dict(graphql.specified_scalar_types)

    def named(name, is_input):
        if name in known:
            return known[name]
        if name in enums:
            known[name] = graphql.GraphQLEnumType(name, {v: v for v in re.findall(r'"(\w+)"', enums[name])})
        elif name not in bodies:
            known[name] = graphql.GraphQLScalarType(name)
        elif is_input:
            known[name] = graphql.GraphQLInputObjectType(name, lambda: members(name, True))
        else:
            known[name] = graphql.GraphQLObjectType(name, lambda: output_fields(name))
        return known[name]

    return graphql.GraphQLSchema(named("Query", False), assume_valid=True)


@dataclass(eq=False)
class Issue:
    number: int
    title: str
    team: str = "ENG"
    project: str | None = None
    labels: tuple = ()
    is_mine: bool = True
    archived_at: str | None = None
    origin: dict = field(default_factory=dict)
    """Fields that say who made it, if not a member alone."""
    spans: list = field(default_factory=list)
    id: str = field(default_factory=lambda: str(uuid.uuid4()))


class StandIn(HttpSource):
    kind = "linear"
    page_size = 25
    sign_in = (("signIn", "HEADER"), ("header", "Authorization"))

    def __init__(self, node_modules):
        super().__init__(node_modules)
        self.settings = {}
        self.issues = []
        self._schema = published_schema(node_modules)
        self._numbers = itertools.count(1)
        self._now = datetime(2026, 1, 1, tzinfo=UTC)

    def open(self, state="Todo", **fields):
        number = next(self._numbers)
        self.issues.append(Issue(number, f"Issue {number:04}", **fields))
        self.move(self.issues[-1], state)
        return self.issues[-1]

    def move(self, issue, *states):
        for state in states:
            self._now += timedelta(hours=1)
            if issue.spans:
                issue.spans[-1]["endedAt"] = self._now.strftime("%Y-%m-%dT%H:%M:%S.000Z")
            issue.spans.append({"state": {"name": state, "type": STATE_TYPES[state]}})

    def add(self, count):
        return [self.open() for _ in range(count)]

    def close(self, item):
        self.move(item, "Done")

    def hide(self, item):
        item.is_mine = False

    def withhold(self, item):
        item.origin = {"externalUserCreator": graphql.GraphQLError("Forbidden")}

    def is_for_a_page(self, request):
        return "filter" in json.loads(request.content)["variables"]

    def rate_limited(self):
        headers = {
            "X-RateLimit-Requests-Remaining": "0",
            "X-RateLimit-Requests-Reset": str(int(time.time() + WAIT_SECONDS) * 1000),
            "X-RateLimit-Complexity-Remaining": "1000",
            "X-RateLimit-Complexity-Reset": str(int(time.time() + 3600) * 1000),
        }
        return httpx2.Response(400, headers=headers, json=_refusal("Rate limit exceeded", "RATELIMITED"))

    def answer(self, request):
        if request.url.path != "/graphql":
            return httpx2.Response(404, text="Not Found")
        if request.headers.get("authorization") != self.secret:
            return httpx2.Response(401, json=_refusal("Authentication required", "AUTHENTICATION_ERROR"))
        body, root = json.loads(request.content), {"issues": self._issues, "issue": self._issue}
        result = graphql.graphql_sync(self._schema, body["query"], root, variable_values=body["variables"])
        return httpx2.Response(200 if result.data else 400, json=result.formatted)

    def _issues(self, info, filter, includeArchived=False, **paging):
        listed = [_json(each) for each in self.issues if includeArchived or not each.archived_at]
        return _connection([each for each in listed if _matches(each, filter)])(info, **paging)

    def _issue(self, info, id):
        return next(_json(each) for each in self.issues if each.id == id)


def _json(issue):
    identifier = f"{issue.team}-{issue.number}"
    return {
        "id": issue.id,
        "identifier": identifier,
        "title": issue.title,
        "url": f"https://linear.example/issue/{identifier}",
        "branchName": identifier.lower(),
        "priorityLabel": "High",
        "archivedAt": issue.archived_at,
        "state": issue.spans[-1]["state"],
        "team": {"key": issue.team},
        "project": issue.project and {"name": issue.project},
        "assignee": {"isMe": issue.is_mine},
        "labels": _connection([{"name": name} for name in issue.labels]),
        "stateHistory": _connection(issue.spans),
        "creator": MEMBER,
    } | issue.origin


def _connection(nodes):
    def page(info=None, first=50, after=None):
        end = int(after or 0) + first
        more = {"hasNextPage": end < len(nodes), "endCursor": str(end)}
        return {"nodes": nodes[end - first : end], "pageInfo": more}

    return page


def _matches(value, conditions):
    def holds(name, wanted):
        match name:
            case "and" | "or":
                return (all if name == "and" else any)(_matches(value, each) for each in wanted)
            case "some":
                return any(_matches(each, wanted) for each in value()["nodes"])
            case "eq":
                return value == wanted
            case "eqIgnoreCase":
                return value.lower() == wanted.lower()
            case "in":
                return value in wanted
        return _matches(value[name], wanted)

    return value is not None and all(holds(name, wanted) for name, wanted in conditions.items())


def _refusal(message, code):
    return {"errors": [{"message": message, "extensions": {"code": code}}]}
