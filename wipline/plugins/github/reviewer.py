"""Tells the review requests that were meant for the token's user from those meant for others."""

from collections.abc import Iterable

from wipline.plugins.github.api import Forbidden, GitHub, Json
from wipline.plugins.github.gaps import HIDDEN_TEAM

# `Node` stands in for `Team`, whose own fields need the read:org scope even on a direct-only watch.
REQUEST = "... on ReviewRequestedEvent { createdAt requestedReviewer { __typename ... on Node { id } } }"
RECENT_REQUESTS = f"""
timelineItems(last: 20, itemTypes: [REVIEW_REQUESTED_EVENT]) {{
  pageInfo {{ hasPreviousPage }} nodes {{ {REQUEST} }}
}}"""
ALL_REQUESTS = f"""
query($id: ID!, $after: String) {{ node(id: $id) {{ ... on PullRequest {{
  timelineItems(first: 100, after: $after, itemTypes: [REVIEW_REQUESTED_EVENT]) {{
    pageInfo {{ hasNextPage endCursor }} nodes {{ {REQUEST} }}
  }}
}} }} }}"""
MEMBERS = """
... on Team { id members(query: $login, membership: ALL, first: 100, after: $after) {
  pageInfo { hasNextPage endCursor } nodes { isViewer }
} }"""
TEAMS = f"query($ids: [ID!]!, $login: String!, $after: String) {{ nodes(ids: $ids) {{ {MEMBERS} }} }}"
TEAM = f"query($id: ID!, $login: String!, $after: String) {{ node(id: $id) {{ {MEMBERS} }} }}"
# A query of its own, since a server that lacks the type refuses any query that names it.
ENTERPRISE_TEAMS = "query($ids: [ID!]!) { nodes(ids: $ids) { ... on EnterpriseTeam { id isViewerMember } } }"


class Reviewer:
    """The token's user, with the teams that they have been found to belong to during one poll."""

    def __init__(self, github: GitHub, viewer: Json, *, with_teams: bool) -> None:
        self._github = github
        self._login = viewer["login"]
        self._with_teams = with_teams
        self._includes_me: dict[str, bool] = {viewer["id"]: True}

    async def last_asked(self, pulls: list[Json]) -> list[str]:
        """Returns when each pull request, which selects `RECENT_REQUESTS`, last asked for this user's review.

        Answered requests count too. Otherwise, answering the newer of two would uncover the older one, and it
        would look like a new request.
        """
        await self._load_teams(event for pull in pulls for event in pull["timelineItems"]["nodes"])
        return [await self._last_asked(pull) for pull in pulls]

    async def _last_asked(self, pull: Json) -> str:
        recent = pull["timelineItems"]
        asked = self._newest_for_me(recent["nodes"])
        if not asked and recent["pageInfo"]["hasPreviousPage"]:
            async for page in self._github.pages(ALL_REQUESTS, "node", "timelineItems", id=pull["id"]):
                await self._load_teams(page["nodes"])
                asked = self._newest_for_me(page["nodes"]) or asked
        return asked

    def _newest_for_me(self, events: list[Json]) -> str:
        mine = (event for event in events if self._includes_me.get(_reviewer_of(event).get("id", "")))
        return max((event["createdAt"] for event in mine), default="")

    async def _load_teams(self, events: Iterable[Json]) -> None:
        if not self._with_teams:
            return
        reviewers = filter(None, map(_reviewer_of, events))
        unknown = {
            each["id"]: each["__typename"] for each in reviewers if each["id"] not in self._includes_me
        }
        self._includes_me |= dict.fromkeys(unknown, False)
        teams = [node_id for node_id, kind in unknown.items() if kind == "Team"]
        for team in await self._visible(TEAMS, teams, login=self._login):
            self._includes_me[team["id"]] = await self._is_member(team)
        enterprise_teams = [node_id for node_id, kind in unknown.items() if kind == "EnterpriseTeam"]
        for team in await self._visible(ENTERPRISE_TEAMS, enterprise_teams):
            self._includes_me[team["id"]] = team["isViewerMember"]

    async def _visible(self, document: str, teams: list[str], **variables: object) -> list[Json]:
        try:
            # A team that is missing only this time would make an older request look like a new one.
            return await self._github.nodes(document, teams, whole=True, **variables)
        except Forbidden:
            self._github.note(HIDDEN_TEAM)
            return []

    async def _is_member(self, team: Json) -> bool:
        members = team["members"]["nodes"]
        # `query` also matches parts of other people's names, so a short login can fill a page.
        if team["members"]["pageInfo"]["hasNextPage"]:
            pages = self._github.pages(TEAM, "node", "members", id=team["id"], login=self._login)
            members = [member async for page in pages for member in page["nodes"]]
        return any(member and member["isViewer"] for member in members)


def _reviewer_of(event: Json | None) -> Json:
    """Returns the user or team that a request names.

    It is empty if they are deleted, or hidden from the token.
    """
    return (event or {}).get("requestedReviewer") or {}
