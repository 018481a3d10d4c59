"""The base class, the search and the look-up of closed items that GitHub's watchers share."""

import hmac
from collections.abc import Collection, Iterable
from typing import TypeVar

from wipline.plugins import Closed, Delivery, Service, Watcher, WorkItem, WrongSignature
from wipline.plugins.github.api import PAGE_INFO, GitHub
from wipline.plugins.github.authors import AUTHOR
from wipline.plugins.github.members import REPOSITORY

Settings = TypeVar("Settings")

# Half of the largest page, because GitHub ends a query after ten seconds and timelines are slow.
PAGE_SIZE = 50
STATES = """query($ids: [ID!]!) { nodes(ids: $ids) {
  ... on Issue { id closed } ... on PullRequest { id closed merged }
} }"""


class GitHubWatcher(Watcher[Settings]):
    """A watcher that uses github.com by default, and is polled early when GitHub's webhook calls."""

    default_service = Service(url="https://api.github.com", secret_variable="GITHUB_TOKEN")

    def receive(self, settings: Settings, delivery: Delivery) -> Iterable[WorkItem | Closed]:
        """Checks the signature, and takes no item from the body.

        The signature covers no time, so the body may be a replay. Only the poll that follows is believed.
        """
        expected = "sha256=" + hmac.new(delivery.secret.encode(), delivery.body, "sha256").hexdigest()
        given = delivery.headers.get("x-hub-signature-256", "")
        if not hmac.compare_digest(given.encode(errors="replace"), expected.encode()):
            raise WrongSignature
        return ()


def search_for(kind: str, more_fields: str) -> str:
    """Returns a search query for issues or pull requests, with the fields that every watcher reads."""
    return f"""query($terms: String!, $after: String) {{
      search(type: ISSUE, query: $terms, first: {PAGE_SIZE}, after: $after) {{
        issueCount {PAGE_INFO}
        nodes {{ ... on {kind} {{
          id createdAt state number url title body {AUTHOR}
          repository {{ url {REPOSITORY} }}
          labels(first: 100) {{ nodes {{ name }} }}
          {more_fields}
        }} }}
      }}
    }}"""


async def closed_among(github: GitHub, unfinished: Iterable[str], listed: Collection[str]) -> list[Closed]:
    """Returns the unfinished items that are closed, asking only about those that no search has `listed`."""
    unlisted = sorted(each for each in github.node_ids(unfinished) if each not in listed)
    found = await github.nodes(STATES, unlisted)
    return [Closed(github.id_prefix + each["id"]) for each in found if each["closed"]]
