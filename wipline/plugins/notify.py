"""The `notify` listener, which sends alerts to chat, mail or a phone through Apprise."""

import logging
import re
from importlib.util import find_spec
from typing import Any, Self
from urllib.parse import unquote

from pydantic import BaseModel, Field, HttpUrl, model_validator

from wipline.plugins import Event, Failed, Listener, ListenerContext, hookimpl

SEND_SECONDS = 20
BAD_ADDRESS_RETRY_SECONDS = 60
TITLE_CHARACTERS = 120

_HEADINGS = {
    "QUESTION": "Question",
    "APPROVAL": "Needs approval",
    "FAILURE": "Failed",
    "BUDGET_SPENT": "Budget spent",
    "STALLED": "Stalled",
}
_MENTION = re.compile(r"(?<!\w)@(?=\S)|<(?=[!#@])")


class NotifySettings(BaseModel, frozen=True):
    """The secret is one Apprise URL, such as ntfys://topic or slack://token/channel."""

    board_url: HttpUrl | None = Field(
        default=None,
        title="Address of the board",
        description="Where the links lead. Without it, they work only on the server's own machine.",
    )

    @model_validator(mode="after")
    def _has_apprise(self) -> Self:
        if find_spec("apprise") is None:
            raise ValueError('it needs Apprise. Run pip install "wipline[notify]", and restart the server')
        return self


def _without_mentions(text: str) -> str:
    """Breaks up `@everyone` and its kin with an invisible character, since a title can be a stranger's."""
    return _MENTION.sub("\\g<0>\u200b", text)


def _without_parts_of(url: str, text: str) -> str:
    """Masks each part of an Apprise URL that could be a token or a password."""
    for part in re.findall(r"[^/:@?&=#]{4,}", url.partition("://")[2]):
        text = text.replace(part, "[secret]").replace(unquote(part), "[secret]")
    return text


def _message_for(event: Event, board_url: str) -> tuple[str, str]:
    """Returns a notification's title and its body."""
    alert, task = event.data["alert"], event.data.get("task")
    name = task["title"] if task else event.data["agentProfile"]["name"]
    path = f"tasks/{task['id']}" if task else f"workspaces/{event.workspace_id}/needs-you"
    title = " ".join(f"{_HEADINGS[alert['kind']]}: {name}".split())[:TITLE_CHARACTERS]
    return _without_mentions(title), f"{_without_mentions(alert['text'])}\n\n{board_url.rstrip('/')}/{path}"


class NotifyListener(Listener[NotifySettings]):
    kind = "notify"
    settings_type = NotifySettings
    needs_secret = True
    alerts_only = True

    async def hear(self, settings: NotifySettings, event: Event, context: ListenerContext) -> None:
        # Here, because it is optional and slow to import.
        import apprise

        # Its warnings can quote parts of the URL. They reach the listener's error, without those parts.
        logging.getLogger(apprise.LOGGER_NAME).propagate = False
        url = str(context.secret)
        # It cannot keep a redirect to one origin, and would take the message and its headers along.
        asset = apprise.AppriseAsset(app_id="Wipline", app_desc="Wipline", http_redirects=False)
        services = apprise.Apprise(asset=asset)
        # With two, a failure of one would have the other told again at every try.
        if not services.add(url) or len(services) != 1:
            raise Failed(
                "The secret is not one Apprise URL. Correct it and restart. Give each URL its own listener.",
                retry_after=BAD_ADDRESS_RETRY_SECONDS,
            )
        title, body = _message_for(event, str(settings.board_url or context.board_url))
        kind = (
            apprise.NotifyType.FAILURE
            if event.data["alert"]["kind"] == "FAILURE"
            else apprise.NotifyType.INFO
        )
        with services.notify(body, title, kind, apprise.NotifyFormat.TEXT, timeout=SEND_SECONDS) as result:
            if not result:
                cause = _without_parts_of(url, " ".join(entry.message for entry in result.logs()))
                raise Failed(f"{services[0].service_name} did not accept the notification. {cause}")


@hookimpl
def wipline_listeners() -> list[Listener[Any]]:
    return [NotifyListener()]
