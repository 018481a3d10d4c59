"""Serves `/metrics` for Prometheus. No label holds an id or a name, so series are few and tell no secret."""

import hmac
from functools import partial

import structlog
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    ProcessCollector,
    generate_latest,
)
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from wipline.domain.core.actors import hash_of
from wipline.domain.queries.metrics import BoardMetrics, board_metrics
from wipline.http.keys import bearer_hash
from wipline.http.limiter import limiter_of
from wipline.runtime.installation import Installation
from wipline.runtime.loops import within_seconds

log = structlog.get_logger()

DATABASE_SECONDS = 5


class Metrics:
    """Answers the scrapes of callers who hold one of `secrets`."""

    def __init__(self, installation: Installation, *secrets: str | None) -> None:
        self._installation = installation
        self._hashes = [hash_of(secret) for secret in secrets if secret]

    async def answer(self, request: Request) -> Response:
        given = bearer_hash(request.headers.get("authorization", ""))
        if not given or not any(hmac.compare_digest(given, each) for each in self._hashes):
            limiter_of(request).count_request(request, None)
            advice = "Send WIPLINE_METRICS_TOKEN or the owner's token, as Authorization: Bearer <token>.\n"
            return PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})
        registry = self._snapshot(limiter_of(request).subscription_count, await self._board_metrics())
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    def _snapshot(self, subscriptions: int, board: BoardMetrics | None) -> CollectorRegistry:
        registry, runner = CollectorRegistry(), self._installation.runner
        ProcessCollector(registry=registry)
        registry.register(self._installation.writer.registry)
        gauge = partial(Gauge, namespace="wipline", registry=registry)
        gauge("subscriptions", "Open on this process.").set(subscriptions)
        gauge("sessions_held", "Sessions whose lease this process has.").set(runner.sessions_held)
        gauge("turns_running", "Turns whose prompt this process has sent.").set(runner.turns_running)
        failures = Counter("wipline_agent_failures", "Agents that broke down.", ["stage"], registry=registry)
        for stage, count in self._installation.context.agent_failures.items():
            failures.labels(stage).inc(count)
        gauge("database_up", "Whether the database answered this scrape.").set(board is not None)
        if board:
            gauge("tasks_admitted", "Tasks that are admitted to a step.").set(board.admitted)
            gauge("tasks_queued", "Tasks that are queued for a step.").set(board.queued)
            attention = gauge("tasks_needing_attention", "Waiting for a person.", ["kind"])
            for kind, count in board.needing_attention.items():
                attention.labels(kind).set(count)
            gauge("turns_due", "Turns that no runner has begun.").set(board.turns_due)
            gauge("hosts", "Hosts that run agents.").set(board.hosts)
            gauge("watches_failing", "Unpaused watches whose last poll failed.").set(board.failing_watches)
            gauge("listeners_failing", "Unpaused listeners whose last try failed.").set(
                board.failing_listeners
            )
        return registry

    async def _board_metrics(self) -> BoardMetrics | None:
        """Reads the board's totals, or None if it cannot: the other figures matter most in an outage."""
        database = self._installation.database
        try:
            async with within_seconds(DATABASE_SECONDS, TimeoutError, "The database did not answer"):
                return await database.read(board_metrics, database)
        except Exception as error:
            log.warning("Metrics are without the database's figures", reason=repr(error))
            return None
