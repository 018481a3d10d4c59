"""Polls the GitHub stand-in with no server."""

from wipline.plugins import PollContext, Service
from wipline.plugins.http import Client
from wipline.plugins.registry import Provided


def client_of(github):
    return Client(Service(url=github.url), github.token)


async def reports_of(watcher, github, settings, **context):
    async with client_of(github) as http:
        parsed = Provided(watcher).parse_settings(settings)
        async for report in watcher.poll(parsed, PollContext(http=http, **context)):
            yield report


def external_id(github, numbered):
    return f"github:{github.url.removeprefix('http://')}:{numbered.id}"
