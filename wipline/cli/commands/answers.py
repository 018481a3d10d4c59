"""Shows an agent's question, and reads what a person typed as its answer."""

import json

from wipline.cli.client.api import Json
from wipline.cli.client.output import lines_of

_YES_OR_NO = {"yes": True, "true": True, "allow": True, "no": False, "false": False, "deny": False}


def question_text(question: Json) -> str:
    choices = [f"Option {option['id']}: {option['name']}" for option in question["options"]]
    if question["kind"] != "PERMISSION":
        choices += [
            f"Option: {label}" for field in _fields_of(question).values() for label in _options_of(field)
        ]
        choices.insert(0, json.dumps(question["detail"], ensure_ascii=False))
    return "\n".join([what_is_asked(question), *choices, f"Id: {question['id']}"])


def what_is_asked(question: Json) -> str:
    """Returns a question's text, with the whole command or change if it asks for permission."""
    return "\n".join(
        [question["text"], *(lines_of(question["request"], "| ") if question["request"] else ())]
    )


def value_of(answer: str, question: Json) -> object:
    """Converts a typed answer to the JSON value that the question asks for, since a shell has only text."""
    folded = _folded(answer)
    if question["kind"] == "PERMISSION":
        named = [
            each["id"]
            for each in question["options"]
            if folded in (_folded(each["id"]), _folded(each["name"]))
        ]
        return named[0] if len(named) == 1 else _YES_OR_NO.get(folded, answer)
    fields = _fields_of(question)
    chosen = [
        {name: [value] if field.get("type") == "array" else value}
        for name, field in fields.items()
        for label, value in _options_of(field).items()
        if _folded(label) == folded
    ]
    if len(chosen) == 1:
        return chosen[0]
    match list(fields.items()):
        case [(name, {"type": "string"})]:
            return {name: answer}
        case [(_, choice), (name, {"type": "string"} as other)] if _options_of(choice) and not _options_of(
            other
        ):
            # A choice with a field for another answer.
            if not answer.startswith("{"):
                return {name: answer}
        case [(name, {"type": "boolean"})] if folded in _YES_OR_NO:
            # A bare false would decline the question.
            return {name: _YES_OR_NO[folded]}
    try:
        return json.loads(answer, parse_constant=str)
    except ValueError:
        return answer


def _fields_of(question: Json) -> dict[str, Json]:
    """Returns the fields of a question's form. An agent wrote it, so none of it has to be well formed."""
    match question["detail"]:
        case {"properties": dict(fields)}:
            return {name: field for name, field in fields.items() if isinstance(field, dict)}
    return {}


def _options_of(field: Json) -> dict[str, object]:
    """Returns the values that a form's field offers, by their labels."""
    match field:
        case {"items": dict(each)}:
            return _options_of(each)
        case {"oneOf": list(options)} | {"anyOf": list(options)}:
            values = (each for each in options if isinstance(each, dict) and "const" in each)
            return {str(each.get("title") or each["const"]): each["const"] for each in values}
        case {"enum": list(options)}:
            return {str(value): value for value in options}
    return {}


def _folded(label: str) -> str:
    return " ".join(label.replace("\u2019", "'").casefold().split())
