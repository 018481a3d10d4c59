"""A client of GitHub's GraphQL API, with its paging and its errors."""

import re
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from typing import Any

import httpx2

from wipline.plugins import Failed, rate_limited
from wipline.plugins.github.gaps import CHECK_ACCESS, leave_out

Json = dict[str, Any]

SEARCH_CAP = 1000
IDS_PER_REQUEST = 100
LONGEST_BODY = 65_536
PAGE_INFO = "pageInfo { hasNextPage endCursor }"
HOSTED_SITE = re.compile(r"github\.com|[^.]+\.ghe\.com")
RATE_LIMITS = {"RATE_LIMIT", "RATE_LIMITED"}
CHECK_URL = "Check that the connection's URL is that of GitHub's API."


class Forbidden(Failed):
    """Raised when the token may not do what was asked."""


class Refused(Failed):
    """Raised when GitHub understood a change, and will not make it."""


def cut(text: str, length: int) -> str:
    """Shortens a text to a length, and marks the cut with an ellipsis."""
    return text if len(text) <= length else f"{text[: length - 1]}…"


def graphql_endpoint(url: httpx2.URL) -> httpx2.URL:
    """Returns the GraphQL address that belongs to a connection's URL."""
    if HOSTED_SITE.fullmatch(url.host):
        # Going there ourselves would not help: the token is sent only to the connection's own host.
        raise Failed(f"{url.host} is the website. Set the connection's URL to https://api.{url.host}.")
    if HOSTED_SITE.fullmatch(url.host.removeprefix("api.")):
        return url.copy_with(path="/graphql")
    root = re.sub(r"/api(/v3|/graphql)?$", "", url.path.rstrip("/"))
    return url.copy_with(path=f"{root}/api/graphql")


class GitHub:
    """The GraphQL API of one GitHub installation.

    Given somewhere to `note` it, it leaves out an item that GitHub cannot give, and goes on with the rest.
    """

    def __init__(self, http: httpx2.AsyncClient, note: Callable[[str], None] | None = None) -> None:
        self._http = http
        self._note = note
        self._endpoint = graphql_endpoint(http.base_url)
        # A node's id is unique only on its own installation.
        self.id_prefix = f"github:{self._endpoint.netloc.decode()}:"

    def node_ids(self, external_ids: Iterable[str]) -> list[str]:
        """Returns the node ids in those external ids that belong to this installation."""
        return [each.removeprefix(self.id_prefix) for each in external_ids if each.startswith(self.id_prefix)]

    def note(self, text: str) -> None:
        if self._note:
            self._note(text)

    async def query(
        self, document: str, variables: Json | None = None, *, missing_ok: bool = False, whole: bool = False
    ) -> Json:
        """Runs a query or a mutation, and returns its data. An error raises `Failed`, with advice.

        With `whole`, only what the token may not see can be left out, and not what may come next time.
        """
        response = await self._http.post(
            self._endpoint,
            json={"query": document, "variables": variables or {}},
            # Without this, an old object's id changes when GitHub retires the legacy format.
            headers={"X-Github-Next-Global-ID": "1"},
        )
        body = _body_of(response)
        data = body.get("data") if response.is_success else None
        errors = [e for e in body.get("errors") or () if not (missing_ok and e.get("type") == "NOT_FOUND")]
        if data and (self._note or not errors) and not _kinds_of(errors) & RATE_LIMITS:
            notes = [leave_out(data, error, only_refused=whole) for error in errors]
            errors = [error for error, note in zip(errors, notes, strict=True) if not note]
            if not errors:
                for note in filter(None, notes):
                    self.note(note)
                return dict(data)
        raise _failure(response, body, errors)

    async def nodes(
        self, document: str, ids: Sequence[str], *, whole: bool = False, **variables: object
    ) -> list[Json]:
        """Runs `nodes(ids: $ids)` in batches, leaving out what is deleted or hidden from the token."""
        found: list[Json] = []
        for start in range(0, len(ids), IDS_PER_REQUEST):
            batch = ids[start : start + IDS_PER_REQUEST]
            data = await self.query(document, variables | {"ids": batch}, missing_ok=True, whole=whole)
            found += filter(None, data["nodes"])
        return found

    async def pages(self, document: str, *path: str, **variables: object) -> AsyncIterator[Json]:
        """Yields each page of the connection at `path`, which takes `$after` and selects `pageInfo`."""
        while True:
            page = await self.query(document, variables)
            for key in path:
                page = page[key]
            yield page
            if not page["pageInfo"]["hasNextPage"]:
                return
            variables["after"] = page["pageInfo"]["endCursor"]

    async def all_nodes(self, node: Json, field: str, selection: str) -> list[Json]:
        """Returns every node of a connection whose first page `node` holds, as `first_page` selects it."""
        first = node[field]
        found = list(first["nodes"])
        if first["pageInfo"]["hasNextPage"]:
            document = f"""query($id: ID!, $after: String) {{ node(id: $id) {{ ... on {node["__typename"]} {{
              {field}(first: 50, after: $after) {{ {PAGE_INFO} nodes {{ {selection} }} }}
            }} }} }}"""
            pages = self.pages(document, "node", field, id=node["id"], after=first["pageInfo"]["endCursor"])
            found += [each async for page in pages for each in page["nodes"]]
        return list(filter(None, found))

    async def search(self, document: str, terms: str) -> AsyncIterator[list[Json]]:
        """Yields pages of `search(query: $terms)`, oldest first. Nodes must select `id` and `createdAt`."""
        seen: set[str] = set()
        since = ""
        while True:
            hits, newest = 0, ""
            async for page in self.pages(document, "search", terms=f"{terms} sort:created-asc{since}"):
                nodes = [node for node in page["nodes"] if node]
                hits += len(page["nodes"])
                newest = nodes[-1]["createdAt"] if nodes else newest
                yield [node for node in nodes if node["id"] not in seen]
                seen.update(node["id"] for node in nodes)
            if hits >= page["issueCount"]:
                return
            # One search ends at the cap, so the next starts in the second where it ended.
            rest = f" created:>={newest}"
            if hits < SEARCH_CAP or not newest or rest == since:
                raise Failed(
                    f"GitHub's search listed only {hits} of {page['issueCount']} results. "
                    "The next poll asks again; if this goes on, narrow the watch to fewer owners."
                )
            since = rest


def first_page(field: str, size: int, selection: str) -> str:
    """Returns the selection of a connection's first page, from which `GitHub.all_nodes` can go on."""
    return f"__typename id {field}(first: {size}) {{ {PAGE_INFO} nodes {{ {selection} }} }}"


def _body_of(response: httpx2.Response) -> Json:
    try:
        body = response.json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


def _kinds_of(errors: list[Json]) -> set[str | None]:
    return {error.get("type") for error in errors}


def _failure(response: httpx2.Response, body: Json, errors: list[Json]) -> Failed:
    status, kinds = response.status_code, _kinds_of(errors)
    reason = (errors[0] if errors else body).get("message", response.reason_phrase).rstrip(".")
    is_spent = response.headers.get("x-ratelimit-remaining") == "0" or kinds & RATE_LIMITS
    is_told_to_wait = "retry-after" in response.headers or "rate limit" in reason.lower()
    if status in (200, 403) and (is_spent or is_told_to_wait):
        return rate_limited(response)
    if status == 401:
        return Failed(
            f"GitHub did not accept the token: {reason}. "
            "Put a valid token in the connection's secret variable (GITHUB_TOKEN by default)."
        )
    if status == 403 or kinds & {"FORBIDDEN", "INSUFFICIENT_SCOPES"}:
        return Forbidden(f"GitHub refused access: {reason}. {CHECK_ACCESS}")
    if "NOT_FOUND" in kinds:
        return Failed(
            f"GitHub found nothing: {reason}. If it exists, the token cannot see it. {CHECK_ACCESS}"
        )
    if kinds & {"UNPROCESSABLE", "VALIDATION"}:
        return Refused(f"GitHub refused the change: {reason}. Put that right, and start the task again.")
    if errors:
        return Failed(f"GitHub could not answer in full: {reason}. If this goes on, check GitHub's status.")
    return Failed(f"The answer from {response.url.host} (HTTP {status}) is not GraphQL. {CHECK_URL}")
