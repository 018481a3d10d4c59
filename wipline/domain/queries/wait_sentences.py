"""What each wait is for, and what would end it. The board's catalogues translate these texts."""

from enum import Enum


def N_(text: str) -> str:
    """Marks a text for Babel's extractor, which knows this name."""
    return text


class Sentence(Enum):
    QUEUED = N_(
        "Queued for %(step)s, which is at its limit of %(limit)s. "
        "It is admitted in its turn as tasks leave, or when the limit is raised."
    )
    TO_BE_PULLED = N_(
        "It waits to be pulled into %(step)s, which is at its limit of %(limit)s. "
        "That happens in its turn as tasks leave, or when the limit is raised."
    )
    BACK_PRESSURE = N_(
        "%(step)s admits nothing while %(later)s has %(count)s or more queued. "
        "Move tasks on from %(later)s to release it."
    )
    BLOCKED = N_("Blocked by %(tasks)s. Complete, archive or delete each, or remove the dependency.")
    HELD = N_("It is held in %(step)s. Release the hold, or move it.")
    HELD_IN_ITS_QUEUE = N_(
        "Queued for %(step)s, and admitted in its turn. Its hold only keeps another step from pulling it."
    )
    NEEDS_APPROVAL = N_("It comes from a source that is not trusted. Read it, and approve it.")
    AT_A_GATE = N_("Its move to %(step)s needs approval. Approve it, or send a message to ask for changes.")
    NEEDS_ANSWER = N_("Its agent has asked a question. Answer it, or cancel the turn.")
    NEEDS_SIGNAL = N_("%(step)s waits for the signal that its work is complete. Give it, or start the agent.")
    AUTO_RUN_OFF = N_("Messages wait, and Auto-run is off. Turn it on, or send one now.")
    MESSAGE_BEING_EDITED = N_("Its next message is being edited. It runs when the edit ends.")
    PROFILE_FULL = N_(
        "The profile %(profile)s is at its cap of %(limit)s. "
        "It starts in its turn as other turns end, or when the cap is raised."
    )
    PROFILE_PAUSED = N_(
        "The profile %(profile)s met a limit, an outage or a sign-in error. "
        "It tries again later, or when it is resumed."
    )
    PROFILE_STOPPED = N_("The profile %(profile)s is paused until a person resumes it.")
    WORKSPACE_PAUSED = N_(
        "The workspace was restored from a backup, and this work may have been done since. "
        "It goes on when the server's owner resumes the workspace."
    )
    HOST_OFFLINE = N_(
        "Its folder is on %(host)s, where no server is running. Start one, or give the folder up."
    )
    NO_HOST = N_("Nothing that runs agents is up. Start wipline worker, or a server without --no-agents.")
    LAUNCH_FAILED = N_("Its agent could not be started. Correct the cause, and start it again.")
    TURN_FAILED = N_("Its agent's last turn failed. Send a message, or start it again.")
    TURN_CANCELLED = N_("Its last turn was cancelled. Send a message, or start it again.")
    ACTION_FAILED = N_("An action of its workflow failed. Start it to try again, or move it.")
    ACTION_WAITING = N_("An action of its workflow waits. %(text)s")
    LOOP_GUARD = N_("It made %(count)s automatic moves in a row. Any change by a person releases it.")
    WIDER_PROFILE = N_(
        "An agent made or steered it, and it would run under a profile with more rights than that agent's. "
        "Read it, and approve it."
    )
    BEYOND_A_GATE = N_(
        "An agent made or steered it, and it is beyond a gate that the agent had not passed. "
        "Read it, and approve it."
    )
    OTHER_WORKFLOW = N_("An agent from another workflow made or steered it. Read it, and approve it.")
    OTHER_REPOSITORY = N_(
        "An agent that works on another repository or base branch made or steered it. "
        "Read it, and approve it."
    )
    OUTSIDE_A_LIMIT = N_(
        "An agent from a limited step would set it to work where no limit holds. Read it, and approve it."
    )
    OUT_OF_PLAN_MODE = N_(
        "An agent in plan mode made or steered it, and it would run outside plan mode. "
        "Read it, and approve it."
    )
    BUDGET_SPENT = N_(
        "Its budget of %(limit)s turns with no person is spent. Start it, or send a message, to refill it."
    )
    TIME_SPENT = N_("A turn on its budget worked too long with no person. Start it, or send a message.")
    TOKENS_SPENT = N_("Its budget of %(limit)s tokens is spent. Raise it in the profile %(profile)s.")
    COST_SPENT = N_("Its cost budget of %(limit)s is spent. Raise it in the profile %(profile)s.")
    DAY_SPENT = N_(
        "The profile %(profile)s has spent its budget for the day. "
        "It goes on at midnight UTC, or when the budget is raised or the profile is resumed."
    )
