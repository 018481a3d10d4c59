"""Gives the domain's enums their GraphQL names and descriptions."""

from enum import StrEnum

from wipline.domain.core import events, refusals
from wipline.domain.core.actors import Role
from wipline.domain.model.acts import ActKind
from wipline.domain.model.checks import CheckState
from wipline.domain.model.messages import Origin
from wipline.domain.model.patches import FileStatus
from wipline.domain.model.profiles import BoardAccess, OtherTools, SandboxMode, ToolKind
from wipline.domain.model.reviews import Side
from wipline.domain.model.sessions import QuestionKind, SessionState, TurnState
from wipline.domain.model.tasks import Area, Attention, LaunchState, Priority, PullRequestState, WaitReason
from wipline.domain.model.transcripts import EntryKind
from wipline.domain.model.watches import SignIn
from wipline.domain.model.workflows import ActionKind
from wipline.domain.model.workplaces import Confinement
from wipline.internals.strawberry import publish_enum
from wipline.runtime.agents.checks import AgentStatus


class SendNowScope(StrEnum):
    ENTRY = "ENTRY"
    ALL = "ALL"


publish_enum(
    Role,
    "Role",
    "What a token may do in its workspace.",
    VIEWER="Reads.",
    MEMBER="Also changes tasks and message queues.",
    ADMIN="Also changes workflows, profiles, watches and tokens.",
)
publish_enum(
    FileStatus,
    "FileStatus",
    "What a task does to a file.",
    ADDED="It is new.",
    DELETED="It is gone.",
    MODIFIED="Its contents, its mode or its kind change.",
    RENAMED="It has a new path, and may also change.",
)
publish_enum(
    Side,
    "DiffSide",
    "Which of a diff's two line numbers is meant.",
    OLD="That before the change, which is the only one of a removed line.",
    NEW="That after the change.",
)
publish_enum(
    Priority,
    "Priority",
    "Orders cards that have the same position.",
    CRITICAL="First.",
    HIGH="Second.",
    MEDIUM="Third.",
    LOW="Fourth.",
    NONE="Last.",
)
publish_enum(
    Area,
    "ColumnArea",
    "The two parts of a column.",
    ACTIVE="Cards that are not queued for this step.",
    QUEUED="Cards queued for this step, in promotion order.",
)
publish_enum(
    Attention,
    "Attention",
    "What a task needs from a person. The first that applies.",
    QUESTION="Its agent waits for an answer.",
    APPROVAL="It waits for taskApprove.",
    FAILURE="Its launch, turn or action failed, or something that only a person can lift has stopped it.",
    STALLED="It holds a slot of a limited step, and nothing will happen to it until a person acts.",
    RESULT="Its agent is at rest, and its result is unread.",
)
publish_enum(
    CheckState,
    "CheckState",
    "How a task's check stands.",
    RUNNING="It is running, or waits for the tasks ahead in a merge queue.",
    PASSED="It passed on the task's files as they are.",
    FAILED="It failed on the task's files as they are.",
    STALE="The files have changed since it ran, or it passed and the agent is at work again.",
)
publish_enum(
    ActionKind,
    "ActionKind",
    "What a step can do to a task.",
    AUTO_START_AGENT="Start the task's agent. Only on entry.",
    ENABLE_PLAN_MODE="Ask its agent for plan mode, until it leaves the step.",
    DISABLE_PLAN_MODE="End plan mode.",
    RESET_AGENT_CONTEXT="Its next turn begins a new conversation.",
    MOVE_TO_NEXT="Move it one step right. Only at a turn's start or completion.",
    MOVE_TO_PREVIOUS="Move it one step left. Only at a turn's start or completion.",
    MOVE_TO_STEP="Move it to a named step. Only at a turn's start or completion.",
    PLUGIN="Run a plugin's action. Its next turn and its automatic move wait for that.",
)
publish_enum(
    WaitReason,
    "WaitReason",
    "Why nothing is happening to a task.",
    STEP_FULL="It is queued for a step that is at its limit, or waits in that step's feeder.",
    BACK_PRESSURE="The step that it waits for admits nothing while a later step's queue is long.",
    BLOCKED="A task that it depends on is unfinished.",
    NEEDS_SIGNAL="Its step requires taskSignal, and no agent is at work on it.",
    ACTION_WAITING="A running action, such as a merge, waits for what waitMessage says.",
    HOST_OFFLINE="Its folder is on a host where no server is running, or nothing that runs agents is up.",
    HELD="It is held in its column.",
    PROFILE_FULL="Its agent profile has as many turns in progress as it allows.",
    PROFILE_PAUSED="Its agent profile is paused, by a limit, a budget, an outage or sign-in.",
    WORKSPACE_PAUSED="Its turn or action waits after a restore. workspaceResume releases it.",
    NEEDS_APPROVAL="Its source is not trusted, its move is gated, or it would have more rights than an agent "
    "that made or steered it. taskApprove releases it.",
    NEEDS_ANSWER="Its agent has asked a question.",
    AUTO_RUN_OFF="Messages wait, and Auto-run is off.",
    MESSAGE_BEING_EDITED="The first message of its queue is being edited.",
    TURN_CANCELLED="Its last turn was cancelled.",
    ACTION_FAILED="A plugin's action failed. taskStart tries again.",
    LOOP_GUARD="It made 25 automatic moves with no person's act between them. Any such act releases it.",
    BUDGET_SPENT="Its budget is spent. A person's act refills turns. For tokens or cost, raise the limit.",
    LAUNCH_FAILED="Its agent could not be started. taskStart tries again.",
    TURN_FAILED="Its agent's turn did not end well. taskStart sends its prompt again.",
)
publish_enum(
    LaunchState,
    "LaunchState",
    "How far a launch has got.",
    DEFERRED="It waits for the task to be admitted.",
    READY="It waits for a runner, for its next try, for its profile, or for an earlier turn to end.",
    STARTING="A runner is starting the agent.",
    FAILED="Every try failed.",
)
publish_enum(
    SessionState,
    "SessionState",
    "What a session is doing.",
    STARTING="A turn is reserved, and its agent has not been given the prompt yet.",
    RUNNING="A turn is in progress.",
    IDLE="No turn is in progress.",
    NEEDS_ANSWER="Its turn waits on a question.",
    CANCELLING="Its agent has been asked to stop its turn.",
    FAILED="Its start or its turn failed. It takes no more messages until a person acts.",
    ENDED="It was stopped, or a later session replaced it.",
)
publish_enum(
    EntryKind,
    "TranscriptEntryKind",
    "What an entry of a transcript holds.",
    PROMPT="What the agent was sent.",
    MESSAGE="A piece of the agent's answer.",
    THOUGHT="A piece of the agent's reasoning.",
    TOOL_CALL="The start or progress of a tool call.",
    DIFF="A tool call's change to a file.",
    PLAN="The agent's plan, as a checklist.",
    USAGE="Tokens or cost.",
    QUESTION="A question or a request for permission that was put to a person.",
    ANSWER="The answer to a clarification.",
    PERMISSION="Whether a tool call was allowed.",
    OTHER="Any other update.",
)
publish_enum(
    events.EventKind,
    "EventKind",
    "What happened.",
    TASK_CREATED="A TaskEvent that shows where the task was placed.",
    TASK_UPDATED="A TaskEvent: the task changed and stayed in its column.",
    TASK_MOVED="A TaskEvent: the task changed column.",
    TASK_ARCHIVED="A TaskEvent: the task left the board.",
    TASK_DELETED="A TaskEvent that shows where the task last was. All its events have lost their texts.",
    STEP_CHANGED="A StepEvent.",
    WORKFLOW_CHANGED="A WorkflowEvent.",
    WORKSPACE_CHANGED="A WorkspaceEvent.",
    SESSION_CHANGED="A SessionEvent.",
    MESSAGE_QUEUE_CHANGED="A MessageQueueEvent.",
    REPOSITORY_CHANGED="A RepositoryEvent.",
    EXECUTOR_PROFILE_CHANGED="An ExecutorProfileEvent.",
    PROFILE_CHANGED="An AgentProfileEvent.",
    WATCH_CHANGED="A WatchEvent.",
    CONNECTION_CHANGED="A ConnectionEvent.",
    LISTENER_CHANGED="A ListenerEvent.",
)
publish_enum(
    events.Cause,
    "Cause",
    "Who or what changed a task.",
    USER="A caller with a token.",
    AGENT="An agent, with its session's token.",
    WORKFLOW="A step's action, or the server as it ran a launch or turn.",
    WATCHER="A watch.",
    WIP_PULL="A promotion, in place (TASK_UPDATED) or from a feeder (TASK_MOVED).",
)
publish_enum(
    events.AlertKind,
    "AlertKind",
    "Why a person is needed.",
    QUESTION="An agent waits for an answer or a permission.",
    APPROVAL="A task waits for approval.",
    FAILURE="A task has failed or is stuck, or a profile is paused by an error that lasts.",
    BUDGET_SPENT="A task's budget is spent, or a profile's for the day.",
    STALLED="A task keeps a slot, and nothing will happen to it until a person acts.",
)
publish_enum(
    ActKind,
    "ActKind",
    "What was done to a task.",
    MOVED="It went to another column, and was admitted there. The detail is the step's name.",
    QUEUED="It went to a step's queue. The detail is the step's name.",
    ADMITTED="It was promoted from the queue of its own column. The detail is the step's name.",
    EDITED="Its title or description was saved.",
    STARTED="It was started by hand, or tried again.",
    CANCELLED="Its turn was cancelled.",
    ALLOWED="Its agent was given a permission. The detail is what it asked for.",
    DENIED="Its agent was refused a permission. The detail is what it asked for.",
    ANSWERED="Its agent's question was answered. The detail is the question.",
    DECLINED="Its agent's question was declined. The detail is the question.",
    SIGNALLED="Its step was marked complete.",
    APPROVED="It was approved. For a move, the detail is the name of the step that it leads to.",
    CHANGES_REQUESTED="A review was sent to its agent. The detail is the summary.",
    SENT_BACK="An action sent it back to its agent. The detail is the action's kind.",
    MERGED="Its work was put in its base. The detail is the commit.",
    ARCHIVED="It was archived.",
    UNARCHIVED="It was brought back.",
)
publish_enum(
    refusals.Code,
    "ErrorCode",
    "Why a request was refused.",
    INVALID="A value cannot be used. The message says why.",
    NOT_FOUND="Missing, or not the caller's to see: the two look the same.",
    FORBIDDEN="The token's role does not allow it.",
    STALE="The board is no longer as the caller saw it.",
    LIMIT_EXCEEDED="A text or a list is too long.",
    CAPACITY_CONFLICT="The step and its feeder are both full.",
    STEP_NOT_EMPTY="A step or workflow that still has tasks cannot be deleted.",
    TASK_QUEUED="A task that is queued cannot be started.",
    QUEUE_FULL="The session's queue holds as many messages as the workspace allows.",
    QUEUE_EMPTY="There is no message to send.",
    QUEUE_CHANGED="A reorder did not list exactly the present entries.",
    ENTRY_NOT_FOUND="The message has been sent or removed.",
    SEND_NOW_CONFLICT="A Send Now or a Cancel is already under way.",
    SESSION_NOT_PROMPTABLE="The session has ended, or cannot begin a turn now.",
    CURSOR_EXPIRED="The event log no longer goes back to the cursor.",
)
publish_enum(
    TurnState,
    "TurnState",
    "How far a turn has got.",
    DUE="It waits for a runner, or for its next try.",
    STARTING="A runner is getting the agent ready.",
    RUNNING="Its prompt has been handed over.",
    DONE="It ended well.",
    FAILED="It ended in an error, a refusal or a limit.",
    CANCELLED="Cancel, Send Now or an archive stopped it.",
    INTERRUPTED="Its server stopped, or its profile was paused.",
)
publish_enum(
    QuestionKind,
    "QuestionKind",
    "What an agent can ask.",
    PERMISSION="Whether it may make a tool call.",
    CLARIFICATION="A form to fill in.",
)
publish_enum(
    ToolKind,
    "ToolKind",
    "The Agent Client Protocol's kinds of tool call.",
    READ="Reading files.",
    SEARCH="Searching them.",
    EDIT="Changing them.",
    DELETE="Deleting them.",
    MOVE="Moving them.",
    EXECUTE="Running commands, which can do all the rest.",
    FETCH="Reading from the network.",
    THINK="Reasoning or planning.",
    SWITCH_MODE="Changing its own mode.",
    OTHER="Anything else.",
)
publish_enum(
    OtherTools,
    "OtherTools",
    "What happens to a request that a profile does not allow unasked.",
    ASK="The turn waits for a person.",
    DENY="It is denied at once, and questions are declined.",
)
publish_enum(
    SandboxMode,
    "SandboxMode",
    "When a profile's agent is confined.",
    AUTO="If it has no wrapper, and is allowed anything unasked or has nobody to ask.",
    ON="Always, with its wrapper if it has one.",
    OFF="Never. It can do whatever the server's user can.",
)
publish_enum(
    BoardAccess,
    "BoardAccess",
    "Which tasks a profile's agent can change. It reads its whole workspace, and never deletes.",
    OWN="Its own task, and the tasks that it made.",
    WORKSPACE="Any task of its workspace.",
)
publish_enum(
    Confinement,
    "Confinement",
    "What keeps an agent to its task, or why nothing does.",
    SANDBOX="It runs in the sandbox.",
    WRAPPER="It runs through its executor's wrapper, and is as confined as that makes it.",
    ATTENDED="It is not confined, because it asks a person before it acts.",
    OFF="It is not confined, because the owner has turned its profile's sandbox off.",
)
publish_enum(
    Origin,
    "MessageOrigin",
    "Who or what sent a message.",
    USER="A person.",
    AGENT="An agent.",
    WORKFLOW="A step, as a reminder to signal.",
    SERVER="The server, after a turn was interrupted.",
    AUTOMATION="A watch.",
)
publish_enum(
    SendNowScope,
    "SendNowScope",
    "What Send Now takes.",
    ENTRY="One entry.",
    ALL="Every entry, joined into one prompt.",
)
publish_enum(
    SignIn,
    "SignIn",
    "How a connection's secret is sent.",
    BEARER="As a bearer token.",
    BASIC="As the password of its username.",
    HEADER="As the whole value of its header.",
)
publish_enum(
    PullRequestState,
    "PullRequestState",
    "What has become of a pull request, as far as a watch has seen.",
    OPEN="It is open.",
    MERGED="It was merged.",
    CLOSED="It was closed without a merge.",
)
publish_enum(
    AgentStatus,
    "AgentStatus",
    "What came of starting a profile's agent.",
    READY="It opened a session.",
    NOT_CHECKED="It runs elsewhere, so it was not started.",
    SIGNED_OUT="It needs to be signed in.",
    FAILED="It is missing or too old, lacks the profile's model or effort, or broke down.",
)
