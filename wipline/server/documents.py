"""Parses, validates and caches GraphQL documents, so that each is checked only once."""

import re
from array import array
from bisect import bisect
from collections.abc import Mapping
from functools import cached_property
from itertools import chain
from typing import Any

import graphql
import msgspec
from graphql import GraphQLError, OperationDefinitionNode

from wipline.domain.core.limits import BULK, NAME, cut
from wipline.domain.core.refusals import Refusal
from wipline.http import limits
from wipline.http.bodies import has_too_many_values
from wipline.internals import graphql_core
from wipline.internals.graphql_plans import Plans
from wipline.internals.strawberry import graphql_schema_of
from wipline.resolvers import schema
from wipline.server.costs import cost_of
from wipline.server.document_limits import TOO_DEEP, check_size

SCHEMA = graphql_schema_of(schema)

LONGEST_CACHED = 20_000
BYTES_CACHED = 64 * 2**20
BYTES_OF_A_TOKEN = 500
BYTES_OF_A_PLAN = 3_000
"""For each selection."""
PLANS_CACHED = 2
"""For each document."""
LARGEST_PLAN_CACHED = 1_000
"""In selections."""

_USE_VARIABLES = "Pass long texts and lists as variables."


class Rejected(Exception):
    """Raised for an operation that cannot be run, or a subscription that cannot go on."""

    def __init__(self, *errors: GraphQLError) -> None:
        self.errors = errors


def _over_a_limit(message: str) -> Rejected:
    return Rejected(GraphQLError(message, original_error=limits.exceeded(message)))


class Document:
    """A parsed document that is valid and within the limits. Any other text raises Rejected."""

    def __init__(self, text: str) -> None:
        if len(text) > limits.DOCUMENT:
            raise _over_a_limit(f"The document is over {limits.DOCUMENT:,} characters. {_USE_VARIABLES}")
        try:
            self.node = graphql_core.parse(_Source(text), limits.DOCUMENT_TOKENS)
            size = check_size(self.node)
            errors = graphql_core.validate(SCHEMA, self.node, limits.COMPARISONS)
        except GraphQLError as error:
            errors = [error]
        except Refusal as refusal:
            raise _over_a_limit(refusal.message) from None
        except RecursionError:
            raise _over_a_limit(TOO_DEEP) from None
        except graphql_core.TooManyTokens:
            message = f"The document has over {limits.DOCUMENT_TOKENS:,} tokens or comments."
            raise _over_a_limit(f"{message} {_USE_VARIABLES}") from None
        except graphql_core.TooManyComparisons:
            message = f"Checking the document takes over {limits.COMPARISONS:,} comparisons of fields."
            raise _over_a_limit(f"{message} Select each field once.") from None
        if errors:
            # Without their causes, which are the document's fault even when they are Python's own errors.
            raise Rejected(
                *(GraphQLError(each.message, None, each.source, each.positions) for each in errors)
            )
        # Fragments can make a plan far larger than its document.
        self._keeps_plans = size.selections <= min(self.node.token_count, LARGEST_PLAN_CACHED)
        self._plans: dict[object, Plans] = {}
        planned = PLANS_CACHED * size.selections if self._keeps_plans else 0
        self.memory = BYTES_OF_A_TOKEN * self.node.token_count + BYTES_OF_A_PLAN * planned + 3 * len(text)
        """About how many bytes it takes. A text is kept in the source, in its node, and in `event_shape`."""
        self._repeated = [(name, count) for name, count in size.uses_of_variables.items() if count > 1]
        self._may_cost_too_much = any(
            cost_of(SCHEMA, self.node, each, None) > limits.COST
            for each in self.node.definitions
            if isinstance(each, OperationDefinitionNode)
        )

    def check_variables(self, variables: Mapping[str, object]) -> None:
        """Rejects oversized variables. Call it before they are coerced, which is far slower than decoding."""
        for name, value in variables.items():
            # A list that is only somewhat too long is left to its mutation, which names the field.
            if isinstance(value, list) and len(value) > 2 * BULK:
                short = cut(name, NAME)
                raise _over_a_limit(f"${short} has {len(value):,} entries. Send at most {BULK:,}.")
        # A variable is as much work at each use as if it had been written out there.
        size = 0
        for name, count in self._repeated:
            written = msgspec.json.encode(variables.get(name))
            size += len(written) * count
            if size > limits.REQUEST_BYTES or has_too_many_values(written, count):
                raise _over_a_limit(
                    f"With ${name} written out at each of its {count:,} uses, the request is over "
                    f"{limits.REQUEST_BYTES >> 20} MB or {limits.JSON_VALUES:,} values. Send it in parts."
                )

    def check_cost(self, operation: OperationDefinitionNode, variables: Mapping[str, object]) -> None:
        if (
            self._may_cost_too_much
            and (cost := cost_of(SCHEMA, self.node, operation, variables)) > limits.COST
        ):
            raise _over_a_limit(
                f"The operation costs {cost:,}, and the limit is {limits.COST:,}. "
                "Ask for smaller pages with `first`, or for fewer lists inside lists."
            )

    def plans_for(self, operation: OperationDefinitionNode, variables: Mapping[str, object]) -> Plans:
        """Returns the plans that requests share if `@skip` and `@include` leave them the same fields."""
        key = (id(operation), *(each for each in variables.items() if isinstance(each[1], bool)))
        if key not in self._plans and len(self._plans) >= PLANS_CACHED:
            del self._plans[next(iter(self._plans))]
        return self._plans.setdefault(key, {}) if self._keeps_plans else {}

    @cached_property
    def asks_for_a_cursor(self) -> bool:
        return self._selections.has_cursor

    @cached_property
    def event_shape(self) -> tuple[str, list[str]]:
        """The text and the variables that decide how an event looks, without those that choose the events."""
        return graphql.print_ast(self._selections.shape), sorted(self._selections.variables)

    @cached_property
    def _selections(self) -> "_Selections":
        types = graphql.TypeInfo(SCHEMA)
        selections = _Selections(types)
        selections.shape = graphql.visit(self.node, graphql.TypeInfoVisitor(types, selections))
        return selections


class _Source(graphql.Source):
    """A source that finds a position's line in an index.

    The library's own reads the text from its start, for each location that each error names.
    """

    def get_location(self, position: int) -> graphql.SourceLocation:
        line = bisect(self._line_starts, position)
        return graphql.SourceLocation(line, position + 1 - self._line_starts[line - 1])

    @cached_property
    def _line_starts(self) -> "array[int]":
        return array("l", chain([0], (end.end() for end in re.finditer(r"\r\n|[\n\r]", self.body))))


class _Selections(graphql.Visitor):
    """Collects what a document selects, and strips the arguments that only choose a subscription's events."""

    shape: graphql.DocumentNode

    def __init__(self, types: graphql.TypeInfo) -> None:
        super().__init__()
        self._types = types
        self.has_cursor = False
        self.variables: set[str] = set()

    def enter_field(self, node: graphql.FieldNode, *_: Any) -> None:
        self.has_cursor |= node.name.value == "cursor" and str(self._types.get_parent_type()) == "Workspace"

    def enter_argument(self, *_: Any) -> object:
        return graphql.REMOVE if self._types.get_parent_type() is SCHEMA.subscription_type else None

    def enter_variable_definition(self, *_: Any) -> object:
        return graphql.REMOVE

    def enter_variable(self, node: graphql.VariableNode, *_: Any) -> None:
        self.variables.add(node.name.value)


class _DocumentCache(dict[str, Document]):
    """Caches documents by their text. It drops the oldest first, once they take too much memory."""

    _bytes = 0

    def __missing__(self, text: str) -> Document:
        document = Document(text)
        if len(text) <= LONGEST_CACHED:
            self[text] = document
            self._bytes += document.memory
            while self._bytes > BYTES_CACHED:
                self._bytes -= self.pop(next(iter(self))).memory
        return document


document_of = _DocumentCache().__getitem__
