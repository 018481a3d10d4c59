"""A scenario is a coroutine function that takes only a probe, and makes a few related calls."""

import inspect
from collections.abc import Awaitable, Callable, Sequence

from benchmarks.sweep.probe import Probe
from benchmarks.sweep.scenarios import (
    agents,
    commands,
    intake,
    large,
    merges,
    mutations,
    pages,
    queries,
    reviews,
    subscriptions,
    tools,
)

Scenario = Callable[[Probe], Awaitable[None]]

_IN_ORDER = (
    queries,
    subscriptions,
    pages,
    tools,
    mutations,
    intake,
    agents,
    reviews,
    merges,
    commands,
    large,
)


def named(names: Sequence[str]) -> list[Scenario]:
    """A name is a scenario's or a module's, or else a text in the scenarios' code. With none, all."""
    every = [
        function
        for module in _IN_ORDER
        for function in vars(module).values()
        if inspect.iscoroutinefunction(function) and function.__module__ == module.__name__
        if list(inspect.signature(function).parameters) == ["probe"]
    ]
    chosen = set()
    for name in names:
        exactly = [each for each in every if name in (each.__name__, each.__module__.rpartition(".")[2])]
        chosen.update(exactly or (each for each in every if name in inspect.getsource(each)))
    return [each for each in every if each in chosen or not names]


def can_repeat(scenario: Scenario) -> bool:
    return scenario.__module__ != large.__name__
