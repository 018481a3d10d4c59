"""Checks the size of a GraphQL document with its fragments written out.

This comes before validation, whose work it bounds. Strawberry's rules for depth and aliases walk a fragment
again at each spread, which takes exponential time.
"""

from collections import Counter
from dataclasses import dataclass, field

from graphql import (
    DocumentNode,
    FieldNode,
    FragmentDefinitionNode,
    FragmentSpreadNode,
    ListValueNode,
    ObjectValueNode,
    OperationDefinitionNode,
    SelectionSetNode,
    ValueNode,
    VariableNode,
)

from wipline.http import limits

TOO_DEEP = f"The document is nested too deeply. Nest fields at most {limits.DEPTH} deep."


@dataclass
class DocumentSize:
    """The size of part of a document. Adding to it raises a refusal as soon as it is over a limit."""

    depth: int = 0
    selections: int = 0
    aliases: int = 0
    uses_of_variables: Counter[str] = field(default_factory=Counter)

    def add(self, other: "DocumentSize", below: int = 0) -> None:
        self.depth = max(self.depth, below + other.depth)
        self.selections += other.selections
        self.aliases += other.aliases
        self.uses_of_variables.update(other.uses_of_variables)
        if self.depth > limits.DEPTH:
            raise limits.exceeded(TOO_DEEP)
        if self.aliases > limits.ALIASES:
            raise limits.exceeded(f"The document has over {limits.ALIASES:,} aliases. Send it in parts.")
        if self.selections > limits.SELECTIONS:
            raise limits.exceeded(
                f"With its fragments written out, the document has over {limits.SELECTIONS:,} selections. "
                "Send it in parts."
            )


def check_size(document: DocumentNode) -> DocumentSize:
    """Returns the size of all the document's operations together, or raises a refusal."""
    operations = [each for each in document.definitions if isinstance(each, OperationDefinitionNode)]
    if len(operations) > limits.DOCUMENT_OPERATIONS:
        raise limits.exceeded(
            f"The document has over {limits.DOCUMENT_OPERATIONS} operations. Send only the one to run."
        )
    measurer, whole = _Measurer(document), DocumentSize()
    for operation in operations:
        whole.add(measurer.of(operation.selection_set))
    return whole


class _Measurer:
    """Measures selections, and each fragment only once."""

    def __init__(self, document: DocumentNode) -> None:
        self._unmeasured = {
            each.name.value: each for each in document.definitions if isinstance(each, FragmentDefinitionNode)
        }
        self._measured: dict[str, DocumentSize] = {}

    def of(self, selection_set: SelectionSetNode | None) -> DocumentSize:
        size = DocumentSize()
        for node in selection_set.selections if selection_set else ():
            size.selections += 1
            if isinstance(node, FragmentSpreadNode):
                size.add(self._of_fragment(node.name.value))
            elif isinstance(node, FieldNode):
                size.aliases += node.alias is not None
                for argument in node.arguments or ():
                    _count_variables(argument.value, size)
                size.add(self.of(node.selection_set), below=1)
            else:
                size.add(self.of(getattr(node, "selection_set", None)))
        return size

    def _of_fragment(self, name: str) -> DocumentSize:
        if fragment := self._unmeasured.pop(name, None):
            self._measured[name] = self.of(fragment.selection_set)
        # Validation reports one that is unknown, or that spreads itself.
        return self._measured.get(name) or DocumentSize()


def _count_variables(value: ValueNode, size: DocumentSize) -> None:
    if isinstance(value, VariableNode):
        size.uses_of_variables[value.name.value] += 1
    elif isinstance(value, ListValueNode):
        for each in value.values:
            _count_variables(each, size)
    elif isinstance(value, ObjectValueNode):
        for member in value.fields:
            _count_variables(member.value, size)
