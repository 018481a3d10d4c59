"""`/metrics`, for Prometheus. No label holds an id or a name, so the series are few and tell no secret."""

import hmac
from collections.abc import Iterator, Mapping
from itertools import accumulate

import structlog
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from wipline.domain.core.actors import hash_of
from wipline.domain.queries.metrics import BoardMetrics, board_metrics
from wipline.http.limiter import RequestLimiter, limiter_of
from wipline.runtime.installation import Installation
from wipline.runtime.loops import within_seconds
from wipline.runtime.metrics import BOUNDS_IN_SECONDS, WriterMetrics

log = structlog.get_logger()

DATABASE_SECONDS = 5


class Metrics:
    def __init__(self, installation: Installation, *secrets: str | None) -> None:
        self._installation = installation
        self._hashes = [hash_of(secret) for secret in secrets if secret]

    async def answer(self, request: Request) -> Response:
        scheme, _, secret = request.headers.get("authorization", "").strip().partition(" ")
        given = hash_of(secret.strip())
        if scheme.lower() != "bearer" or not any(hmac.compare_digest(given, each) for each in self._hashes):
            limiter_of(request).count_request(request, None)
            advice = "Send WIPLINE_METRICS_TOKEN or the owner's token, as Authorization: Bearer <token>.\n"
            return PlainTextResponse(advice, 401, {"WWW-Authenticate": "Bearer"})
        registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(_Scrape(self._installation, limiter_of(request), await self._board_metrics()))
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    async def _board_metrics(self) -> BoardMetrics | None:
        """The process's own figures matter most when the database is away."""
        database = self._installation.database
        try:
            async with within_seconds(DATABASE_SECONDS, TimeoutError, "The database did not answer"):
                return await database.read(board_metrics, database)
        except Exception as error:
            log.warning("Metrics are without the database's figures", reason=repr(error))
            return None


class _Scrape:
    def __init__(
        self, installation: Installation, limiter: RequestLimiter, board: BoardMetrics | None
    ) -> None:
        self._installation = installation
        self._limiter = limiter
        self._board_metrics = board

    def collect(self) -> Iterator[Metric]:
        runner = self._installation.runner
        yield from _of_the_writer(self._installation.writer.metrics)
        yield _gauge("subscriptions", "Open on this process.", self._limiter.subscription_count)
        yield _gauge("sessions_held", "Sessions whose lease this process has.", runner.sessions_held)
        yield _gauge("turns_running", "Turns whose prompt this process has sent.", runner.turns_running)
        failures = CounterMetricFamily("wipline_agent_failures", "Agents that broke down.", labels=["stage"])
        yield _labelled(failures, self._installation.context.agent_failures)
        yield _gauge(
            "database_up", "Whether the database answered this scrape.", self._board_metrics is not None
        )
        if self._board_metrics:
            yield from _of_the_database(self._board_metrics)


def _of_the_writer(metrics: WriterMetrics) -> Iterator[Metric]:
    commands = CounterMetricFamily("wipline_commands", "Commands answered.", labels=["command", "outcome"])
    for (command, outcome), count in metrics.commands.items():
        commands.add_metric([command.__name__, outcome], count)
    yield commands
    bounds = [*(str(float(bound)) for bound in BOUNDS_IN_SECONDS), "+Inf"]
    yield HistogramMetricFamily(
        "wipline_command_seconds",
        "From a command's arrival at the writer to its answer, after the commit.",
        list(zip(bounds, accumulate(metrics.durations), strict=True)),
        metrics.seconds,
    )
    yield CounterMetricFamily("wipline_commits", "Batches that changed something.", metrics.commits)
    yield CounterMetricFamily("wipline_events", "Events that this process added to logs.", metrics.events)


def _of_the_database(board: BoardMetrics) -> Iterator[Metric]:
    yield _gauge("tasks_admitted", "Tasks that are admitted to a step.", board.admitted)
    yield _gauge("tasks_queued", "Tasks that are queued for a step.", board.queued)
    attention = GaugeMetricFamily("wipline_tasks_needing_attention", "Waiting for a person.", labels=["kind"])
    yield _labelled(attention, {str(kind): count for kind, count in board.needing_attention.items()})
    yield _gauge("turns_due", "Turns that no runner has begun.", board.turns_due)
    yield _gauge("hosts", "Hosts that run agents.", board.hosts)
    yield _gauge("watches_failing", "Unpaused watches whose last poll failed.", board.failing_watches)
    yield _gauge("listeners_failing", "Unpaused listeners whose last try failed.", board.failing_listeners)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"wipline_{name}", meaning, value)


def _labelled(family: CounterMetricFamily | GaugeMetricFamily, counts: Mapping[str, int]) -> Metric:
    for label, count in counts.items():
        family.add_metric([label], count)
    return family
