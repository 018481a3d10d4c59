"""Estimates what a valid GraphQL operation would cost if every page that it asks for were full."""

from collections.abc import Mapping
from typing import Any

import graphql
from graphql import FieldNode, FragmentDefinitionNode, FragmentSpreadNode, IntValueNode, VariableNode

from wipline.domain.core import limits

COST_OF_A_ROW = 10
UNPAGED_ENTRIES = 5
"""The assumed length of a list that has no pages. Its real length is counted as the answer is made."""

_ALL_TYPES = ("__Schema", "types")


def cost_of(
    schema: graphql.GraphQLSchema,
    document: graphql.DocumentNode,
    operation: graphql.OperationDefinitionNode,
    variables: Mapping[str, object] | None,
) -> int:
    """Returns the operation's cost. With None for the variables, it is the most that any could make it."""
    fragments = {
        each.name.value: each for each in document.definitions if isinstance(each, FragmentDefinitionNode)
    }

    def of_selections(parent: Any, selection_set: Any, page_size: int | None) -> int:
        cost = 0
        for node in selection_set.selections:
            if isinstance(node, FieldNode):
                cost += 1 + (of_contents(parent, node, page_size) if node.selection_set else 0)
            else:
                part = fragments[node.name.value] if isinstance(node, FragmentSpreadNode) else node
                narrowed = schema.get_type(part.type_condition.name.value) if part.type_condition else parent
                cost += of_selections(narrowed, part.selection_set, page_size)
        return cost

    def of_contents(parent: Any, node: FieldNode, size_of_parent: int | None) -> int:
        field: Any = schema.get_field(parent, node.name.value)
        inner, size = graphql.get_named_type(field.type), _page_size(field, node, variables)
        rows = (size or 0) * COST_OF_A_ROW
        if not graphql.is_list_type(graphql.get_nullable_type(field.type)):
            # A connection passes its size on to its nodes.
            return rows + of_selections(inner, node.selection_set, size)
        guess = len(schema.type_map) if (parent.name, node.name.value) == _ALL_TYPES else UNPAGED_ENTRIES
        entries = next(each for each in (size, size_of_parent, guess) if each is not None)
        return rows + entries * of_selections(inner, node.selection_set, None)

    return of_selections(schema.get_root_type(operation.operation), operation.selection_set, None)


def _page_size(
    field: graphql.GraphQLField, node: FieldNode, variables: Mapping[str, object] | None
) -> int | None:
    if "first" not in field.args:
        return None
    given = next((each.value for each in node.arguments or () if each.name.value == "first"), None)
    size: object = None
    if isinstance(given, IntValueNode):
        size = int(given.value)
    elif isinstance(given, VariableNode):
        size = limits.PAGE if variables is None else variables.get(given.name.value)
    if not isinstance(size, int):
        size = _default_of(field.args["first"])
    # A size out of range is refused by the field itself, in better words.
    return max(0, min(size, limits.PAGE))


def _default_of(argument: Any) -> int:
    default = argument.default.value if argument.default else argument.default_value
    return default if isinstance(default, int) else limits.PAGE
