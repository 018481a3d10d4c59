"""The board's texts that are chosen by a code, such as a priority.

They are translated where they are used.
"""

from wipline.domain.core.actors import Role
from wipline.domain.core.events import AlertKind, Cause, EventKind
from wipline.domain.core.refusals import Code
from wipline.domain.model.acts import ActKind
from wipline.domain.model.checks import CheckState
from wipline.domain.model.messages import Origin
from wipline.domain.model.patches import FileStatus
from wipline.domain.model.profiles import ToolKind
from wipline.domain.model.tasks import Attention, Priority, PullRequestState, WaitReason
from wipline.domain.model.workflows import ActionKind
from wipline.domain.model.workplaces import Confinement
from wipline.domain.queries.wait_sentences import N_

PRIORITIES = {
    Priority.NONE: N_("No priority"),
    Priority.LOW: N_("Low"),
    Priority.MEDIUM: N_("Medium"),
    Priority.HIGH: N_("High"),
    Priority.CRITICAL: N_("Critical"),
}

EVENTS = {
    EventKind.TASK_CREATED: N_("Task created"),
    EventKind.TASK_UPDATED: N_("Task changed"),
    EventKind.TASK_MOVED: N_("Task moved"),
    EventKind.TASK_ARCHIVED: N_("Task archived"),
    EventKind.TASK_DELETED: N_("Task deleted"),
    EventKind.STEP_CHANGED: N_("Step changed"),
    EventKind.WORKFLOW_CHANGED: N_("Workflow changed"),
    EventKind.WORKSPACE_CHANGED: N_("Workspace changed"),
    EventKind.SESSION_CHANGED: N_("Session changed"),
    EventKind.MESSAGE_QUEUE_CHANGED: N_("Message queue changed"),
    EventKind.REPOSITORY_CHANGED: N_("Repository changed"),
    EventKind.EXECUTOR_PROFILE_CHANGED: N_("Executor profile changed"),
    EventKind.PROFILE_CHANGED: N_("Agent profile changed"),
    EventKind.WATCH_CHANGED: N_("Watch changed"),
    EventKind.CONNECTION_CHANGED: N_("Connection changed"),
}
"""The events that a listener can be given."""

CONFINEMENTS = {
    Confinement.SANDBOX: N_("The agent is confined."),
    Confinement.WRAPPER: N_("None. The agent is as confined as its wrapper makes it."),
    Confinement.ATTENDED: N_("None. The agent is not confined, and asks before it acts."),
    Confinement.OFF: N_("Turned off. The agent is not confined."),
}

WAITS = {
    WaitReason.BACK_PRESSURE: ("quiet", N_("Back-pressure")),
    WaitReason.BLOCKED: ("quiet", N_("Blocked")),
    WaitReason.HELD: ("quiet", N_("Held")),
    WaitReason.PROFILE_FULL: ("queued", N_("Waiting for a free agent")),
    WaitReason.PROFILE_PAUSED: ("attention", N_("Agent paused")),
    WaitReason.WORKSPACE_PAUSED: ("attention", N_("Paused after a restore")),
    WaitReason.NEEDS_APPROVAL: ("attention", N_("Needs approval")),
    WaitReason.NEEDS_ANSWER: ("attention", N_("Needs an answer")),
    WaitReason.NEEDS_SIGNAL: ("attention", N_("Needs a signal")),
    WaitReason.AUTO_RUN_OFF: ("quiet", N_("Auto-run is off")),
    WaitReason.MESSAGE_BEING_EDITED: ("quiet", N_("Message being edited")),
    WaitReason.LAUNCH_FAILED: ("failed", N_("Launch failed")),
    WaitReason.TURN_FAILED: ("failed", N_("Turn failed")),
    WaitReason.TURN_CANCELLED: ("quiet", N_("Cancelled")),
    WaitReason.ACTION_FAILED: ("failed", N_("Action failed")),
    WaitReason.ACTION_WAITING: ("attention", N_("Waiting for you")),
    WaitReason.HOST_OFFLINE: ("failed", N_("Host offline")),
    WaitReason.BUDGET_SPENT: ("failed", N_("Budget spent")),
    WaitReason.LOOP_GUARD: ("failed", N_("Stopped in a loop")),
}
"""The tone and the text of each wait reason's chip.

A full step has none, since a queued task's own names it.
"""

CHECKS = {
    CheckState.RUNNING: ("running", N_("Checking")),
    CheckState.PASSED: ("completed", N_("Check passed")),
    CheckState.FAILED: ("failed", N_("Check failed")),
    CheckState.STALE: ("quiet", N_("Changed since its check")),
}

RETRIED = (WaitReason.LAUNCH_FAILED, WaitReason.TURN_FAILED, WaitReason.ACTION_FAILED)

ATTENTION = {
    Attention.QUESTION: N_("Questions"),
    Attention.APPROVAL: N_("Approvals"),
    Attention.FAILURE: N_("Failures"),
    Attention.STALLED: N_("Stalled in a slot"),
    Attention.RESULT: N_("Unread results"),
}

ACTIONS = {
    ActionKind.AUTO_START_AGENT: N_("Start the agent"),
    ActionKind.ENABLE_PLAN_MODE: N_("Turn plan mode on"),
    ActionKind.DISABLE_PLAN_MODE: N_("Turn plan mode off"),
    ActionKind.RESET_AGENT_CONTEXT: N_("Reset the agent's context"),
    ActionKind.MOVE_TO_NEXT: N_("Move to the next step"),
    ActionKind.MOVE_TO_PREVIOUS: N_("Move to the previous step"),
}

ACTION_LISTS = {
    "on_enter": ("onEnter", N_("When a task is admitted")),
    "on_turn_start": ("onTurnStart", N_("Before each turn")),
    "on_turn_complete": ("onTurnComplete", N_("When a turn ends well")),
    "on_exit": ("onExit", N_("When a task leaves")),
}

TOOLS = {
    ToolKind.READ: N_("Read anywhere"),
    ToolKind.SEARCH: N_("Search anywhere"),
    ToolKind.EDIT: N_("Edit files"),
    ToolKind.DELETE: N_("Delete files"),
    ToolKind.MOVE: N_("Move files"),
    ToolKind.EXECUTE: N_("Run commands"),
    ToolKind.FETCH: N_("Fetch from the web"),
    ToolKind.THINK: N_("Think"),
    ToolKind.SWITCH_MODE: N_("Switch mode"),
    ToolKind.OTHER: N_("Use other tools"),
}

TURN_ENDS = {
    "FAILED": ("failed", N_("This turn failed.")),
    "CANCELLED": ("quiet", N_("This turn was cancelled.")),
    "INTERRUPTED": ("attention", N_("This turn was cut off.")),
}

TOOL_STATES = {
    "pending": N_("Pending"),
    "in_progress": N_("Running"),
    "completed": N_("Completed"),
    "failed": N_("Failed"),
}

FILE_STATUSES = {
    FileStatus.ADDED: N_("Added"),
    FileStatus.DELETED: N_("Deleted"),
    FileStatus.MODIFIED: N_("Changed"),
    FileStatus.RENAMED: N_("Renamed"),
}

FILE_MODES = {"100755": N_("Executable"), "120000": N_("Symbolic link")}

PULL_REQUESTS = {
    PullRequestState.OPEN: N_("Pull request %(number)s"),
    PullRequestState.MERGED: N_("Pull request %(number)s, merged"),
    PullRequestState.CLOSED: N_("Pull request %(number)s, closed"),
}

TEMPLATES = {
    "implement": (N_("Implement"), N_("Agents work on two tasks at a time. You review what they finish.")),
    "review-and-merge": (
        N_("Review and merge"),
        N_("Agents work until the check passes. What you approve is merged, and the base stays green."),
    ),
    "plan-then-implement": (
        N_("Plan, then implement"),
        N_("An agent writes a plan, and carries it out once you approve."),
    ),
    "overnight-review": (
        N_("Overnight review"),
        N_("Agents leave pending reviews on the pull requests that wait for you."),
    ),
    "issue-to-pull-request": (
        N_("Issue to pull request"),
        N_("Agents turn issues that have the label wipline into pull requests."),
    ),
}

ROLES = {Role.VIEWER: N_("Viewer"), Role.MEMBER: N_("Member"), Role.ADMIN: N_("Admin")}

ORIGINS = {
    Origin.AGENT: N_("From an agent"),
    Origin.WORKFLOW: N_("From the workflow"),
    Origin.SERVER: N_("From the server"),
    Origin.AUTOMATION: N_("From an automation"),
}

ACTORS = {
    Cause.USER: N_("The owner"),
    Cause.AGENT: N_("An agent"),
    Cause.WORKFLOW: N_("The workflow"),
    Cause.WIP_PULL: N_("The workflow, into a free slot"),
    Cause.WATCHER: N_("A watch"),
}

ACTS = {
    ActKind.EDITED: N_("Edited"),
    ActKind.STARTED: N_("Started"),
    ActKind.CANCELLED: N_("Cancelled the turn"),
    ActKind.ALLOWED: N_("Gave a permission"),
    ActKind.DENIED: N_("Refused a permission"),
    ActKind.ANSWERED: N_("Answered a question"),
    ActKind.DECLINED: N_("Declined a question"),
    ActKind.SIGNALLED: N_("Marked the step complete"),
    ActKind.APPROVED: N_("Approved"),
    ActKind.CHANGES_REQUESTED: N_("Requested changes"),
    ActKind.ARCHIVED: N_("Archived"),
    ActKind.UNARCHIVED: N_("Unarchived"),
}

ACTS_WITH_A_NAME = {
    ActKind.MOVED: N_("Moved to %(name)s"),
    ActKind.QUEUED: N_("Queued for %(name)s"),
    ActKind.ADMITTED: N_("Admitted to %(name)s"),
    ActKind.APPROVED: N_("Approved the move to %(name)s"),
    ActKind.SENT_BACK: N_("Sent back by the action %(name)s"),
    ActKind.MERGED: N_("Merged as %(name)s"),
}

SETTINGS = {
    "workflows": N_("Workflows"),
    "profiles": N_("Agent profiles"),
    "repositories": N_("Repositories"),
    "watches": N_("Watches"),
    "listeners": N_("Listeners"),
    "connections": N_("Connections"),
    "executors": N_("Executors"),
    "tokens": N_("Tokens"),
    "workspace": N_("Workspace"),
}

FOR_SCRIPTS: dict[str, str] = {
    Code.INVALID: N_("That was not accepted."),
    Code.NOT_FOUND: N_("That no longer exists."),
    Code.FORBIDDEN: N_("You are not allowed to do that."),
    Code.STALE: N_("Someone changed it first. Look again."),
    Code.LIMIT_EXCEEDED: N_("That is too large."),
    Code.CAPACITY_CONFLICT: N_("The step and its feeder are both full. Raise a limit, or move a task on."),
    Code.STEP_NOT_EMPTY: N_("There are still tasks in it. Say where they go."),
    Code.TASK_QUEUED: N_("The task is queued. Its agent can run once it is admitted."),
    Code.QUEUE_FULL: N_("The queue is full. Remove a message, or let some run."),
    Code.QUEUE_EMPTY: N_("The queue is empty."),
    Code.QUEUE_CHANGED: N_("The queue has changed. Look again."),
    Code.ENTRY_NOT_FOUND: N_("That message has already been sent or removed."),
    Code.SEND_NOW_CONFLICT: N_("Another message is being sent now. Wait for it."),
    Code.SESSION_NOT_PROMPTABLE: N_("The agent cannot take a message at the moment."),
    Code.CURSOR_EXPIRED: N_("This page is out of date. Reload it."),
    "INTERNAL": N_("The server failed, and nothing was changed."),
    "OUTCOME_UNKNOWN": N_("The change may not have been saved. Check before you try again."),
    "DISK_FULL": N_("The server's disk is full, and nothing was changed. Free some space there."),
    "UNREACHABLE": N_("The server did not answer. Check whether the change was made."),
    "SIGNED_OUT": N_("You are signed out. Reload the page to sign in."),
    AlertKind.QUESTION: N_("Question"),
    AlertKind.APPROVAL: N_("Needs approval"),
    AlertKind.FAILURE: N_("Failed"),
    AlertKind.BUDGET_SPENT: N_("Budget spent"),
    AlertKind.STALLED: N_("Stalled"),
    "notificationsOn": N_("Wipline will notify you while one of its pages is open."),
    "notificationsBlocked": N_(
        "The browser blocks notifications from this site. Allow them in its settings."
    ),
    "noNotifications": N_("This needs a desktop browser, and HTTPS. For a phone, add a notify listener."),
    "notText": N_("This file cannot be read as text. Save it as UTF-8."),
    "copied": N_("Copied"),
    "notCopied": N_("Selected. Copy it by hand"),
    "notJson": N_("This is not valid JSON."),
    "tooManyFiles": N_("A message can carry {count} files of up to {megabytes} MB each."),
    "sending": N_("Sending…"),
    "arrived": N_("Sent"),
    "unanswered": N_("No answer yet. Trying again…"),
    "heldUp": N_("Waits for the one above"),
    "notSent": N_("Not sent."),
    "leftUnsent": N_("It was left without an answer. If it did arrive, sending it again does nothing."),
    "setAside": N_("This draft was set aside."),
    "fileGone": N_("A file can no longer be read. Attach it again."),
    "noRoom": N_("The browser has no room to keep this until it is sent. Shorten it."),
    "removeFile": N_("Remove {name}"),
    "subtasks": N_(
        "Subtasks: {count}. Holding a slot: {slots}. Those that stay keep their slots and agents."
    ),
    "holdsSlot": N_("Holds a slot in {step}"),
    "isArchived": N_("Archived"),
    "andMore": N_("And {count} more"),
    "archived": N_("Archived: {count}"),
    "selected": N_("Selected: {count}"),
    "mostSelected": N_("At most {count} cards can be selected."),
    "moved": N_("Moved to {step}"),
    "movedOn": N_("Passed through {target} to {step}"),
    "queued": N_("Queued for {step}"),
    "queuedAt": N_("Queued for {step}, {position} of {size}"),
    "previewed": N_("New tasks: {count}. Known or closed: {known}. Held back: {heldBack}."),
    "needsApproval": N_("Needs approval"),
    "sent": N_("Sent to the agent"),
    "saved": N_("Saved"),
}
