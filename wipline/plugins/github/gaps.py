"""Makes use of an answer in which GitHub gives some items, and errors for others."""

from typing import Any

Json = dict[str, Any]

CHECK_ACCESS = (
    "Give the token the repo and read:org scopes, and authorize it for the organization's single sign-on."
)
HIDDEN_TEAM = (
    "The token cannot see a team, so a second request for that team's review is not noticed. "
    "Give it Members: read, or the read:org scope."
)
HIDDEN_CHECKS = (
    "The token cannot see some checks, so their failures are not sent. "
    "Give it Commit statuses: read, use a classic token, or turn the watch's checks off."
)
HIDDEN_WORKFLOWS = (
    "The token cannot see workflows, so a failed check is sent even if a new run of its workflow has passed. "
    "Give it Actions: read."
)
# What a token may be refused inside an item that is still of use: the end of the path, and what to say.
_PARTS: dict[tuple[str, ...], str] = {
    ("requestedReviewer",): HIDDEN_TEAM,
    ("timelineItems", "nodes"): f"The token cannot see part of a timeline. {CHECK_ACCESS}",
    ("workflowRun",): HIDDEN_WORKFLOWS,
    ("statusCheckRollup",): HIDDEN_CHECKS,
    ("contexts", "nodes"): HIDDEN_CHECKS,
}


def leave_out(data: Json, error: Json, *, only_refused: bool) -> str | None:
    """Takes what an error spoils out of the data, and returns a note on it. None means that all is spoilt.

    An item goes whole, because a null inside it could pass for a deleted author or for no label.
    """
    path, is_refused = error.get("path") or [], error.get("type") == "FORBIDDEN"
    fields = tuple(each for each in path if isinstance(each, str))
    if is_refused and (note := _PARTS.get(fields[-1:]) or _PARTS.get(fields[-2:])):
        return note
    holder, path = (data.get("search") or {}, path[1:]) if path[:1] == ["search"] else (data, path)
    if path[:1] != ["nodes"] or not (path[1:] and holder.get("nodes")) or (only_refused and not is_refused):
        return None
    holder["nodes"][path[1]] = None
    reason = str(error.get("message")).rstrip(".")
    if is_refused:
        return f"GitHub left out what the token may not see: {reason}. {CHECK_ACCESS}"
    return f"GitHub could not answer for some items: {reason}. The next poll asks again."
