"""GraphQL over HTTP and server-sent events.

It uses the standard library's client, because importing another takes longer than most commands do.
"""

import json
import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import Any
from urllib import request
from urllib.error import URLError

from wipline.cli.client.discovery import Server, find_server
from wipline.cli.client.failures import Failure, Unreachable

Json = dict[str, Any]

PAGE = 1_000
QUERY_SECONDS = 60
"""How long a query or a stream may be silent. The server pings a stream four times as often."""
MUTATION_SECONDS = 3_600
"""How long a mutation may take. It is long because a poll answers only when it has read its whole source."""


class Api:
    """A client of the server's GraphQL API. Each method raises `Failure` for an error or a refusal."""

    def __init__(self, url: str | None, data_dir: Path) -> None:
        self._url, self._data_dir = url, data_dir

    def server(self) -> Server:
        """Finds the server.

        It is done for each request, because after a restart the old port may be another program's.
        """
        return find_server(self._url, self._data_dir)

    def query(self, document: str, /, **variables: object) -> Any:
        """Runs a query, and returns its one root field."""
        with self._post(document, variables, "application/json", QUERY_SECONDS) as response:
            return _root_of(response.read())

    def get(self, noun: str, document: str, /, **variables: object) -> Json:
        """Runs a query for one thing that was found earlier, and fails if it has been deleted since."""
        found: Json | None = self.query(document, **variables)
        if not found:
            raise Failure(f"The {noun} was deleted.")
        return found

    def mutate(self, signature: str, selection: str = "", /, **arguments: object) -> Json:
        """Runs a mutation, named as the schema has it (`taskApprove(id: ID!)`), and returns its payload."""
        name, _, parameters = signature.partition("(")
        declared = re.sub(r"(\w+):", r"$\1:", parameters)
        passed = ", ".join(f"{each}: ${each}" for each in re.findall(r"(\w+):", parameters))
        document = f"mutation({declared} {{ {name}({passed}) {{ {selection} errors {{ message field }} }} }}"
        with self._post(document, arguments, "application/json", MUTATION_SECONDS) as response:
            payload: Json = _root_of(response.read())
        if refusals := payload.pop("errors"):
            raise Failure(" ".join(map(_refusal, refusals)))
        return payload

    def change(self, signature: str, selection: str, /, **arguments: object) -> Any:
        """Runs a mutation, and returns the one field of its payload that is selected."""
        (changed,) = self.mutate(signature, selection, **arguments).values()
        return changed

    def create(self, noun: str, selection: str = "id", /, **input: object) -> Any:
        """Creates a thing, such as a `task`, and returns it. What is None is left out of the input."""
        signature = f"{noun}Create(input: {noun[0].upper()}{noun[1:]}CreateInput!)"
        return self.change(signature, f"{noun} {{ {selection} }}", input=given(**input))

    def update(self, noun: str, id: str, selection: str = "id", /, **input: object) -> Any:
        """Updates a thing, and returns it. None clears a field."""
        signature = f"{noun}Update(id: ID!, input: {noun[0].upper()}{noun[1:]}UpdateInput!)"
        return self.change(signature, f"{noun} {{ {selection} }}", id=id, input=input)

    def nodes(self, document: str, /, **variables: object) -> Iterator[Json]:
        """Yields every node of the connection that the document calls `page`, which takes `$after`."""
        after = None
        while parent := self.query(document, after=after, **variables):
            yield from parent["page"]["nodes"]
            if not parent["page"]["pageInfo"]["hasNextPage"]:
                return
            after = parent["page"]["pageInfo"]["endCursor"]

    def subscribe(self, document: str, /, **variables: object) -> Generator[Json]:
        """Yields the root field of each event of a subscription, until the stream ends."""
        with self._post(document, variables, "text/event-stream", QUERY_SECONDS) as response:
            for line in response:
                # A line with no end was cut off by a lost connection.
                if line.startswith(b"data: {") and line.endswith(b"\n"):
                    yield _root_of(line.removeprefix(b"data: "))

    @contextmanager
    def _post(self, document: str, variables: Json, accept: str, seconds: int) -> Iterator[HTTPResponse]:
        server = self.server()
        body = json.dumps({"query": document, "variables": variables}).encode()
        headers = {
            "Authorization": f"Bearer {server.token}",
            "Content-Type": "application/json",
            "Accept": accept,
        }
        try:
            posting = request.Request(f"{server.url}/graphql", body, headers)
            with _opener_for(server).open(posting, timeout=seconds) as response:
                _check_status(response, server)
                yield response
        except (URLError, UnicodeError) as error:
            reason = getattr(error, "reason", error)
            raise Unreachable(
                f"Wipline does not answer at {server.url} ({reason}). Start it, or give --url."
            ) from None
        except (OSError, HTTPException) as error:
            doubt = " The change may have been made." if document.startswith("mutation") else ""
            raise Unreachable(f"The connection to {server.url} was lost ({error}).{doubt}") from None


def given(**fields: object) -> Json:
    """Returns an input without the options that were left out, since null would clear a field."""
    return {name: value for name, value in fields.items() if value is not None}


def _opener_for(server: Server) -> request.OpenerDirector:
    """Builds a URL opener that follows no redirects, since one would take the token along."""
    opener = request.OpenerDirector()
    opener.add_handler(request.HTTPHandler())
    opener.add_handler(request.UnknownHandler())
    if server.may_use_proxy or server.url.lower().startswith("https"):
        opener.add_handler(request.HTTPSHandler())
    if server.may_use_proxy:
        opener.add_handler(request.ProxyHandler())
    return opener


def _check_status(response: HTTPResponse, server: Server) -> None:
    status = f"{server.url} answered {response.status} {response.reason}"
    media_type = response.headers.get_content_type()
    if response.status == 401:
        raise Failure(f"{server.token_source} is not a valid token for {server.url}.")
    if response.status == 421:
        raise Failure(f"{status}. Start it with --allow-host for that name.")
    if response.status >= 500:
        raise Unreachable(f"{status}.")
    if media_type not in ("application/json", "text/event-stream"):
        raise Failure(f"{status}, and not as Wipline does. Check --url.")
    if response.status != 200:
        _root_of(response.read())


def _root_of(body: bytes) -> Any:
    try:
        answer = json.loads(body)
    except ValueError:
        answer = None
    match answer:
        case {"errors": [{"message": str(message), "extensions": {"code": "INTERNAL"}}, *_]}:
            raise Unreachable(message)
        case {"errors": [{"message": str(message)}, *_]}:
            raise Failure(message)
        case {"data": dict(data)} if len(data) == 1:
            return next(iter(data.values()))
    raise Failure("The server's answer is not GraphQL. Check --url.")


def _refusal(error: Json) -> str:
    field = ".".join(part for part in error["field"] or () if part not in ("input", "id", "document"))
    return f"{error['message']} ({field})" if field else str(error["message"])
