from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Timing:
    """In seconds."""

    lease: float = 10
    prepare: float = 30 * 60
    """For an executor to make a place, or for a plugin's action. A first clone can be slow."""
    slow_workplace: float = 5
    """After this, an agent whose place is still being made no longer keeps others from starting."""
    agent_start: float = 120
    """From the start of an agent's process until it is ready for a prompt."""
    launch_back_off: float = 2
    stall: float = 2 * 60
    """Silence after which a turn is shown as stalled."""
    hang: float = 30 * 60
    """Silence after which it fails."""
    cancel_grace: float = 10
    idle: float = 5 * 60
    pause: float = 15 * 60
    """For a profile that is out of quota or signed out, if its agent names no time."""
    short_pause: float = 5
    """For a rate limit or an outage. It grows towards `pause` while they repeat."""
    agent_check: float = 60
    """For an agent to get ready when it is started only to be checked."""
    poll: float = 600
    """For a poll, or for a listener's page of events."""
    http_waits: tuple[float, ...] = (1, 4)
    """Between a poll's tries of a request that got no answer, or a server's error."""
    webhook_to_poll: float = 5
    """From a webhook to its poll. A burst of them makes one, and the source's search has time to catch up."""
    listener_back_off: float = 1
