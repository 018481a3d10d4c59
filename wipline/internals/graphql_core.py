"""Bounds the work that graphql-core does on a document and on its answer."""

from typing import Any, Generic, Protocol, TypeVar

import graphql
from graphql import Executor, Undefined
from graphql.validation.rules import overlapping_fields_can_be_merged
from graphql.validation.validate import ValidationAbortedError

COST_OF_A_READ = 10
"""What a field costs if it waits for the database, since it holds a task and its frames meanwhile."""
MOST_ERRORS = 100

_OF_ANY_LENGTH = (str, dict, list)


class TooManyTokens(Exception):
    """The document has more tokens, or more comments, than the caller allows."""


class TooManyComparisons(Exception):
    """Validating the document takes more work than the caller allows."""


def parse(source: graphql.Source, most_tokens: int) -> graphql.DocumentNode:
    """Parses a document, and raises TooManyTokens or RecursionError if it is too long or too deep.

    The library reports both as syntax errors, which differ from the others only in their English text.
    """
    try:
        return graphql.parse(source, max_lexical_tokens=most_tokens, max_comments=most_tokens)
    except graphql.GraphQLSyntaxError as error:
        if error.description.startswith(f"Document contains more than {most_tokens} "):
            raise TooManyTokens from None
        if "nested too deeply" in error.description:
            raise RecursionError from None
        raise


def validate(
    schema: graphql.GraphQLSchema, document: graphql.DocumentNode, most_comparisons: int
) -> list[graphql.GraphQLError]:
    """Returns a document's errors, or raises TooManyComparisons.

    One rule compares fields in pairs. The library's only way to bound it is a global, and the error that it
    then gives is of a class that it does not export. That class also ends a list of too many errors.
    """
    overlapping_fields_can_be_merged.MAX_COMPLEXITY_BUDGET = most_comparisons
    errors = graphql.validate(schema, document, max_errors=MOST_ERRORS)
    if any(isinstance(error, ValidationAbortedError) for error in errors[:MOST_ERRORS]):
        raise TooManyComparisons
    return errors


def characters_in(leaf: object) -> int:
    """Returns the length of a serialised value, or 0 if it is of a kind that is always short."""
    return len(str(leaf)) if isinstance(leaf, _OF_ANY_LENGTH) else 0


class Meter(Protocol):
    """The running size of an answer. `check` is called when it passes a bound, and raises to stop it."""

    cost: int
    next_check: int
    characters: int
    most_characters: int

    def check(self) -> None: ...


M = TypeVar("M", bound=Meter)


class MeteredExecutor(Executor[Any], Generic[M]):
    """An executor that adds each field and text to its `meter`, which is set after `build`.

    A subclass is public, but the methods that it overrides are not. Middleware, which is, would add a call to
    every field and sees neither the serialised values nor the errors. These run for every object and field,
    so they name the base class: `super()` costs twice as much.
    """

    meter: M
    """Shared by the copies that are made for a page of events."""

    def execute_fields(self, parent_type: Any, source: Any, path: Any, fields: Any, position: Any) -> Any:
        meter = self.meter
        meter.cost += len(fields)
        # An alias can be as long as the document, and is written again for each object.
        meter.characters += sum(map(len, fields))
        if meter.cost > meter.next_check or meter.characters > meter.most_characters:
            meter.check()
        return Executor.execute_fields(self, parent_type, source, path, fields, position)

    def complete_awaitable_value(self, *arguments: Any) -> Any:
        self.meter.cost += COST_OF_A_READ
        return Executor.complete_awaitable_value(self, *arguments)

    def complete_leaf_value(self, return_type: Any, result: Any) -> Any:  # type: ignore[override]
        value = return_type.coerce_output_value(result)
        if value is None or value is Undefined:
            return Executor.complete_leaf_value(return_type, result)
        meter = self.meter
        meter.characters += characters_in(value)
        if meter.characters > meter.most_characters:
            meter.check()
        return value

    def handle_field_error(self, raw_error: Exception, return_type: Any, nodes: Any, path: Any) -> None:
        self.meter.cost += COST_OF_A_READ * len(nodes)
        self.meter.characters += len(str(path.as_list()))
        self.meter.check()
        super().handle_field_error(raw_error, return_type, nodes, path)
