from datetime import UTC, datetime

import pytest
from acp import RequestError

from wipline.runtime.acp.errors import failure_from, failure_in
from wipline.runtime.acp.retry_times import seconds_until_retry
from wipline.runtime.acp.types import ContextFull, Outage, OutOfService, RateLimited, SignedOut
from wipline.runtime.agents.processes import AgentFailed

NOW = datetime(2026, 12, 31, 12, tzinfo=UTC)
HOUR = 3_600


@pytest.mark.parametrize(
    ("code", "message", "data", "expected"),
    [
        (-32000, "Authentication required", None, SignedOut),
        (429, "Try again later.", None, RateLimited),
        (-32603, "Internal error", {"codex_error_info": "usage_limit_exceeded"}, OutOfService),
        (-32603, "Internal error", {"http_status_code": 401}, SignedOut),
        (-32603, "Internal error: You've hit your limit · resets 7pm (UTC)", None, OutOfService),
        (-32603, "Internal error: Your credit balance is too low", None, OutOfService),
        (-32603, "Internal error: Disk quota exceeded", None, AgentFailed),
        (-32603, "Internal error: context limit reached at line 429", None, AgentFailed),
        (-32603, "Internal error: unclosed quotation", None, AgentFailed),
        (-32004, "Overloaded", None, Outage),
        (429, "Resource has been exhausted (e.g. check quota).", None, RateLimited),
        (503, "Try later.", None, Outage),
        (-32603, "Internal error: API Error: Connection error.", None, Outage),
        (-32603, "Internal error: Prompt is too long", None, ContextFull),
        (400, "That field is unknown.", None, AgentFailed),
    ],
)
def test_an_error_is_told_by_its_code_or_its_words(code, message, data, expected):
    assert type(failure_from(RequestError(code, message, data))) is expected


@pytest.mark.parametrize(
    "text",
    [
        "Claude AI usage limit reached|1760000400",
        "Claude usage limit reached. Your limit will reset at 5pm (Europe/Warsaw).",
        "You've hit your limit · resets Apr 23 at 4pm (America/Recife)",
        "You've hit your usage limit. Try again at 3:05 PM.",
        "5-hour limit reached ∙ resets 3pm",
        "Invalid API key · Please run /login",
        "Credit balance is too low",
    ],
)
def test_an_agents_own_notice_is_recognised_even_after_some_work(text):
    assert isinstance(failure_in(text, is_only_text=False), OutOfService)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('API Error: 401 {"error":{"type":"authentication_error"}} · Please run /login', SignedOut),
        ("API Error: Rate limit reached", RateLimited),
        ("API Error: 429 status code (no body)", RateLimited),
        ('API Error: 529 {"error":{"type":"overloaded_error"}}', Outage),
        ("API Error (Request timed out.)", Outage),
        ("Spending cap reached", OutOfService),
        ("Spending cap reached resets 11pm", OutOfService),
        ("You have exceeded your monthly quota. Please upgrade your plan.", OutOfService),
        ("Error: Rate limit exceeded. Try again later.", RateLimited),
        ("Prompt is too long", ContextFull),
        ("Spending cap reached for this month.", OutOfService),
        ("API Error: 400 due to tool use concurrency issues. Run /rewind to recover.", AgentFailed),
        ("API Error: 400 messages.1.content.0: unexpected field", AgentFailed),
        ("API Error: 500 An error occurred when processing the request.", Outage),
        ("API Error: fetch failed", Outage),
        ("API Error: Server is limiting requests (not your usage limit) · Rate limited", RateLimited),
        ("API Error: 400 The request has a field that this model does not take. Remove it.", AgentFailed),
        (f'API Error: 400 {{\n  "message": "{"x" * 5_000}"\n}}', AgentFailed),
        ("API Error: 502 <html>\n<body>Bad Gateway</body>\n</html>", Outage),
    ],
)
def test_an_api_error_is_recognised_only_as_a_turns_only_text(text, expected):
    assert type(failure_in(text, is_only_text=True)) is expected
    assert failure_in(text, is_only_text=False) is None


@pytest.mark.parametrize(
    "text",
    [
        "I added a rate limit, and the endpoint now answers 429.",
        "Rate limit exceeded errors are now retried.",
        "401 Unauthorized",
        "API Error: 401 is what you get with no key.",
        "API Error: 429 Too Many Requests means that you should slow down.",
        "API Error handling now covers quota errors.",
        'API Error: 429 {"error": "rate_limit"}\n\nThat was the log. I have added a retry.',
        'The test prints "Credit balance is too low".',
        "Credit balance is too low is now shown in red.",
        "You've hit your limit of three retries, so the job stops.",
        "Spending cap reached is the new banner's text.",
        "Quota exceeded. That was the bug, and it is fixed.",
        "API Error: Timeouts were swallowed. I have fixed the handler.",
        "API Error: 500 Fixed. The handler now returns 404.",
        "Invalid API key errors now say what to do.",
    ],
)
def test_talk_about_errors_is_not_an_error(text):
    assert failure_in(text, is_only_text=True) is None


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("Please try again in 250ms.", 0.25),
        ("Try again in 2 days 3 hours 1 minute.", 51 * HOUR + 60),
        ("Your quota will reset after 1h2m3s.", HOUR + 123),
        ('{"retryDelay":"34s"}', 34),
        ('{"resets_in_seconds":13872}', 13_872),
        ("Retry after 5 minutes", 300),
        (f"usage limit reached|{int(NOW.timestamp()) + 60}", 60),
        ('{"resetsAt":"2026-12-31T14:00:00Z"}', 2 * HOUR),
        ('{"retryAfter":"2026-12-31T14:00:00+01:00"}', HOUR),
        ("resets 7:30pm (Asia/Kolkata)", 2 * HOUR),
        ("resets 12am", 12 * HOUR),
        ("resets Jan 1 at 4pm (UTC)", 28 * HOUR),
        ("try again at Jan 2nd, 2027 1:00 PM", 49 * HOUR),
        ("resets 11:59am", None),
        ("resets 7pm (No/Where)", None),
        ("resets Feb 31 at 7pm", None),
        ("usage limit reached|1000000000", None),
        ("try again in 9999 days", None),
        ("Try again later.", None),
    ],
)
def test_the_time_to_try_again_is_read_from_the_error(text, seconds):
    assert seconds_until_retry(text, NOW) == seconds
