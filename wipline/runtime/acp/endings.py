"""Decides whether a turn that was not cancelled ended well. An agent's `end_turn` does not say so."""

from wipline.runtime.acp.errors import failure_in, failure_of
from wipline.runtime.acp.turns import Turn
from wipline.runtime.acp.types import ContextFull, OutOfService, TurnEnd

_ENDED_BADLY = {
    "max_tokens": "The agent reached its limit of tokens.",
    "max_turn_requests": "The agent reached its limit of requests for one turn.",
    "refusal": "The agent refused the prompt.",
}


def ending_of(turn: Turn, stop_reason: str, reported_error: str | None, *, must_answer: bool) -> TurnEnd:
    """Raises an error that concerns more than this turn."""
    if stop_reason != "end_turn" and not reported_error:
        error = _ENDED_BADLY.get(stop_reason, f"The agent stopped early: {stop_reason[:100]}.")
        return TurnEnd(error=error, last_message=turn.last_message)
    failure = (
        failure_of(reported_error)
        if reported_error
        else failure_in(turn.closing_text, is_only_text=not turn.has_earlier_text)
    )
    if isinstance(failure, OutOfService | ContextFull):
        raise failure
    if failure:
        return TurnEnd(error=str(failure))
    if must_answer and turn.is_empty:
        return TurnEnd(error="The agent ended its turn without doing or saying anything.")
    return TurnEnd(last_message=turn.last_message)
