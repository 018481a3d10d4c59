"""The public plugin API. A plugin imports from here and from nowhere else in Wipline."""

from wipline.plugins.actions import ActionContext, AgentEnvironment, Merged, Runner, SendBack, StepAction
from wipline.plugins.base import Failed
from wipline.plugins.executors import Changes, Checkout, Executor, LaunchRequest, Workplace
from wipline.plugins.hookspecs import hookimpl
from wipline.plugins.http import Service, json_of, rate_limited
from wipline.plugins.listeners import Event, Listener, ListenerContext
from wipline.plugins.patches import shortened_diff
from wipline.plugins.pull_requests import Feedback, PullRequest, PullRequestEnded, StandingFeedback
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
    "AgentEnvironment",
    "Changes",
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
    "Merged",
    "PollAgain",
    "PollContext",
    "PullRequest",
    "PullRequestEnded",
    "Report",
    "Repository",
    "Runner",
    "Sandbox",
    "SendBack",
    "Service",
    "StandingFeedback",
    "StepAction",
    "Watcher",
    "WorkItem",
    "Workplace",
    "WrongSignature",
    "hookimpl",
    "json_of",
    "rate_limited",
    "shortened_diff",
]
