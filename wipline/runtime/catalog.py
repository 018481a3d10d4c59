"""Answers the domain's questions about the installed plugins."""

from collections.abc import Collection, Mapping
from dataclasses import asdict
from typing import Any

from pydantic import ValidationError

from wipline.domain.core.catalog import Family, WatcherTraits
from wipline.domain.core.refusals import invalid
from wipline.domain.model.watches import SignIn
from wipline.plugins import Failed
from wipline.plugins.registry import Plugins, Provided, implements
from wipline.runtime.secrets import check_webhook_secret


class PluginCatalog:
    def __init__(self, plugins: Plugins) -> None:
        self._plugins = plugins
        self._families: dict[Family, Mapping[str, Provided[Any]]] = {
            Family.WATCHER: plugins.watchers,
            Family.EXECUTOR: plugins.executors,
            Family.ACTION: plugins.actions,
            Family.LISTENER: plugins.listeners,
        }

    def kinds(self, family: Family) -> Collection[str]:
        return self._families[family].keys()

    def check_settings(self, family: Family, kind: str, settings: Mapping[str, object]) -> None:
        provided = self._families[family][kind]
        try:
            provided.parse_settings(settings)
        except ValidationError as error:
            first = error.errors()[0]
            path = [str(part) for part in first["loc"]]
            known = provided.settings_schema.get("properties", {})
            if first["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
                names = ", ".join(known) or "none"
                message = f"{'.'.join(path)}: there is no such setting. The settings of {kind} are: {names}."
            else:
                title = known.get(path[0], {}).get("title", path[0]) if path else "Settings"
                message = f"{title}: {first['msg'].removeprefix('Value error, ')}."
            raise invalid(message, *path) from None

    def watcher(self, kind: str) -> WatcherTraits:
        watcher = self._plugins.watchers[kind].plugin
        service = watcher.default_service
        return WatcherTraits(
            default_connection=asdict(service) | {"sign_in": SignIn(service.sign_in)} if service else None,
            needs_connection=watcher.needs_connection,
            polls=implements(watcher, "poll"),
            takes_webhooks=implements(watcher, "receive"),
            follows_pull_requests=watcher.follows_pull_requests,
            facts=watcher.facts,
            named_by=watcher.named_by,
        )

    def check_webhook_secret(self, kind: str, variable: str) -> None:
        try:
            check_webhook_secret(self._plugins.watchers[kind].plugin, variable)
        except Failed as failure:
            raise invalid(str(failure)) from None

    def action_is_long(self, kind: str) -> bool:
        return kind in self._plugins.actions and self._plugins.actions[kind].plugin.is_long

    def listener_needs_secret(self, kind: str) -> bool:
        return self._plugins.listeners[kind].plugin.needs_secret
