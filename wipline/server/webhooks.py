"""Receives the webhooks that are posted to a watch. Their signature stands in for a token."""

from http import HTTPStatus

import structlog
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from wipline.http import limits
from wipline.http.bodies import body_of
from wipline.http.limiter import limiter_of
from wipline.runtime.watches.webhooks import WebhookReceiver

log = structlog.get_logger()


async def receive_webhook(receiver: WebhookReceiver, request: Request) -> Response:
    try:
        limiter_of(request).count_request(request, None)
        body = await body_of(request, limits.WEBHOOK_BYTES)
    except HTTPException as refused:
        return JSONResponse({"message": refused.detail}, refused.status_code, refused.headers)
    try:
        status, message = await receiver.receive(request.path_params["id"], dict(request.headers), body)
    except Exception:
        log.exception("A webhook could not be stored")
        status, message = (
            HTTPStatus.SERVICE_UNAVAILABLE,
            "The server could not store it. Send it again later.",
        )
    return JSONResponse({"message": message}, status)
