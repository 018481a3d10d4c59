"""Finds the repository on GitHub that a checkout pushes to."""

import asyncio
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from wipline.plugins import Checkout, Failed
from wipline.plugins.github.api import HOSTED_SITE

_NAME = r"(?P<owner>[\w-]+)/(?P<name>[\w.-]+?)(\.git)?/?"
_FORMS = [
    re.compile(rf"(?P<scheme>https?)://([^/]*@)?(?P<host>[^/@]+)/([^?#]*/)?{_NAME}"),
    # The port is ssh's, so it says nothing about the API's.
    re.compile(rf"(ssh|git|git\+ssh)://([^/]*@)?(?P<host>[^/@:]+)(:\d+)?/{_NAME}"),
    re.compile(rf"([^/@]+@)?(?P<host>[^/@:]+):/?{_NAME}"),
]
_OTHER_NAMES = {"ssh.github.com": "github.com", "www.github.com": "github.com"}
_WHERE_GIT_FINDS_ITS_SETTINGS = re.compile(r"PATH|HOME|XDG_CONFIG_HOME|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)")


@dataclass(frozen=True)
class Origin:
    """A repository on GitHub, with the address of its installation's API."""

    api: str
    owner: str
    name: str


async def origin_of(checkout: Checkout) -> Origin:
    address = await asyncio.to_thread(_push_address, checkout.path) if checkout.path else checkout.url
    found = next(filter(None, (form.fullmatch(address or "") for form in _FORMS)), None)
    if found is None:
        # The address is not repeated, since it can hold a password.
        raise Failed(
            "The task's repository is not on GitHub. Give it a URL, or its folder an origin, "
            "such as https://github.com/my-org/my-app."
        )
    host = _OTHER_NAMES.get(found["host"].lower(), found["host"].lower())
    scheme = found.groupdict().get("scheme", "https")
    api = f"https://api.{host}" if HOSTED_SITE.fullmatch(host) else f"{scheme}://{host}"
    return Origin(api, found["owner"], found["name"])


def _push_address(folder: Path) -> str:
    """Returns the address that a folder's `origin` pushes to, or an empty text if there is none."""
    variables = {
        name: value for name, value in os.environ.items() if _WHERE_GIT_FINDS_ITS_SETTINGS.fullmatch(name)
    }
    # A folder that has lost its .git must not be taken for part of a repository around it.
    variables["GIT_CEILING_DIRECTORIES"] = str(folder.resolve().parent)
    command = ["git", "-C", str(folder), "remote", "get-url", "--push", "origin"]
    done = subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    return done.stdout.decode(errors="replace").strip()
