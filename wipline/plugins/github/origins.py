"""Finds the repository on GitHub that a checkout pushes to."""

import re
from dataclasses import dataclass

from wipline.plugins import Checkout, Failed
from wipline.plugins.github.api import HOSTED_SITE
from wipline.plugins.local.bases import branches_meant_by
from wipline.plugins.local.sources import ORIGIN, push_address_of, remote_name_of

_NAME = r"(?P<owner>[\w-]+)/(?P<name>[\w.-]+?)(\.git)?/?"
_FORMS = [
    re.compile(rf"(?P<scheme>https?)://([^/]*@)?(?P<host>[^/@]+)/([^?#]*/)?{_NAME}"),
    # The port is ssh's, so it says nothing about the API's.
    re.compile(rf"(ssh|git|git\+ssh)://([^/]*@)?(?P<host>[^/@:]+)(:\d+)?/{_NAME}"),
    re.compile(rf"([^/@]+@)?(?P<host>[^/@:]+):/?{_NAME}"),
]
_OTHER_NAMES = {"ssh.github.com": "github.com", "www.github.com": "github.com"}


@dataclass(frozen=True)
class Origin:
    """A repository on GitHub, with the address of its installation's API."""

    api: str
    owner: str
    name: str


async def origin_of(checkout: Checkout) -> Origin:
    address = await push_address_of(checkout.path) if checkout.path else checkout.url
    found = next(filter(None, (form.fullmatch(address or "") for form in _FORMS)), None)
    if found is None:
        # The address is not repeated, since it can hold a password.
        raise Failed(
            "The task's repository is not on GitHub. Give it a URL, or its folder a remote, "
            "such as https://github.com/my-org/my-app."
        )
    host = _OTHER_NAMES.get(found["host"].lower(), found["host"].lower())
    scheme = found.groupdict().get("scheme", "https")
    api = f"https://api.{host}" if HOSTED_SITE.fullmatch(host) else f"{scheme}://{host}"
    return Origin(api, found["owner"], found["name"])


async def bases_of(checkout: Checkout) -> list[str]:
    """Returns the branches that a checkout's base can stand for, as the executor reads it."""
    if not checkout.base_branch:
        return []
    remote = await remote_name_of(checkout.path) if checkout.path else None
    return branches_meant_by(checkout.base_branch, remote or ORIGIN)
