"""Turns files into blocks of a prompt, in the best form that the agent takes."""

import base64
import hashlib
import re
from pathlib import Path
from typing import Any

from wipline.runtime.acp.messages import PromptCapabilities
from wipline.runtime.acp.types import File
from wipline.runtime.agents.processes import AgentFailed

MAX_NAME_BYTES = 200
_IMAGES_THAT_MODELS_READ = {"image/png", "image/jpeg", "image/gif", "image/webp"}


def block_for(file: File, accepts: PromptCapabilities, files_dir: Path) -> dict[str, Any]:
    """Returns a prompt block for a file: an image, embedded text, or a link to a copy that it saves."""
    if accepts.image and file.mime_type in _IMAGES_THAT_MODELS_READ:
        return {"type": "image", "mimeType": file.mime_type, "data": base64.b64encode(file.data).decode()}
    name = _safe_name(file.name)
    # Only text is embedded: an agent may drop a binary resource without a word, but can open a file.
    if accepts.embedded_context and (text := _as_text(file.data)) is not None:
        resource = {"uri": f"attachment:{name}", "mimeType": file.mime_type, "text": text}
        return {"type": "resource", "resource": resource}
    path = files_dir.absolute() / hashlib.sha256(file.data).hexdigest()[:16] / name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.data)
    except OSError as error:
        raise AgentFailed(f"Cannot save the attachment {name} in {files_dir}: {error.strerror}.") from error
    return {
        "type": "resource_link",
        "uri": path.as_uri(),
        "name": name,
        "mimeType": file.mime_type,
        "size": len(file.data),
    }


def _as_text(data: bytes) -> str | None:
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None


def _safe_name(name: str) -> str:
    plain = re.sub(r"[^\w.-]+", "_", re.split(r"[/\\]", name)[-1])
    return plain.encode()[-MAX_NAME_BYTES:].decode(errors="ignore").lstrip(".-") or "file"
