"""The GitHub stand-in as a source for the watchers' contract."""

from support.github import GitHubStandIn
from support.github_records import Organization
from support.github_server import Failure
from support.sources import Source
from wipline.plugins.github.base import PAGE_SIZE


class GitHubSource(Source):
    page_size = PAGE_SIZE
    secret = GitHubStandIn.token
    requests_before_the_list = 0

    def __init__(self, node_modules):
        self.github = GitHubStandIn(node_modules)

    def __enter__(self):
        self.url = self.github.__enter__().url
        return self

    def __exit__(self, *_):
        self.github.__exit__()

    def titled(self, items):
        for item in items:
            item.title = f"Item {item.number:04}"
        return items

    def close(self, item):
        self.github.close(item)

    def withhold(self, item):
        self.github.organizations["locked"] = Organization(behind_saml=True)
        item.repository = "locked/app"

    def fail_after_pages(self, count):
        self.github.fail(Failure.SERVER_ERROR, times=None, after=self.requests_before_the_list + count)

    def limit_rate(self):
        self.github.fail(Failure.RATE_LIMITED_200, times=None)

    def recover(self):
        self.github.recover()
