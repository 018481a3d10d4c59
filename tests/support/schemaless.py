"""Answers a GraphQL document from dictionaries, for a stand-in that has no schema to check it against."""

from graphql import (
    ExecutionResult,
    GraphQLError,
    InlineFragmentNode,
    Undefined,
    located_error,
    parse,
    value_from_ast_untyped,
)


def execute(document, root, variables):
    """As with a schema, a field's value may be a resolver or an error. One that is missing is null."""
    errors = []

    def arguments_of(node):
        given = {
            each.name.value: value_from_ast_untyped(each.value, variables) for each in node.arguments or ()
        }
        return {name: value for name, value in given.items() if value is not Undefined}

    def is_wanted(node):
        return all(
            arguments_of(each)["if"] == (each.name.value == "include") for each in node.directives or ()
        )

    def select(source, node, path):
        answer = {}
        for each in filter(is_wanted, node.selection_set.selections):
            if not isinstance(each, InlineFragmentNode):
                key = (each.alias or each.name).value
                answer[key] = complete(source.get(each.name.value), each, [*path, key])
            elif each.type_condition.name.value in (source["__typename"], "Node"):
                answer |= select(source, each, path)
        return answer

    def complete(value, field, path):
        try:
            value = value(None, **arguments_of(field)) if callable(value) else value
        except GraphQLError as error:
            value = error
        if isinstance(value, GraphQLError):
            errors.append(located_error(value, field, path))
            return None
        if isinstance(value, list):
            return [complete(each, field, [*path, index]) for index, each in enumerate(value)]
        return select(value, field, path) if field.selection_set and value is not None else value

    (operation,) = parse(document).definitions
    return ExecutionResult(select(root, operation, []), errors or None)
