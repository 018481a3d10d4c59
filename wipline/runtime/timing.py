"""The time limits and waits of background work."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Timing:
    """How long background work may take, and how long it waits, in seconds. Tests shorten these."""

    lease: float = 10
    """How long a lease lasts. Its holder renews it three times as often."""
    prepare: float = 30 * 60
    """The limit for making a workplace, or for a plugin's action. A first clone can be slow."""
    slow_workplace: float = 5
    """How long an agent whose workplace is still being made keeps others from starting."""
    agent_start: float = 120
    """The limit from the start of an agent's process until it is ready for a prompt."""
    launch_back_off: float = 2
    stall: float = 2 * 60
    """The silence after which a turn is shown as stalled."""
    hang: float = 30 * 60
    """The silence after which a turn fails."""
    longest_turn: float = 4 * 60 * 60
    """How long a turn may work with no answer from a person."""
    usage_report: float = 1
    """The wait before a running turn's usage is counted, so that a turn which is about to end is left to."""
    cancel_grace: float = 10
    idle: float = 5 * 60
    pause: float = 15 * 60
    """The pause of a profile that is out of quota or signed out, if its agent names no time."""
    short_pause: float = 5
    """The pause for a rate limit or an outage. It grows towards `pause` while they repeat."""
    agent_check: float = 60
    """The limit for an agent to get ready when it is started only to be checked."""
    poll: float = 600
    """The limit for a poll, or for a listener's page of events."""
    http_waits: tuple[float, ...] = (1, 4)
    """The waits between a poll's tries of a request that got no answer, or a server's error."""
    webhook_to_poll: float = 5
    """The wait from a webhook to its poll, so that a burst makes one and the source's search catches up."""
    listener_back_off: float = 1
    index_delay: float = 2
    """The wait from a change until the text index is looked at, so that a burst of changes makes one look."""
