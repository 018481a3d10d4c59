"""Says what a request for permission would allow, for the person who decides.

An agent wrote the request, so none of it has to be well formed.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from wipline.domain.core import limits
from wipline.domain.model.invisible import spelled_out
from wipline.domain.model.sessions import Question, QuestionKind
from wipline.domain.model.unified_diffs import unified_diff

_DETAILS = ("title", "kind", "rawInput", "locations", "content")
_SUMMARY_TITLE = 100
_SUMMARY_SUBJECT = 400


@dataclass(frozen=True)
class Part:
    """A command, a list of paths or another text, or with a `path` the change to one file."""

    text: str
    path: str | None = None
    is_whole_file: bool = False
    """True if the agent gave no old text. Some give none even where they overwrite a file."""


def completed(call: dict[str, Any], earlier: dict[str, Any]) -> dict[str, Any]:
    """Returns a tool call with the details that only its earlier updates gave.

    Codex, for one, sends an edit's lines once, and then asks with nothing but the paths.
    """
    whole = call | {name: earlier[name] for name in _DETAILS if earlier.get(name) and not call.get(name)}
    if isinstance(earlier.get("rawInput"), dict) and isinstance(whole.get("rawInput"), dict):
        whole["rawInput"] = earlier["rawInput"] | whole["rawInput"]
    if _diffs_in(earlier) and not _diffs_in(whole):
        whole["content"] = _diffs_in(earlier) + _listed(whole, "content")
    return whole


def parts_of(call: dict[str, Any], shown: str) -> Iterator[Part]:
    """Yields all that a tool call says. `shown` is the text beside it, which need not be repeated."""
    title, diffs, given = call.get("title"), _diffs_in(call), call.get("rawInput")
    if isinstance(title, str) and title != shown and not is_in_input(title, call):
        yield Part(title)
    in_diffs = {each.get(name) for each in diffs for name in ("path", "oldText", "newText")} - {None, ""}
    if isinstance(given, dict):
        left = {
            name: each for name, each in given.items() if not (isinstance(each, str) and each in in_diffs)
        }
        given = "\n".join(_argument(name, each) for name, each in left.items())
    if given not in (None, ""):
        yield Part(_as_text(given))
    paths = (each.get("path") for each in _listed(call, "locations") if isinstance(each, dict))
    if others := [
        path for path in paths if isinstance(path, str) and not (path in in_diffs or is_in_input(path, call))
    ]:
        yield Part("\n".join(_argument("path", path) for path in others))
    for each in _listed(call, "content"):
        yield from _parts_in(each)


def is_in_input(text: str, call: dict[str, Any]) -> bool:
    """Whether a text is one of the tool call's arguments, as a command's title often is."""
    return isinstance(given := call.get("rawInput"), dict) and text in given.values()


def request_text(question: Question) -> str | None:
    """Returns the whole command or change that a question asks about, or None if it is a form."""
    if question.kind is not QuestionKind.PERMISSION:
        return None
    # A title with an invisible character is repeated, so that it is spelled out too.
    parts = parts_of(json.loads(question.detail_json), spelled_out(question.text))
    return spelled_out("\n\n".join(map(_with_heading, parts)))


def summary_of(question: Question) -> str:
    """Returns a question's text, and the start of what a request is for, whose title can be just "bash"."""
    call = json.loads(question.detail_json) if question.kind is QuestionKind.PERMISSION else {}
    if not (subject := _subject_of(call, question.text)):
        return spelled_out(question.text)
    return spelled_out(
        f"{limits.cut(question.text, _SUMMARY_TITLE)}\n{limits.cut(subject, _SUMMARY_SUBJECT)}"
    )


def _subject_of(call: dict[str, Any], title: str) -> str | None:
    """The command, the paths or else the first part, unless the title is that. It never compares files."""
    if isinstance(given := call.get("rawInput"), dict) and (command := given.get("command")):
        return None if command == title else _argument("command", command)
    places = (
        each.get("path") for each in _diffs_in(call) + _listed(call, "locations") if isinstance(each, dict)
    )
    if paths := dict.fromkeys(path for path in places if isinstance(path, str)):
        return "\n".join(_argument("path", path) for path in paths if path != title)
    first = None if is_in_input(title, call) else next(parts_of(call, title), None)
    return first.text if first else None


def _parts_in(content: object) -> Iterator[Part]:
    if isinstance(content, dict) and _is_a_diff(content):
        old = content.get("oldText")
        # The path is kept out of the header, where a line break in it would pass for a changed line.
        hunks = unified_diff("", old, content.get("newText") or "").split("\n", 2)[2]
        yield Part(hunks.removesuffix("\n"), content["path"], is_whole_file=old is None)
        return
    match content:
        case {"type": "content", "content": {"type": "text", "text": str(text)}}:
            yield Part(text)
        case {"type": "terminal"}:
            pass  # Only the id under which its output will come.
        case _:
            yield Part(_as_text(content))


def _with_heading(part: Part) -> str:
    if part.path is None:
        return part.text
    return f"{_argument('whole file' if part.is_whole_file else 'file', part.path)}\n{part.text}"


def _argument(name: str, value: object) -> str:
    """Returns a name and its value. Further lines are indented, so that none passes for another argument."""
    return f"{name}: {_as_text(value)}".replace("\n", "\n  ")


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _diffs_in(call: dict[str, Any]) -> list[dict[str, Any]]:
    return [each for each in _listed(call, "content") if isinstance(each, dict) and _is_a_diff(each)]


def _is_a_diff(content: dict[str, Any]) -> bool:
    has_texts = all(isinstance(content.get(name), str | None) for name in ("oldText", "newText"))
    return content.get("type") == "diff" and isinstance(content.get("path"), str) and has_texts


def _listed(call: dict[str, Any], name: str) -> list[Any]:
    return call[name] if isinstance(call.get(name), list) else []
