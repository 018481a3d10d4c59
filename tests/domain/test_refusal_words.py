"""Refusals and failures are shown on the board, where a person knows nothing of the API's names."""

import ast
import re
from pathlib import Path

import pytest

import wipline
from support.client import Refused

PACKAGE = Path(wipline.__file__).parent
SCHEMA = (Path(__file__).parents[2] / "docs" / "schema.graphql").read_text()
FIELDS = set(re.findall(r"^ +([a-z]+[A-Z]\w*)[:(]", SCHEMA, re.MULTILINE))
CONSTANTS = set(re.findall(r"^ +([A-Z]+_[A-Z_]+)$", SCHEMA, re.MULTILINE))
API_NAMES = FIELDS | CONSTANTS | {re.sub("[A-Z]", lambda big: f"_{big[0].lower()}", each) for each in FIELDS}
# Text is taken for a sentence if it ends as one, or holds the end of one.
SENTENCE = re.compile(r"[\w`)]\.( [A-Z]| ?$)")


def texts_in(node):
    """Yields the strings under a node, apart from docstrings and the descriptions of the API's settings."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if is_docstring or (isinstance(node, ast.Call) and ast.unparse(node.func) == "Setting"):
        return
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "x" for part in node.values)
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    else:
        for child in ast.iter_child_nodes(node):
            yield from texts_in(child)


def api_names_in(source):
    sentences = filter(SENTENCE.search, texts_in(ast.parse(source)))
    # A dotted name, such as a key of git's configuration, is not ours.
    words = {word for each in sentences for word in re.findall(r"(?<![\w.])\w+", each)}
    return sorted(word for word in words if word in API_NAMES or re.fullmatch(r"[a-z]+[A-Z]\w*", word))


def test_a_name_is_found_in_a_sentence_and_not_in_a_field_or_a_docstring():
    source = """
def run(step):
    "Like taskMove."
    message = f"{step.name} has cards. Give " "moveTasksTo, or use MOVE_TO_STEP."
    raise invalid(message + "Or call taskStart with its step_id.", "wip_limit")
"""
    assert api_names_in(source) == ["MOVE_TO_STEP", "moveTasksTo", "step_id", "taskStart"]


@pytest.mark.parametrize("package", ["domain", "runtime", "plugins"])
def test_no_sentence_names_a_mutation_or_a_field(package):
    found = {str(path): api_names_in(path.read_text()) for path in (PACKAGE / package).rglob("*.py")}

    assert {path: names for path, names in found.items() if names} == {}


async def test_a_refusal_that_is_put_together_from_names_spells_them_as_words(board):
    with pytest.raises(Refused) as refused:
        await board.steps({"name": "A", "onExit": [{"kind": "AUTO_START_AGENT"}]})

    assert "disable plan mode" in refused.value.message
    assert API_NAMES.isdisjoint(re.findall(r"\w+", refused.value.message))
