"""Decides whether a turn ended well, and tells errors that pause a profile, and a full context, from the
rest.
"""

import re
from datetime import datetime

from acp import RequestError

from wipline.runtime.acp.messages import as_json
from wipline.runtime.acp.retry_times import seconds_until_retry
from wipline.runtime.acp.turns import Turn
from wipline.runtime.acp.types import ContextFull, Outage, OutOfService, RateLimited, SignedOut, TurnEnd
from wipline.runtime.agents.processes import AgentFailed

MAX_ERROR_LENGTH = 2_000

_ENDED_BADLY = {
    "max_tokens": "The agent reached its limit of tokens.",
    "max_turn_requests": "The agent reached its limit of requests for one turn.",
    "refusal": "The agent refused the prompt.",
}

# The protocol's own codes, and the HTTP statuses that some agents pass on as codes.
_SIGN_IN_CODES = {-32000, 401}
_QUOTA_CODES = {-32003, 402}
_OUTAGE_CODES = {408, *range(500, 600)}

_STATUS = r"(?:status|code|error|http|rejected)\W{1,4}"
_CONTEXT = re.compile(
    r"(?:prompt|input|conversation) is too long|context.?(?:length.exceeded|overflow)|maximum context length"
    r"|(?:exceeds?|overflow|out of room in) (?:the )?(?:model(?:'s)? )?context (?:window|limit)"
    r"|input token count .{0,20}exceeds",
    re.I,
)
_SIGN_IN = re.compile(
    r"unauthori[sz]ed|unauthenticated|authentication.(?:error|failed|required)|ProviderAuthError"
    r"|(?:invalid|incorrect|missing).(?:x-)?api.key|api.key (?:is )?(?:missing|invalid|not valid|expired)"
    r"|run /login|not (?:logged|signed) in|(?:log|sign) ?in again|token (?:has |is )?(?:expired|been revoked)"
    rf"|{_STATUS}401\b",
    re.I,
)
_QUOTA = re.compile(
    r"(?<!not your )(?:usage|spend|spending|billing|credit|budget).?(?:limit|cap)"
    r"|(?<!disk )(?<!check )quota(?![a-z])"
    r"|hit your (?:\w+ )?limit|(?:hour|daily|weekly|monthly|session) (?:limit|cap)"
    r"|credit balance|insufficient.(?:credits?|balance|funds)|billing.error|payment required"
    rf"|out of (?:credits|extra usage)|{_STATUS}402\b",
    re.I,
)
_RATE = re.compile(rf"rate.?limit|too many requests|resource.(?:has been )?exhausted|{_STATUS}429\b", re.I)
_OUTAGE = re.compile(
    r"overloaded|high demand|at capacity|server.(?:had an )?error|(?:service|temporarily) unavailable"
    r"|bad gateway|gateway time.?out|request timed out|connection (?:error|failed|refused|reset)"
    r"|(?:unable to|cannot) connect|fetch failed|stream disconnected|error sending request"
    rf"|ECONN(?:REFUSED|RESET)|ENOTFOUND|EAI_AGAIN|ETIMEDOUT|{_STATUS}5\d\d\b",
    re.I,
)

# The words above also occur in honest answers. Ordinary text must have an error's exact shape.
_NOTICE = re.compile(
    r"Claude (?:AI )?usage limit reached(?:\|\d+|\. Your limit will reset at .{1,60})"
    r"|(?:You['\u2019]ve hit your (?:\w+ )?limit|You['\u2019]re out of extra usage"
    r"|(?:\d+-hour|Weekly|Session) limit reached) [·∙] .{1,120}"
    r"|You['\u2019]ve hit your usage limit\.(?: (?:Upgrade|Visit|To get|Try again) .{1,300})?"
    r"|Credit balance is too low\.?"
    r"|(?:Invalid API key|Not logged in|OAuth token (?:revoked|has expired)) · .{1,60}"
)
_LIMIT = (
    r"(?:(?:hourly|daily|weekly|monthly|API) )?(?:(?:spend|spending|usage|rate|billing) (?:cap|limit)|quota)"
)
_SHORT_NOTICE = re.compile(
    rf"(?:Error: )?(?:(?:(?:Your|The) )?{_LIMIT} (?:has been |was )?(?:reached|exceeded|exhausted)"
    rf"|You(?:['\u2019]ve| have)? (?:hit|reached|exceeded|exhausted) your (?:current )?{_LIMIT}"
    r"|Prompt is too long|Overloaded)"
    r"(?: for (?:today|(?:this|the) \w+))?"
    r"(?:[.!]|[.,:]? (?:[·∙(-] ?)?(?:resets?|please|try again|retry|check|upgrade|visit|contact)\b.{0,300})?",
    re.I,
)
_API_ERROR = re.compile(
    r"(?:Failed to authenticate\. |Please run /login · )?\[?API Error(?:: | \()(?:\d{3}\b:? ?)?+(?P<rest>.*)",
    re.S,
)
_TALK_ABOUT_AN_ERROR = re.compile(
    r"^(?:is|was|[Ff]ixed)\b|^[^.\n{]*\b(?:means|indicates)\b|\bI(?:['\u2019]ve)? [a-z]"
)


def failure_from(error: RequestError) -> AgentFailed:
    """Classifies the error with which an agent answered a request."""
    detail = error.data if isinstance(error.data, str) else as_json(error.data) if error.data else ""
    return failure_of(f"{error} {detail}", error.code)


def failure_in(text: str, *, is_only_text: bool) -> AgentFailed | None:
    """Returns the failure that a turn's closing text reports, or None if it is an ordinary answer."""
    text = text.strip()
    # A quota mostly runs out in the middle of the work, and these notices can be nothing else.
    if _NOTICE.fullmatch(text):
        return failure_of(text)
    found = _API_ERROR.fullmatch(text)
    is_an_api_error = found and not _TALK_ABOUT_AN_ERROR.search(found["rest"])
    if not (is_only_text and (is_an_api_error or _SHORT_NOTICE.fullmatch(text))):
        return None
    failure = failure_of(text)
    if isinstance(failure, OutOfService):
        failure.may_be_the_prompt = True
    return failure


def failure_of(words: str, code: int | None = None) -> AgentFailed:
    """Classifies words that are known to be an error's, such as a spent quota or a missing sign-in."""
    words = words.strip()[:MAX_ERROR_LENGTH]
    retry_after = seconds_until_retry(words, datetime.now().astimezone())
    if code in _QUOTA_CODES or _QUOTA.search(words):
        return OutOfService(f"The agent has reached a limit of its account: {words}", retry_after)
    if code == 429 or _RATE.search(words):
        return RateLimited(f"The agent has reached a rate limit: {words}", retry_after)
    if code in _SIGN_IN_CODES or _SIGN_IN.search(words):
        return SignedOut(f"The agent needs to be signed in: {words}")
    if _CONTEXT.search(words):
        return ContextFull(
            f"The agent's context is full, so its next turn begins a new conversation: {words}"
        )
    if code in _OUTAGE_CODES or _OUTAGE.search(words):
        return Outage(f"The agent's model is not answering: {words}", retry_after)
    return AgentFailed(f"The agent reported an error: {words}")


def ending_of(turn: Turn, stop_reason: str, reported_error: str | None, *, must_answer: bool) -> TurnEnd:
    """Decides how a turn that was not cancelled ended, since an agent's `end_turn` does not mean that it went
    well.

    It raises an error that concerns more than this turn.
    """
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
