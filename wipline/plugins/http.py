"""Gives plugins an HTTP client that signs in and retries, and turns a service's refusals into `Failed`."""

import base64
import json
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from types import TracebackType
from typing import Any, Literal

import httpx2
import stamina
import structlog

from wipline.plugins.base import Failed

TIMEOUT_SECONDS = 30
UNSTATED_WAIT_SECONDS = 60
LONGEST_QUOTE = 300

_SMALLEST_EPOCH_MILLISECONDS = 10**11
_SECRETS = "wipline.secrets"
# What reading a document of another shape raises.
_MISREADINGS = (AttributeError, LookupError, RecursionError, TypeError, ValueError, httpx2.InvalidURL)

log = structlog.get_logger()

# Its own hooks would log each retry, with a failure whose secrets nothing has masked yet.
stamina.instrumentation.set_on_retry_hooks(())


@dataclass(frozen=True, kw_only=True)
class Service:
    """An outside service: its address, the variable that holds its secret, and how that is sent."""

    url: str
    secret_variable: str | None = None
    sign_in: Literal["BEARER", "BASIC", "HEADER"] = "BEARER"
    username: str | None = None
    """The name that goes with the secret, for BASIC."""
    header: str | None = None
    """The header whose whole value is the secret, for HEADER."""

    def credential(self, secret: str) -> tuple[str, str]:
        """Returns the name and the value of the header that signs a request in."""
        if self.sign_in == "BASIC":
            return "Authorization", f"Basic {base64.b64encode(f'{self.username}:{secret}'.encode()).decode()}"
        return (
            (str(self.header), secret) if self.sign_in == "HEADER" else ("Authorization", f"Bearer {secret}")
        )


class Client(httpx2.AsyncClient):
    """An HTTP client that sends a service's secret to that service alone.

    It raises `Failed` for no answer, a server's error and a rate limit. Unless the service said how long to
    wait, it first tries again after each of `waits`, which are in seconds. It also raises `Failed` for a
    redirect to another origin, and at the end of its `with` block for an answer that could not be read.
    """

    def __init__(self, service: Service | None, secret: str | None, waits: Sequence[float] = ()) -> None:
        super().__init__(
            base_url=service.url if service else "",
            headers={"User-Agent": "wipline"},
            timeout=TIMEOUT_SECONDS,
            event_hooks={"request": [self._sign_in]},
        )
        self._credential = service.credential(secret) if service and secret else None
        self._secrets = (self._credential[1].split()[-1], secret) if self._credential else ()
        self._waits = waits
        self._last_host: str | None = None

    async def __aexit__(
        self,
        exc_type: type[BaseException] | None = None,
        exc_value: BaseException | None = None,
        trace: TracebackType | None = None,
    ) -> None:
        await super().__aexit__(exc_type, exc_value, trace)
        if self._last_host and isinstance(exc_value, _MISREADINGS):
            # Not the error's text, which can quote a secret.
            frame = traceback.extract_tb(trace)[-1]
            where = {"error": type(exc_value).__name__, "at": f"{frame.filename}:{frame.lineno}"}
            log.warning("An answer could not be read", host=self._last_host, **where)
            raise Failed(
                f"The answer from {self._last_host} does not have the form that was expected. Check that the "
                "URL is that of the service's API. If it is, the server's log says where the plugin failed."
            ) from exc_value

    async def _sign_in(self, request: httpx2.Request) -> None:
        # A source's links can point anywhere.
        if self._credential and _origin_of(request.url) == _origin_of(self.base_url):
            name, value = self._credential
            request.headers[name] = value

    async def send(
        self, request: httpx2.Request, *, follow_redirects: Any = True, **options: Any
    ) -> httpx2.Response:
        for _ in range(self.max_redirects + 1):
            response = await self._send_with_retries(request, options | {"follow_redirects": False})
            response.extensions[_SECRETS] = self._secrets
            self._last_host = request.url.host
            if follow_redirects is False or not (following := response.next_request):
                return response
            await response.aclose()
            if (origin := _origin_of(following.url)) != _origin_of(request.url):
                raise Failed(
                    f"{request.url.host} redirected to {origin}, which is another address and was not asked. "
                    "If the service is there, correct the URL."
                )
            request = following
        raise Failed(f"{request.url.host} redirects without end. Check the URL.")

    async def _send_with_retries(self, request: httpx2.Request, options: dict[str, Any]) -> httpx2.Response:
        waits = iter(self._waits)

        def wait_after(error: BaseException) -> bool | float:
            may_pass = isinstance(error, Failed) and not error.retry_after and bool(request.url.host)
            return may_pass and next(waits, False)

        retrying = stamina.AsyncRetryingCaller(attempts=len(self._waits) + 1, timeout=None)
        return await retrying(wait_after, self._send_once, request, options)

    async def _send_once(self, request: httpx2.Request, options: dict[str, Any]) -> httpx2.Response:
        if not (host := request.url.host):
            raise Failed("The watch has no connection to send requests to. Give it one.")
        try:
            response = await super().send(request, **options)
        except httpx2.RequestError as error:
            raise Failed(
                f"No answer from {host} ({type(error).__name__}). Check the network and the URL."
            ) from None
        if response.status_code != 429 and not response.is_server_error:
            return response
        await response.aclose()
        if response.status_code == 429:
            raise rate_limited(response)
        raise Failed(
            f"{host} could not answer (HTTP {response.status_code}). If this goes on, check its status.",
            retry_after=_seconds_in(response.headers.get("retry-after", "")),
        )


def _origin_of(url: httpx2.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def json_of(response: httpx2.Response) -> Any:
    """Returns the JSON body of a successful answer. Any other raises `Failed`, with what to do about it."""
    host, status = response.url.host, response.status_code
    if response.is_success:
        with suppress(ValueError):
            return response.json()
        raise Failed(f"The answer from {host} is not JSON. Check the connection's URL.")
    advice = {
        401: "Put a valid secret in the connection's variable.",
        403: "Give the secret the right to read this.",
    }.get(status, "Check the settings and the connection's URL.")
    is_worth_quoting = "json" in response.headers.get("content-type", "")
    said = f": {_quote_of(response)}" if is_worth_quoting else ""
    raise Failed(f"{host} refused the request (HTTP {status}){said}. {advice}")


def _quote_of(response: httpx2.Response) -> str:
    """Returns the start of an answer's body, with the secret masked.

    The server masks only a whole secret, so it would miss one that is escaped, or that the cut divides.
    """
    text = response.text
    with suppress(ValueError):
        text = json.dumps(response.json(), ensure_ascii=False, separators=(",", ":"))
    for secret in response.extensions.get(_SECRETS, ()):
        text = text.replace(json.dumps(secret)[1:-1], "[secret]").replace(secret, "[secret]")
    return " ".join(text.split())[:LONGEST_QUOTE]


def rate_limited(response: httpx2.Response) -> Failed:
    """Returns the failure to raise for a rate limit, with the wait that the answer's headers give.

    The client does this for a 429. Call it for a service that says so with another status.
    """
    headers = response.headers
    # Every answer has the reset time of every budget, so one counts only when its budget is spent.
    resets = [
        _seconds_in(value)
        for name, value in headers.items()
        if name.endswith("-reset") and headers.get(name.replace("-reset", "-remaining"), "0") == "0"
    ]
    wait = _seconds_in(headers.get("retry-after", "")) or max(resets, default=0) or UNSTATED_WAIT_SECONDS
    return Failed(
        f"The rate limit of {response.url.host} is reached, for {wait:.0f} seconds or more. "
        "If this goes on, ask less often.",
        retry_after=wait,
    )


def _seconds_in(header: str) -> float:
    """Returns the seconds to wait that a header gives, or 0 if it gives none.

    Services give a wait or a moment: in seconds, in milliseconds, or as a date.
    """
    with suppress(ValueError):
        number = float(header)
        moment = number / 1000 if number > _SMALLEST_EPOCH_MILLISECONDS else number
        return max(1, moment - time.time() if moment > time.time() / 2 else moment)
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError):
            return max(1, parse(header).timestamp() - time.time())
    return 0
