"""What a poll or a webhook reports, and the prompt that a watch makes of an item."""

import re
from collections.abc import Collection

import msgspec

from wipline.domain.core import limits
from wipline.domain.core.refusals import invalid
from wipline.domain.model.watches import Watch

_PLACEHOLDER = re.compile(r"\{\{\s*([\w.]+)\s*\}\}")
_EVERY_ITEMS_FACTS = ("title", "description", "url", "author")


class ItemRepository(msgspec.Struct, frozen=True):
    name: str
    url: str | None = None
    ref: str | None = None
    base_branch: str | None = None


class Item(msgspec.Struct, frozen=True):
    """A piece of work as a watcher reports it."""

    external_id: str
    title: str = ""
    description: str = ""
    url: str | None = None
    revision: str | None = None
    author: str | None = None
    trusted: bool = False
    closed: bool = False
    repository: ItemRepository | None = None
    facts: dict[str, str] = {}


class Feedback(msgspec.Struct, frozen=True):
    """Feedback on a task's pull request."""

    pull_request_id: str
    key: str
    text: str
    author: str | None = None
    trusted: bool = False
    topic: str = ""


class StandingFeedback(msgspec.Struct, frozen=True):
    """The keys of all the feedback of one topic that still holds."""

    pull_request_id: str
    topic: str
    keys: frozenset[str]


class PullRequestEnd(msgspec.Struct, frozen=True):
    """The news that a task's pull request was merged or closed."""

    pull_request_id: str
    merged: bool


News = Feedback | StandingFeedback | PullRequestEnd


def trusts(watch: Watch, report: Item | Feedback) -> bool:
    """Whether the watch trusts this author, so that no person has to approve their text."""
    authors = (author.strip().casefold() for author in watch.trusted_authors)
    return report.trusted or watch.trust_all or (report.author or "").casefold() in authors


def check_template(template: str, facts: Collection[str]) -> None:
    """Refuses a prompt template with a placeholder that the watcher's items cannot fill."""
    limits.check_text(template, limits.LONG_TEXT, "prompt_template")
    known = (*_EVERY_ITEMS_FACTS, *facts)
    for name in _PLACEHOLDER.findall(template):
        if name not in known:
            message = f"There is no {{{{{limits.cut(name, limits.NAME)}}}}}. Use one of: {', '.join(known)}."
            raise invalid(message, "prompt_template")


def description_of(watch: Watch, item: Item) -> str:
    """Returns the description for an item's task: its own, or the watch's template filled in."""
    if not watch.prompt_template:
        return limits.cut(item.description, limits.LONG_TEXT)
    facts = item.facts | {name: getattr(item, name) or "" for name in _EVERY_ITEMS_FACTS}
    room = limits.LONG_TEXT + 1

    def fact(found: re.Match[str]) -> str:
        """No more than will be kept, however often the template repeats it."""
        nonlocal room
        text = facts.get(found[1], "")[:room]
        room -= len(text)
        return text

    # In one pass, so that a placeholder in the item's own text stays text.
    return limits.cut(_PLACEHOLDER.sub(fact, watch.prompt_template), limits.LONG_TEXT)
