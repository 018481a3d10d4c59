"""Runs a tool by its name, and words the outcome as the protocol's result."""

import msgspec
import structlog

from wipline.domain.core import limits
from wipline.domain.core.refusals import Refusal, invalid
from wipline.http.failures import code_and_message
from wipline.mcp import asking, flow, reading, reviews, sessions, tasks, workflows
from wipline.mcp.tools import Caller, Json, Tool

log = structlog.get_logger()

_IN_ORDER: tuple[type[Tool], ...] = (
    reading.ListWorkflows,
    reading.GetBoard,
    reading.GetTask,
    reviews.GetChanges,
    flow.GetFlow,
    tasks.CreateTask,
    tasks.MoveTask,
    tasks.UpdateTask,
    tasks.SetDependency,
    tasks.ArchiveTask,
    tasks.SignalStepComplete,
    asking.AskQuestion,
    sessions.MessageSession,
    sessions.SetAutoRun,
    reviews.AddComment,
    reviews.EditComment,
    reviews.RemoveComment,
    reviews.RequestChanges,
    reviews.ApproveTask,
    workflows.CreateWorkflow,
    workflows.CreateStep,
    workflows.UpdateStep,
    workflows.DeleteStep,
)
TOOLS = {tool.tool_name: tool for tool in _IN_ORDER}


async def result_of(name: str, arguments: Json, caller: Caller) -> Json:
    """Calls the named tool. A refusal or a failure is returned as a result with `isError`."""
    try:
        answer = await _parsed(name, arguments).call(caller)
        text = msgspec.json.encode(answer).decode()
    except Exception as error:
        if not isinstance(error, Refusal):
            log.error("A tool failed", tool=name, exc_info=error)
        return _error(*code_and_message(error))
    return {"content": [{"type": "text", "text": text}], "structuredContent": answer, "isError": False}


def _parsed(name: str, arguments: Json) -> Tool:
    if name not in TOOLS:
        raise invalid(f"There is no tool {limits.cut(name, limits.NAME)!r}. List the tools, and use one.")
    try:
        return msgspec.convert(arguments, TOOLS[name])
    except msgspec.ValidationError as error:
        known = ", ".join(TOOLS[name].__struct_fields__) or "no arguments"
        raise invalid(f"{limits.cut(str(error), limits.TITLE)}. {name} takes {known}.") from None


def _error(code: str, message: str) -> Json:
    return {
        "content": [{"type": "text", "text": f"{code}: {message}"}],
        "structuredContent": {"code": code, "message": message},
        "isError": True,
    }
