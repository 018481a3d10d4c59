"""Writes the address of a watch's webhook, and a command that posts to it."""

import json

from starlette.requests import Request

from wipline.domain.model.watches import Watch
from wipline.http.keys import is_secure

# It reads the key itself, since on a command line every user of the machine could see it.
_COMMAND = """\
python3 - <<'END'
import base64, hmac, json, os, time, uuid
from urllib.request import Request, urlopen

secret = os.environ[{variable}].strip()
key = base64.b64decode(secret.removeprefix("whsec_") + "==")
body = json.dumps({{"title": "A first task", "watch": {watch}}})
id, now = f"msg_{{uuid.uuid4().hex}}", str(int(time.time()))
digest = hmac.digest(key, f"{{id}}.{{now}}.{{body}}".encode(), "sha256")
headers = {{
    "content-type": "application/json",
    "webhook-id": id,
    "webhook-timestamp": now,
    "webhook-signature": "v1," + base64.b64encode(digest).decode(),
}}
address = {address}
print(urlopen(Request(address, body.encode(), headers)).read().decode())
END
"""


def address_of(watch: Watch, request: Request) -> str:
    """Returns the whole address of a watch's webhook, by the name under which the reader reached us."""
    return (
        f"{'https' if is_secure(request) else request.url.scheme}://{request.url.netloc}{watch.webhook_path}"
    )


def command_for(watch: Watch, request: Request) -> str:
    """Returns a shell command that makes a task through a `webhook` watch."""
    values = {
        "variable": watch.webhook_secret_variable,
        "watch": watch.id,
        "address": address_of(watch, request),
    }
    return _COMMAND.format_map({name: json.dumps(value) for name, value in values.items()})
