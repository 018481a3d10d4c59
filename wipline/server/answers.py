"""Stops an answer that grows too large. No estimate knows how long a list or a text is."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from graphql import Executor, GraphQLError, OperationType, Undefined

from wipline.domain.core.refusals import Refusal
from wipline.http import limits

COST_OF_A_READ = 10
"""A field that waits for the database holds a task and its frames meanwhile."""
SMALL_ANSWER = 50_000

_OF_ANY_LENGTH = (str, dict, list)
_ADVICE = "Ask for smaller pages or fewer fields."


class Meter:
    def __init__(self) -> None:
        self.cost = 0
        self.characters = 0
        self.refusal: Refusal | None = None
        self.next_check = SMALL_ANSWER
        self.others: set[Meter] | None = None

    def check(self) -> None:
        if self.refusal is None and (message := self._excess()):
            self.refusal = limits.exceeded(message)
        if self.refusal:
            self.next_check = 0
            # With a path, the executor takes it as it is and does not search the document for its place.
            raise GraphQLError(self.refusal.message, path=[])
        self.next_check = min(self.cost + SMALL_ANSWER // 10, limits.ANSWER_COST)

    def _excess(self) -> str | None:
        if self.characters > limits.ANSWER_CHARACTERS:
            return f"The answer has over {limits.ANSWER_CHARACTERS:,} characters. {_ADVICE}"
        if self.cost > limits.ANSWER_COST:
            return f"The answer costs over {limits.ANSWER_COST:,}. {_ADVICE}"
        if self.others is not None:
            self.others.add(self)
            if sum(each.cost for each in self.others if not each.refusal) > limits.ANSWER_COST_AT_ONCE:
                return (
                    f"The large answers in progress cost over {limits.ANSWER_COST_AT_ONCE:,} together. "
                    "Try again, or ask for smaller pages."
                )
        return None


class Meters:
    """Those of one server."""

    def __init__(self) -> None:
        self._large: set[Meter] = set()

    @contextmanager
    def running(self, executor: "MeteredExecutor") -> Iterator[None]:
        meter, is_a_change = executor.meter, executor.operation.operation is OperationType.MUTATION
        # What others ask for must not cost a caller the answer to a change that has been made.
        meter.others = None if is_a_change else self._large
        try:
            yield
        finally:
            self._large.discard(meter)
            meter.others = None
        if meter.refusal:
            made = " The changes up to that point were made." if is_a_change else ""
            raise limits.exceeded(meter.refusal.message + made)


class MeteredExecutor(Executor[Any]):
    """These run for every object and field, so they name the base class: `super()` costs twice as much."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # The copies that are made for a page of events share it.
        self.meter = Meter()

    def execute_fields(self, parent_type: Any, source: Any, path: Any, fields: Any, position: Any) -> Any:
        meter = self.meter
        meter.cost += len(fields)
        # An alias can be as long as the document, and is written again for each object.
        meter.characters += sum(map(len, fields))
        if meter.cost > meter.next_check or meter.characters > limits.ANSWER_CHARACTERS:
            meter.check()
        return Executor.execute_fields(self, parent_type, source, path, fields, position)

    def complete_awaitable_value(self, *arguments: Any) -> Any:
        self.meter.cost += COST_OF_A_READ
        return Executor.complete_awaitable_value(self, *arguments)

    def complete_leaf_value(self, return_type: Any, result: Any) -> Any:  # type: ignore[override]
        value = return_type.coerce_output_value(result)
        if value is None or value is Undefined:
            return Executor.complete_leaf_value(return_type, result)
        if isinstance(value, _OF_ANY_LENGTH):
            meter = self.meter
            meter.characters += len(str(value))
            if meter.characters > limits.ANSWER_CHARACTERS:
                meter.check()
        return value

    def handle_field_error(self, raw_error: Exception, return_type: Any, nodes: Any, path: Any) -> None:
        self.meter.cost += COST_OF_A_READ * len(nodes)
        self.meter.characters += len(str(path.as_list()))
        self.meter.check()
        super().handle_field_error(raw_error, return_type, nodes, path)
