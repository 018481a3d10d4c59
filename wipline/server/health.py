"""Serves `/health` and `/ready` for supervisors and load balancers.

Neither needs a token, so no answer quotes an error.
"""

import asyncio

import sqlalchemy as sa
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from wipline.domain.core.events import heads
from wipline.runtime.installation import Installation

DATABASE_SECONDS = 5


def routes(installation: Installation) -> list[Route]:
    return [Route("/health", _health), Route("/ready", _Readiness(installation).answer)]


async def _health(_request: Request) -> JSONResponse:
    return JSONResponse({"status": "ok"})


class _Readiness:
    def __init__(self, installation: Installation) -> None:
        self._installation = installation
        self._probe: asyncio.Task[bool] | None = None

    async def answer(self, _request: Request) -> JSONResponse:
        if self._installation.is_draining:
            return JSONResponse({"status": "draining"}, 503)
        # Requests share a probe, so that anonymous callers hold at most one connection between them.
        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(self._database_answers())
        if await asyncio.shield(self._probe):
            return JSONResponse({"status": "ok"})
        return JSONResponse({"status": "database unavailable"}, 503)

    async def _database_answers(self) -> bool:
        try:
            await asyncio.wait_for(self._installation.database.read(_read_a_row), DATABASE_SECONDS)
        except Exception:
            return False
        return True


def _read_a_row(connection: sa.Connection) -> None:
    connection.execute(sa.select(heads.c.id).limit(1)).all()
