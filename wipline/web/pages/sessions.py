"""What a conversation links to: a prompt's attachments, and the whole of a long request for permission."""

import asyncio
import base64
from urllib.parse import quote

from starlette.responses import PlainTextResponse, Response

from wipline.domain.core.refusals import not_found
from wipline.domain.model.invisible import spelled_out
from wipline.domain.model.messages import AttachmentData
from wipline.domain.model.permission_requests import request_text
from wipline.domain.model.sessions import Launch, Session, Turn
from wipline.web.page_requests import PageRequest


async def whole_request(page: PageRequest) -> Response:
    """Sends all that an open request for permission would allow, as text."""
    question = (await page.get(Session, page.subject_id)).question
    if question is None or question.id != page.query.get("question"):
        raise not_found("question")
    text = await asyncio.to_thread(request_text, question)
    return PlainTextResponse(f"{spelled_out(question.text)}\n\n{text or ''}\n")


async def attachment(page: PageRequest) -> Response:
    """Sends a file of a turn's prompt as a download, so that none is opened as one of the board's pages."""
    turn = await page.get(Turn, page.subject_id)
    files = turn.attachments_with(await page.get(Launch, turn.launch_id) if turn.launch_id else None)
    file = next((each for each in files if each.id == page.query.get("file")), None)
    if file is None:
        raise not_found("attachment")
    data = await page.get(AttachmentData, file.id)
    return Response(
        base64.b64decode(data.base64),
        media_type=file.mime_type if file.is_picture else "application/octet-stream",
        headers={"Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"},
    )
