"""The `webhook` watcher and listener, which take tasks in and post events out, as Standard Webhooks."""

import base64
import json
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, Field, HttpUrl, ValidationError, model_validator
from standardwebhooks import Webhook, WebhookVerificationError

from wipline.plugins import (
    Delivery,
    Event,
    Failed,
    Listener,
    ListenerContext,
    Repository,
    Watcher,
    WorkItem,
    WrongSignature,
    hookimpl,
)

SHORTEST_KEY = 24
BAD_KEY_RETRY_SECONDS = 60

_LIKE_A_TOKEN = re.compile(r"[A-Za-z0-9]{20}|(?=[\w-]*\d)[\w-]{20}")


def _signer(secret: str | None) -> Webhook:
    try:
        key = base64.b64decode(f"{(secret or '').removeprefix('whsec_')}==")
    except ValueError:
        key = b""
    if len(key) < SHORTEST_KEY:
        raise Failed(
            "The webhook's secret is not a key. Make one with: echo whsec_$(openssl rand -base64 32)",
            retry_after=BAD_KEY_RETRY_SECONDS,
        )
    return Webhook(key)


class NoSettings(BaseModel, frozen=True):
    """There are no settings."""


class _Posted(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    title: str
    description: str = ""
    url: str | None = None
    id: str | None = None
    author: str | None = None
    repository: str | None = None
    trusted: bool = False
    watch: str | None = None


def _require_meant_for_this_watch(posted: _Posted, delivery: Delivery) -> None:
    """Refuses a message that may be meant for another watch, since the standard does not sign the address."""
    if posted.watch is None and delivery.is_secret_shared:
        raise Failed(
            "Another watch has the same secret. Give each its own, "
            f'or put "watch": "{delivery.watch_id}" in the body.',
            retry_after=BAD_KEY_RETRY_SECONDS,
        )
    if posted.watch not in (None, delivery.watch_id):
        raise WrongSignature("The message is for another watch.")


class WebhookWatcher(Watcher[NoSettings]):
    kind = "webhook"
    settings_type = NoSettings

    def check_secret(self, secret: str) -> None:
        _signer(secret)

    def receive(self, settings: NoSettings, delivery: Delivery) -> Iterator[WorkItem]:
        try:
            _signer(delivery.secret).verify(delivery.body, dict(delivery.headers), json_parse=False)
            posted = _Posted.model_validate_json(delivery.body.decode("utf-8-sig", "replace"))
        except WebhookVerificationError as error:
            raise WrongSignature(str(error)) from None
        except ValidationError as error:
            first = error.errors()[0]
            raise Failed(
                f"{'.'.join(map(str, first['loc'])) or 'The body'}: {first['msg']}. "
                f"Send a JSON object with some of: {', '.join(_Posted.model_fields)}."
            ) from None
        _require_meant_for_this_watch(posted, delivery)
        # A replay has the same id, which is signed, so it finds its task made already.
        yield WorkItem(
            external_id=f"webhook:{delivery.watch_id}:{posted.id or delivery.headers['webhook-id']}",
            repository=Repository(name=posted.repository) if posted.repository else None,
            **posted.model_dump(exclude={"id", "repository", "watch"}),
        )


def _without_credential(url: HttpUrl) -> HttpUrl:
    if url.username or url.password or url.query or url.fragment or _LIKE_A_TOKEN.search(url.path or ""):
        raise ValueError(
            "this address would be stored, and its user, query or path may hold a secret. "
            "Put it in one of the server's environment variables, and name that variable instead"
        )
    return url


class ReceiverSettings(BaseModel, frozen=True):
    url: Annotated[HttpUrl, AfterValidator(_without_credential)] | None = Field(
        default=None, description="Where each event is posted. It is stored, and admins can read it."
    )
    url_variable: str | None = Field(
        default=None,
        pattern=r"^[A-Za-z_][A-Za-z0-9_]*$",
        title="Variable with the address",
        description="For an address that is a secret: the server's environment variable that holds it.",
    )

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if (self.url is None) == (self.url_variable is None):
            raise ValueError("give either the address or the variable that holds it")
        return self

    def address(self) -> HttpUrl:
        try:
            return self.url or HttpUrl(os.environ.get(str(self.url_variable), "").strip())
        except ValidationError:
            raise Failed(
                f"{self.url_variable} is not set to an http(s) address for the server. Set it and restart."
            ) from None


class WebhookListener(Listener[ReceiverSettings]):
    kind = "webhook"
    settings_type = ReceiverSettings
    needs_secret = True

    async def hear(self, settings: ReceiverSettings, event: Event, context: ListenerContext) -> None:
        subject, _, verb = event.data["kind"].lower().rpartition("_")
        data = {"workspaceId": event.workspace_id, **event.data}
        body = json.dumps({"type": f"{subject}.{verb}", "timestamp": data["occurredAt"], "data": data})
        now = datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": event.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": _signer(context.secret).sign(event.id, now, body),
        }
        url = settings.address()
        # As a stream, so that an answer of any length is never read.
        async with context.http.stream(
            "POST", str(url), content=body, headers=headers, follow_redirects=False
        ) as answer:
            if not answer.is_success:
                raise Failed(f"{url.host} did not accept the event (HTTP {answer.status_code}).")


@hookimpl
def wipline_watchers() -> list[Watcher[Any]]:
    return [WebhookWatcher()]


@hookimpl
def wipline_listeners() -> list[Listener[Any]]:
    return [WebhookListener()]
