"""Checks a repository's path on this host, which a command cannot do."""

from pathlib import Path

from wipline.domain.core import limits
from wipline.domain.core.actors import Actor
from wipline.domain.core.refusals import invalid
from wipline.plugins import Failed
from wipline.plugins.local.sources import find_repository


class RepositoryPaths:
    """Refuses a path at which no task could start. A server that runs no agents need not have the path."""

    def __init__(self, *, runs_agents: bool) -> None:
        self._runs_agents = runs_agents

    async def check(self, actor: Actor, path: str | None) -> None:
        # The command refuses anyone but the owner, who alone may learn what is on the host.
        if not (self._runs_agents and actor.is_owner and path and path.startswith("/")):
            return
        try:
            await find_repository(Path(limits.check_text(path, limits.URL, "path")))
        except Failed as failure:
            raise invalid(str(failure), "path") from failure
