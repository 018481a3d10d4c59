"""What wipline.internals.graphql_core relies on."""

from dataclasses import dataclass

import graphql
import pytest

from wipline.internals.graphql_core import (
    COST_OF_A_READ,
    MOST_ERRORS,
    MeteredExecutor,
    TooManyComparisons,
    TooManyTokens,
    parse,
    validate,
)

SCHEMA = graphql.build_schema("type Query { a: String, b: String, inner: Query }")


@pytest.mark.parametrize("text", ["{ a b c d }", "#\n" * 6 + "{ a }"], ids=["tokens", "comments"])
def test_too_long_a_document_is_told_from_a_syntax_error(text):
    assert parse(graphql.Source(text), 6)

    with pytest.raises(TooManyTokens):
        parse(graphql.Source(text), 5)


def test_too_deep_a_document_is_told_from_a_syntax_error():
    with pytest.raises(RecursionError):
        parse(graphql.Source("{ a " * 300 + "}" * 300), 10_000)
    with pytest.raises(graphql.GraphQLSyntaxError):
        parse(graphql.Source("{ a "), 10_000)


def test_the_global_bounds_the_comparisons_of_each_validation():
    document = graphql.parse("{" + " inner { a }" * 30 + "}")

    with pytest.raises(TooManyComparisons):
        validate(SCHEMA, document, 10)
    assert validate(SCHEMA, document, 100_000) == []


def test_too_many_errors_are_not_taken_for_too_many_comparisons():
    document = graphql.parse("{" + " ".join(f"x{number}" for number in range(2 * MOST_ERRORS)) + "}")

    assert len(validate(SCHEMA, document, 100_000)) == MOST_ERRORS + 1


@dataclass
class Meter:
    cost: int = 0
    characters: int = 0
    next_check: int = 1_000
    most_characters: int = 1_000
    checks: int = 0

    def check(self):
        self.checks += 1


def executor_of(text, root=None, **bounds):
    executor = MeteredExecutor.build(SCHEMA, graphql.parse(text), root)
    executor.meter = Meter(**bounds)
    return executor


def test_every_field_name_and_text_is_metered():
    executor = executor_of("{ a inner { long: b } }", {"a": "12345", "inner": {"b": "123"}})

    assert executor.execute_operation().data == {"a": "12345", "inner": {"long": "123"}}
    assert executor.meter == Meter(cost=3, characters=len("a inner long 12345 123".replace(" ", "")))


async def test_a_field_that_waits_costs_a_read():
    async def later(_info):
        return ""

    executor = executor_of("{ a }", {"a": later})
    await executor.execute_operation()

    assert executor.meter.cost == 1 + COST_OF_A_READ


def test_a_field_that_fails_costs_a_read_and_is_checked():
    executor = executor_of("{ a }", {"a": lambda _info: 1 / 0})

    assert executor.execute_operation().errors
    assert (executor.meter.cost, executor.meter.checks) == (1 + COST_OF_A_READ, 1)


@pytest.mark.parametrize("bound", [{"next_check": 0}, {"most_characters": 3}], ids=["cost", "characters"])
def test_passing_a_bound_is_checked(bound):
    executor = executor_of("{ a }", {"a": "12345"}, **bound)
    executor.execute_operation()

    assert executor.meter.checks == 1


def test_the_executor_of_an_event_shares_the_meter():
    executor = executor_of("{ a }")

    assert executor.build_per_event_executor({}).meter is executor.meter
