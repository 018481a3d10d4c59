"""The public plugin API. A plugin imports from here and from nowhere else in Wipline."""

from wipline.plugins.actions import ActionContext, StepAction
from wipline.plugins.base import Failed
from wipline.plugins.executors import Checkout, Executor, LaunchRequest, Workplace
from wipline.plugins.hookspecs import hookimpl
from wipline.plugins.http import Service, json_of, rate_limited
from wipline.plugins.listeners import Event, Listener, ListenerContext
from wipline.plugins.pull_requests import Feedback, PullRequest, PullRequestEnded
from wipline.plugins.sandboxes import Sandbox
from wipline.plugins.watchers import (
    Checkpoint,
    Closed,
    Delivery,
    PollAgain,
    PollContext,
    Report,
    Repository,
    Watcher,
    WorkItem,
    WrongSignature,
)

__all__ = [
    "ActionContext",
    "Checkout",
    "Checkpoint",
    "Closed",
    "Delivery",
    "Event",
    "Executor",
    "Failed",
    "Feedback",
    "LaunchRequest",
    "Listener",
    "ListenerContext",
    "PollAgain",
    "PollContext",
    "PullRequest",
    "PullRequestEnded",
    "Report",
    "Repository",
    "Sandbox",
    "Service",
    "StepAction",
    "Watcher",
    "WorkItem",
    "Workplace",
    "WrongSignature",
    "hookimpl",
    "json_of",
    "rate_limited",
]
