"""Loads plugins. One that is broken is reported and left out, and the rest go on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, NamedTuple, TypeVar

import pluggy
import structlog
from pydantic import TypeAdapter

from wipline.plugins import hookspecs
from wipline.plugins.actions import StepAction
from wipline.plugins.executors import Executor
from wipline.plugins.listeners import Listener
from wipline.plugins.watchers import Watcher

log = structlog.get_logger()

FAMILIES = ("watchers", "executors", "actions", "listeners")

P = TypeVar("P", Watcher[Any], Executor[Any], StepAction[Any], Listener[Any])


class Provided(Generic[P]):
    """A watcher, an executor, an action or a listener, with the checker of its settings."""

    def __init__(self, plugin: P) -> None:
        self.plugin: P = plugin
        self.kind = plugin.kind
        self.is_built_in = type(plugin).__module__.startswith(f"{__package__}.")
        self._settings = TypeAdapter(plugin.settings_type)
        self.settings_schema: dict[str, Any] = self._settings.json_schema() | {"additionalProperties": False}

    def parse_settings(self, settings: object) -> object:
        """Returns settings as the plugin's own type.

        It raises pydantic's `ValidationError` if they do not fit.
        """
        return self._settings.validate_python(settings, extra="forbid")


def implements(watcher: Watcher[Any], method: str) -> bool:
    """Tells whether a watcher overrides a method, such as `poll`."""
    return getattr(type(watcher), method) is not getattr(Watcher, method)


class LoadResult(NamedTuple):
    """What one plugin provided, or why it did not load."""

    name: str
    package: str
    kinds: Mapping[str, Sequence[str]]
    """The kinds that it provides, by family."""
    problem: str | None = None


class Plugins:
    """The registry of all watchers, executors, actions and listeners, each by its kind."""

    def __init__(self, extra: Iterable[object] = (), *, installed: bool = True) -> None:
        """Loads the installed plugins, and `extra` ones that have no entry point."""
        self.watchers: dict[str, Provided[Watcher[Any]]] = {}
        self.executors: dict[str, Provided[Executor[Any]]] = {}
        self.actions: dict[str, Provided[StepAction[Any]]] = {}
        self.listeners: dict[str, Provided[Listener[Any]]] = {}
        self.load_results: list[LoadResult] = []
        # A package's name and version are parsed from its whole description, each time.
        package_of = cache(lambda dist: f"{dist.name} {dist.version}" if dist else "")
        # Ours first, so that another plugin cannot take a built-in kind from the watches that use it.
        for point in sorted(entry_points(group=hookspecs.PROJECT) if installed else (), key=_is_third_party):
            self._load(point.name, package_of(point.dist), point.load)
        for plugin in extra:
            self._load(repr(plugin), "", partial(lambda loaded: loaded, plugin))

    def _load(self, name: str, package: str, load: Callable[[], object]) -> None:
        try:
            self.load_results.append(LoadResult(name, package, self._add(load())))
        except (Exception, SystemExit) as error:
            self.load_results.append(LoadResult(name, package, {}, f"{type(error).__name__}: {error}"))

    def log_problems(self) -> None:
        for result in self.load_results:
            if result.problem:
                log.error("A plugin did not load", plugin=result.name, reason=result.problem)

    def _add(self, plugin: object) -> dict[str, list[str]]:
        # A manager for each plugin, so that a hook that raises costs only its own plugin.
        manager = pluggy.PluginManager(hookspecs.PROJECT)
        manager.add_hookspecs(hookspecs)
        manager.register(plugin)
        manager.check_pending()
        if not manager.get_hookcallers(plugin):
            raise ValueError("it has no hook; mark each with @hookimpl")
        added = {
            family: {
                each.kind: Provided(each)
                for some in getattr(manager.hook, f"wipline_{family}")()
                for each in some
            }
            for family in FAMILIES
        }
        if taken := [kind for family, new in added.items() for kind in new if kind in getattr(self, family)]:
            raise ValueError(f"another plugin already provides {', '.join(taken)}")
        for kind, watcher in added["watchers"].items():
            if not (implements(watcher.plugin, "poll") or implements(watcher.plugin, "receive")):
                raise ValueError(f"the watcher {kind} has neither poll nor receive")
        for family, new in added.items():
            getattr(self, family).update(new)
        return {family: list(new) for family, new in added.items() if new}


def _is_third_party(point: EntryPoint) -> bool:
    return not point.module.startswith(f"{__package__}.")
