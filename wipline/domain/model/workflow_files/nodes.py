"""A YAML or JSON document as a tree that remembers where each part is.

A value has no type until it is asked for one. So a step named No or 2024 is text, and "2" is a limit.
"""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from ruamel.yaml import nodes
from ruamel.yaml.error import YAMLError

from wipline.domain.core import limits
from wipline.domain.core.refusals import Code, Refusal
from wipline.internals.ruamel_yaml import TooManyNodes, compose

MOST_EXPANDED = 20 * limits.LONG_TEXT
COST_OF_A_NODE = 100
DEEPEST = 50
MOST_NODES = 50_000

_TRUTH = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)


@dataclass(frozen=True)
class Node:
    value: "str | list[Node] | dict[str, Node]"
    line: int
    column: int
    tag: str = "str"
    """What YAML would take a scalar for."""

    def refusal(self, message: str, code: Code = Code.INVALID) -> Refusal:
        # It may quote a name that has not been checked yet.
        message = limits.cut(message, limits.ERROR)
        return Refusal(code, f"Line {self.line}, column {self.column}: {message}", "document")

    def holding(self, value: "str | list[Node] | dict[str, Node]") -> "Node":
        return Node(value, self.line, self.column)

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.refusal("Give text here. If it begins with { or [, put it in quotes.")
        return self.value

    def number(self) -> int:
        if not (found := re.fullmatch(r"\s*([-+]?[0-9]{1,9})(\.0+)?\s*", self.text())):
            raise self.refusal(f"{limits.cut(self.text(), 50)!r} is not a whole number of up to nine digits.")
        return int(found[1])

    def truth(self) -> bool:
        if (truth := _TRUTH.get(self.text().strip().lower())) is None:
            raise self.refusal(f"{limits.cut(self.text(), 50)!r} is neither true nor false.")
        return truth

    def items(self) -> list["Node"]:
        if not isinstance(self.value, list):
            raise self.refusal("Give a list here, with a dash before each item.")
        return self.value

    def fields(self, known: Collection[str] | None = None, needed: Sequence[str] = ()) -> dict[str, "Node"]:
        """Returns a mapping's values by key, without those that are null unless they are needed."""
        if not isinstance(self.value, dict):
            raise self.refusal("Give keys and their values here.")
        for key, node in self.value.items():
            if known is not None and key not in known:
                raise node.refusal(f"There is no key {limits.cut(key, 50)!r} here. {advice_for(key, known)}")
        for key in needed:
            if key not in self.value:
                raise self.refusal(f"The key {key!r} is missing.")
        return {key: node for key, node in self.value.items() if node.tag != "null" or key in needed}

    def data(self) -> Any:
        """Returns the value with YAML's own types, for a plugin's settings."""
        if isinstance(self.value, list):
            return [each.data() for each in self.value]
        if isinstance(self.value, dict):
            return {key: each.data() for key, each in self.value.items()}
        with suppress(ValueError):
            if self.tag in ("int", "float") and "inf" not in repr(number := float(self.value)):
                return int(self.value) if self.tag == "int" else number
        return None if self.tag == "null" else self.truth() if self.tag == "bool" else self.value

    def nearest_to(self, path: Sequence[str]) -> "Node":
        """Returns the deepest node on this path, so that a refusal can name its line."""
        inner = (
            {str(index): each for index, each in enumerate(self.value)}
            if isinstance(self.value, list)
            else self.value
        )
        return (
            inner[path[0]].nearest_to(path[1:])
            if path and isinstance(inner, dict) and path[0] in inner
            else self
        )


def advice_for(word: str, known: Collection[str]) -> str:
    close = get_close_matches(word[:50].lower(), known, 1)
    return f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(known)}."


def tree_of(document: str) -> Node:
    limits.check_text(document, limits.LONG_TEXT, "document")
    start = Node("", 1, 1)
    try:
        root = compose(document, DEEPEST, MOST_NODES)
        if root is None:
            raise start.refusal("The file is empty.")
        return _Expansion().of(root, root)
    except TooManyNodes:
        message = f"The file has over {MOST_NODES:,} keys and values. Split it into several."
        raise start.refusal(message, Code.LIMIT_EXCEEDED) from None
    except RecursionError:
        raise start.refusal("The file is nested too deeply.", Code.LIMIT_EXCEEDED) from None
    except YAMLError as error:
        mark, position = getattr(error, "problem_mark", None), getattr(error, "position", 0)
        location = Node("", mark.line + 1, mark.column + 1) if mark else _at(document, position)
        reason = getattr(error, "problem", None) or getattr(error, "reason", error)
        raise location.refusal(f"This is not YAML or JSON: {reason}.") from None
    except (ValueError, OverflowError, AssertionError) as error:
        # The library lets a few faults out in these forms, such as an escape past the end of Unicode.
        raise start.refusal(f"This is not YAML or JSON: {error}.") from None


def _at(document: str, position: int) -> Node:
    return Node("", document.count("\n", 0, position) + 1, position - document.rfind("\n", 0, position))


class _Expansion:
    """Copies what each alias stands for, within a budget."""

    def __init__(self) -> None:
        self._left = MOST_EXPANDED

    def of(self, node: nodes.Node, named_at: nodes.Node) -> Node:
        here = Node("", named_at.start_mark.line + 1, named_at.start_mark.column + 1)
        self._left -= COST_OF_A_NODE + len(node.value)
        if self._left < 0:
            raise here.refusal("The file is too large once its aliases are expanded.", Code.LIMIT_EXCEEDED)
        if isinstance(node, nodes.SequenceNode):
            return here.holding([self.of(each, each) for each in node.value])
        if isinstance(node, nodes.MappingNode):
            return here.holding(self._mapping(node))
        # JSON escapes some characters as two halves, and the library does not join them.
        text = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        return Node(text, here.line, here.column, str(node.tag).rpartition(":")[2])

    def _mapping(self, node: nodes.MappingNode) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for raw_key, raw_value in node.value:
            key, value = self.of(raw_key, raw_key), self.of(raw_value, raw_key)
            if key.tag == "merge":
                for each in value.value if isinstance(value.value, list) else [value]:
                    merged = each.fields() | merged
            elif key.text() in own:
                raise key.refusal(
                    f"The key {limits.cut(key.text(), 50)!r} is on line {own[key.text()].line} too. Keep one."
                )
            else:
                own[key.text()] = value
        return merged | own
