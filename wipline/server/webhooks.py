"""Receives the webhooks that are posted to a watch. Their signature stands in for a token."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from wipline.http import limits
from wipline.http.bodies import body_of
from wipline.http.limiter import limiter_of
from wipline.runtime.watches.webhooks import WebhookReceiver


async def receive_webhook(receiver: WebhookReceiver, request: Request) -> Response:
    try:
        limiter_of(request).count_request(request, None)
        body = await body_of(request, limits.WEBHOOK_BYTES)
    except HTTPException as refused:
        return JSONResponse({"message": refused.detail}, refused.status_code, refused.headers)
    status, message = await receiver.receive(request.path_params["id"], dict(request.headers), body)
    return JSONResponse({"message": message}, status)
