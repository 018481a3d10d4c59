"""Stops a GraphQL answer that grows too large, since no estimate knows how long a list or a text is."""

from collections.abc import Iterator
from contextlib import contextmanager

from graphql import GraphQLError, OperationType

from wipline.domain.core.refusals import Refusal
from wipline.http import limits
from wipline.internals.graphql_core import MeteredExecutor

SMALL_ANSWER = 50_000

_ADVICE = "Ask for smaller pages or fewer fields."


class Meter:
    """Holds the size of one answer so far, and refuses it once that is over a limit."""

    def __init__(self) -> None:
        self.cost = 0
        self.characters = 0
        self.most_characters = limits.ANSWER_CHARACTERS
        self.refusal: Refusal | None = None
        self.next_check = SMALL_ANSWER
        self.others: set[Meter] | None = None

    def check(self) -> None:
        if self.refusal is None and (message := self._excess()):
            self.refusal = limits.exceeded(message)
        if self.refusal:
            self.next_check = 0
            # With a path, the executor takes it as it is and does not search the document for its location.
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
    """Tracks the large answers that one server is making, since there is also a limit on their sum."""

    def __init__(self) -> None:
        self._large: set[Meter] = set()

    @contextmanager
    def running(self, executor: MeteredExecutor[Meter]) -> Iterator[None]:
        """Counts an answer among the others while it is made, and then raises its refusal, if any."""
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
