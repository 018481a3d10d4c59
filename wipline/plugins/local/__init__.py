"""The default executor, which works in folders on its own host, and the actions for its work."""

from typing import Any

from wipline.plugins import Executor, StepAction, hookimpl
from wipline.plugins.local.check import Check
from wipline.plugins.local.commit_and_push import CommitAndPush
from wipline.plugins.local.executor import LocalExecutor
from wipline.plugins.local.merge import Merge


@hookimpl
def wipline_executors() -> list[Executor[Any]]:
    return [LocalExecutor()]


@hookimpl
def wipline_actions() -> list[StepAction[Any]]:
    return [Check(), CommitAndPush(), Merge()]
