"""Puts the stand-in in the place of github.com."""

from contextlib import contextmanager
from dataclasses import replace

from support.github import GitHubStandIn
from wipline.plugins.github.base import GitHubWatcher


@contextmanager
def as_github_com(node_modules, monkeypatch):
    with GitHubStandIn(node_modules) as stand_in:
        monkeypatch.setenv("GITHUB_TOKEN", stand_in.token)
        monkeypatch.setenv("STAND_IN_WEBHOOK_SECRET", stand_in.webhook_secret)
        monkeypatch.setattr(
            GitHubWatcher, "default_service", replace(GitHubWatcher.default_service, url=stand_in.url)
        )
        yield stand_in
