"""Puts the answer to an agent's question into words."""

import json

from wipline.domain.model.sessions import Question, QuestionKind

DECLINED = "Declined"


def allows(request: Question, option_id: object) -> bool:
    """Whether the option that was chosen gives the permission."""
    return any(each.id == option_id and each.kind.startswith("allow") for each in request.options)


def in_words(question: Question, value: object) -> str:
    """Returns an answer as a person would say it, with the labels that the question gave."""
    if question.kind is QuestionKind.PERMISSION:
        return "Allowed" if allows(question, value) else "Denied"
    if not isinstance(value, dict):
        return DECLINED
    fields = _part(json.loads(question.detail_json), "properties")
    if len(value) == 1 and isinstance(fields, dict) and fields.keys() == value.keys():
        return _spoken(*value.values(), *fields.values())
    lines = (
        f"{_part(_part(fields, name), 'title') or name}: {_spoken(each, _part(fields, name))}"
        for name, each in value.items()
    )
    return "\n".join(lines) or "Accepted"


def _spoken(value: object, field: object) -> str:
    for options in (_part(field, "oneOf"), _part(field, "anyOf")):
        for option in options if isinstance(options, list) else ():
            if _part(option, "const") == value and (title := _part(option, "title")):
                return str(title)
    match value:
        case bool():
            return "Yes" if value else "No"
        case str():
            return value
        case list() if not any(isinstance(each, list | dict) for each in value):
            return ", ".join(_spoken(each, _part(field, "items")) for each in value) or "None"
    return json.dumps(value, ensure_ascii=False)


def _part(schema: object, name: str) -> object:
    """Returns a keyword of a schema. An agent wrote it, so it need not be an object."""
    return schema.get(name) if isinstance(schema, dict) else None
