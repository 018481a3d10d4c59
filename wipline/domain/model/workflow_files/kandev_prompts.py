"""Puts our tools' names into a prompt that was written for Kandev, and names what we have nothing for."""

import re
from collections.abc import Iterator

TOOLS = {
    "step_complete": "signal_step_complete",
    "ask_user_question": "ask_question",
    "create_task": "create_task",
    "move_task": "move_task",
    "update_task": "update_task",
    "set_task_title": "update_task",
    "archive_task": "archive_task",
    "add_task_dependency": "set_dependency",
    "message_task": "message_session",
    "list_workspaces": "list_workflows",
    "list_workflows": "list_workflows",
    "list_workflow_steps": "get_board",
    "list_tasks": "get_board",
}
"""Our tool for each of theirs, whose names all end in `_kandev`."""

# ASCII, since some scripts put no space between a tool's name and the next word.
_TOOL = re.compile(r"\b(?:mcp__kandev__)?([a-z][a-z_]{0,60})_kandev\b", re.ASCII)
_STEP_ARGUMENT = re.compile(r"\bworkflow_step_id\b", re.ASCII)
_PROMPT_ARGUMENT = re.compile(r"`prompt`|\bprompt=")
_PLACEHOLDER = re.compile(r"\{\{[\w.]+\}\}|\{(?:task_id|task_title|step_entry_number)\}")
# With a slash or an extension, it is a package or a file.
_SAVED_PROMPT = re.compile(r"(?<!\S)@[\w-]++(?![/.]\w)")


def with_our_tools(prompt: str) -> str:
    if "move_task_kandev" in prompt or "create_task_kandev" in prompt:
        prompt = _STEP_ARGUMENT.sub("step_id", prompt)
    return _TOOL.sub(lambda found: TOOLS.get(found[1], found[0]), prompt)


def lacked_in(prompt: str) -> Iterator[str]:
    """Yields each thing in a prompt that only Kandev would act on."""
    for found in _PLACEHOLDER.finditer(prompt):
        if found[0] != "{{task_prompt}}":
            yield found[0]
    for found in _SAVED_PROMPT.finditer(prompt):
        yield f"the saved prompt {found[0]}"
    for found in _TOOL.finditer(prompt):
        if found[1] not in TOOLS:
            yield f"the tool {found[1]}_kandev"
    if "move_task_kandev" in prompt and _PROMPT_ARGUMENT.search(prompt):
        yield "the argument prompt of move_task"
    if "message_task_kandev" in prompt:
        yield "the argument task_id of message_task, as message_session takes a session_id,"
