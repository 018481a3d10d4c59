"""What the domain asks about the installed plugins."""

import json
from collections.abc import Collection, Mapping
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

from wipline.domain.core import limits
from wipline.domain.core.refusals import invalid, within


class Family(StrEnum):
    """The kinds of thing that a plugin can provide."""

    WATCHER = "watcher"
    EXECUTOR = "executor"
    ACTION = "action"
    LISTENER = "listener"


class WatcherTraits(NamedTuple):
    """What a kind of watcher needs, and what it can do."""

    default_connection: Mapping[str, Any] | None = None
    """The fields of the connection for a watch that names none."""
    needs_connection: bool = False
    polls: bool = True
    takes_webhooks: bool = False
    follows_pull_requests: bool = False
    facts: Collection[str] = ()
    named_by: Collection[str] = ()
    """The settings after which a watch is named, if it is given no name."""


class Catalog(Protocol):
    """The installed plugins, as the domain sees them. The runtime implements it."""

    def kinds(self, family: Family) -> Collection[str]: ...

    def check_settings(self, family: Family, kind: str, settings: Mapping[str, object]) -> None:
        """Raises a refusal that names the setting, if the plugin does not accept one."""

    def watcher(self, kind: str) -> WatcherTraits: ...

    def check_webhook_secret(self, kind: str, variable: str) -> None:
        """Raises a refusal unless this server's variable holds a secret that the watcher can use."""

    def action_is_long(self, kind: str) -> bool: ...

    def listener_needs_secret(self, kind: str) -> bool: ...


def check_plugin(
    catalog: Catalog, family: Family, kind: str | None, settings: object, kind_field: str = "kind"
) -> None:
    """Refuses a kind that no plugin provides, or settings that its plugin does not accept."""
    if kind is None or kind not in catalog.kinds(family):
        known = ", ".join(catalog.kinds(family))
        raise invalid(f"No plugin provides that kind of {family}. Choose one of: {known}.", kind_field)
    if not isinstance(settings, dict):
        raise invalid("The settings must be a JSON object. Use {} for none.", "settings")
    as_text = json.dumps(settings, ensure_ascii=False).replace("\\\\", "").replace("\\u0000", "\0")
    limits.check_text(as_text, limits.LONG_TEXT, "settings")
    with within("settings"):
        catalog.check_settings(family, kind, settings)
