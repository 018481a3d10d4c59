"""One server for a run of tests that each need only a new workspace."""

from contextlib import aclosing, asynccontextmanager

from support.client import Client
from support.servers import Servers, migrated_database

_REACH_PAST_A_WORKSPACE = {"servers", "monkeypatch", "caplog", "capsys", "capfd"}


def can_share(fixture_names):
    """Whether a test with these fixtures has a workspace, and neither alters nor watches its server."""
    return "board" in fixture_names and _REACH_PAST_A_WORKSPACE.isdisjoint(fixture_names)


class SharedServers:
    """At most one for each database, started when a test first asks for it."""

    def __init__(self, tmp_path_factory):
        self._folders = tmp_path_factory
        self._idle = {}

    @asynccontextmanager
    async def lend(self, cluster):
        """A client with no `installation` or `stop`. A server that cannot be emptied is not lent again."""
        servers, url = self._idle.pop(cluster, None) or await self._start(cluster)
        client = Client(url)
        try:
            async with aclosing(client.http):
                yield client
                for workspace in (await client.query("{ workspaces { id } }"))["workspaces"]:
                    await client.mutate("workspaceDelete", id=workspace["id"])
        except BaseException:
            await servers.aclose()
            raise
        self._idle[cluster] = servers, url

    async def _start(self, cluster):
        servers = Servers(self._folders.mktemp("shared"), cluster and await migrated_database(cluster))
        return servers, (await servers.start()).url

    async def aclose(self):
        while self._idle:
            _, (servers, _) = self._idle.popitem()
            await servers.aclose()
