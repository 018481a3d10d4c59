"""Files that go to an agent with a prompt."""

import base64
import binascii
from collections.abc import Sequence

from wipline.domain.core import limits
from wipline.domain.core.refusals import Code, Refusal, invalid, within
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.messages import Attachment, AttachmentData, Upload


def check(uploads: Sequence[Upload]) -> None:
    limits.check_count(uploads, limits.ATTACHMENTS, "attachments")
    for index, upload in enumerate(uploads):
        with within("attachments", index):
            limits.check_name(upload.name)
            limits.check_name(upload.mime_type, field="mime_type")
            if len(_decoded(upload)) > limits.ATTACHMENT_BYTES:
                message = f"{upload.name} is over {limits.ATTACHMENT_BYTES >> 20} MB. Send a smaller file."
                raise Refusal(Code.LIMIT_EXCEEDED, message, "base64")


def store(tx: Transaction, task_id: str, uploads: Sequence[Upload]) -> tuple[Attachment, ...]:
    stored = []
    for upload in uploads:
        data = _decoded(upload)
        encoded = base64.b64encode(data).decode()
        row = tx.put(
            AttachmentData(id=tx.new_id(), workspace_id=tx.workspace_id, task_id=task_id, base64=encoded)
        )
        stored.append(Attachment(row.id, upload.name.strip(), upload.mime_type.strip(), len(data)))
    return tuple(stored)


def _decoded(upload: Upload) -> bytes:
    try:
        # The base64 command breaks its output into lines.
        return base64.b64decode("".join(upload.base64.split()), validate=True)
    except (binascii.Error, ValueError):
        raise invalid(f"The content of {upload.name} is not base64. Encode it first.", "base64") from None
