"""Declares every hook that a plugin can implement."""

from collections.abc import Iterable
from typing import Any

import pluggy

from wipline.plugins.actions import StepAction
from wipline.plugins.executors import Executor
from wipline.plugins.listeners import Listener
from wipline.plugins.watchers import Watcher

PROJECT = "wipline"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def wipline_watchers() -> Iterable[Watcher[Any]]:
    """Return the watchers that this plugin adds."""
    raise NotImplementedError


@hookspec
def wipline_executors() -> Iterable[Executor[Any]]:
    """Return the executors that this plugin adds."""
    raise NotImplementedError


@hookspec
def wipline_actions() -> Iterable[StepAction[Any]]:
    """Return the step actions that this plugin adds."""
    raise NotImplementedError


@hookspec
def wipline_listeners() -> Iterable[Listener[Any]]:
    """Return the listeners that this plugin adds."""
    raise NotImplementedError
