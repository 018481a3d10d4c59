"""Takes a webhook for a watch."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import NamedTuple

import structlog

from wipline.domain.commands.intake import Intake, TakeItems
from wipline.domain.commands.polls import PollSoon, RecordWebhook
from wipline.domain.core.actors import WATCHER
from wipline.domain.core.ids import SECOND, workspace_of
from wipline.domain.core.refusals import Refusal
from wipline.domain.core.rows import fetch_by_id
from wipline.domain.model.watches import PollCounts, Watch
from wipline.domain.queries.workspaces import secret_variables_of_others
from wipline.plugins import Delivery, Failed, WrongSignature
from wipline.plugins.registry import implements
from wipline.runtime.context import RunnerContext
from wipline.runtime.secrets import is_held_by_any, masked, secret_in
from wipline.runtime.threads import PluginThreads, message_for
from wipline.runtime.watches.reports import Batch

log = structlog.get_logger()

RECEIVE_SECONDS = 10
WRONG_SIGNATURE = "The last delivery's signature was not accepted. Check the sender's secret and clock."


class Receipt(NamedTuple):
    status: HTTPStatus
    message: str


class _UnusableBody(Failed):
    """A body that the sender must correct. After any other failure, it should send the same again."""


class WebhookReceiver:
    def __init__(self, context: RunnerContext) -> None:
        self._database = context.database
        self._writer = context.writer
        self._plugins = context.plugins
        self._delay = int(context.timing.webhook_to_poll * SECOND)
        self._threads = PluginThreads()

    async def receive(self, watch_id: str, headers: Mapping[str, str], body: bytes) -> Receipt:
        (watch,) = (
            await self._database.read(fetch_by_id, Watch, [watch_id]) if workspace_of(watch_id) else [None]
        )
        if not (watch and watch.webhook_secret_variable and watch.kind in self._plugins.watchers):
            return Receipt(HTTPStatus.NOT_FOUND, "No watch takes webhooks at this address.")
        try:
            secret = str(secret_in(watch.webhook_secret_variable))
        except Failed:
            return Receipt(HTTPStatus.SERVICE_UNAVAILABLE, "The server lacks this watch's secret.")
        others = await self._database.read(secret_variables_of_others, watch)
        delivery = Delivery(
            watch_id=watch.id,
            headers=headers,
            body=body,
            secret=secret,
            is_secret_shared=is_held_by_any(secret, others),
        )
        try:
            receipt, counts = await self._read_and_take(watch, delivery)
            if not self._polls(watch):
                await self._note(watch, receipt, counts)
        except Refusal as refusal:
            return Receipt(HTTPStatus.SERVICE_UNAVAILABLE, refusal.message)
        return receipt

    def _polls(self, watch: Watch) -> bool:
        return implements(self._plugins.watchers[watch.kind].plugin, "poll")

    async def _read_and_take(self, watch: Watch, delivery: Delivery) -> tuple[Receipt, PollCounts]:
        kind, batch = self._plugins.watchers[watch.kind], Batch()

        async def read() -> None:
            try:
                for report in kind.plugin.receive(kind.parse_settings(watch.settings), delivery):
                    batch.add(report)
            except Failed as failure:
                raise (failure if failure.retry_after else _UnusableBody(str(failure))) from None

        if error := await self._threads.run(watch.id, "delivery", RECEIVE_SECONDS, read):
            return _refusal(watch, error), PollCounts()
        if self._polls(watch):
            await self._writer.run(WATCHER, PollSoon(watch.id, self._delay))
        if batch == Batch():
            return Receipt(HTTPStatus.ACCEPTED, "Accepted."), PollCounts()
        intake = await self._writer.run(WATCHER, TakeItems(watch.id, None, batch.items))
        problems, seen = batch.problems + intake.problems, intake.seen + len(batch.problems)
        counts = PollCounts(seen, len(intake.task_ids), intake.held_back, len(problems))
        return _receipt_for(intake, problems), counts

    async def _note(self, watch: Watch, receipt: Receipt, counts: PollCounts) -> None:
        error = None
        if receipt.status is HTTPStatus.UNAUTHORIZED:
            # Anyone can send these, so a run of them is one write, and none chooses its words.
            if watch.last_error == WRONG_SIGNATURE:
                return
            error = WRONG_SIGNATURE
        elif not (receipt.status < HTTPStatus.BAD_REQUEST or counts.held_back):
            error = f"The last delivery was refused. {receipt.message}"
        await self._writer.run(WATCHER, RecordWebhook(watch.id, counts, error))


def _receipt_for(intake: Intake, problems: Sequence[str]) -> Receipt:
    if intake.held_back:
        return Receipt(HTTPStatus.TOO_MANY_REQUESTS, "There is no room for the task. Send it again later.")
    if problems:
        return Receipt(HTTPStatus.BAD_REQUEST, problems[0])
    if intake.task_ids:
        return Receipt(HTTPStatus.CREATED, f"Created {', '.join(intake.task_ids)}.")
    return Receipt(HTTPStatus.OK, "That was received before.")


def _refusal(watch: Watch, error: BaseException) -> Receipt:
    reason = masked(
        str(error) if isinstance(error, WrongSignature) else message_for(error), watch.webhook_secret_variable
    )
    if isinstance(error, WrongSignature):
        return Receipt(HTTPStatus.UNAUTHORIZED, f"The signature was not accepted. {reason}".strip())
    if isinstance(error, _UnusableBody):
        return Receipt(HTTPStatus.BAD_REQUEST, reason)
    if isinstance(error, Failed):
        return Receipt(HTTPStatus.SERVICE_UNAVAILABLE, reason)
    log.error("A watcher failed on a webhook", watch=watch.id, kind=watch.kind, reason=reason)
    return Receipt(HTTPStatus.INTERNAL_SERVER_ERROR, "The server failed. Its log says why.")
