"""Works out each turn's tokens and cost from what an agent reports."""

from contextlib import suppress

import msgspec

from wipline.runtime.acp.messages import Cost, Tokens

InputAndOutput = tuple[int | None, int | None]

MAX_TOKENS = 2**31 - 1
"""The most tokens that are counted, which is GraphQL's largest Int. More would be an error in every query."""


class Spending:
    """Turns the running total that an agent reports for its session into the cost of each turn."""

    def __init__(self) -> None:
        self.accounted_for: float = 0
        self.reported: Cost | None = None

    @property
    def total(self) -> float:
        return self.reported.amount if self.reported else self.accounted_for

    def account_for_increase(self) -> None:
        self.accounted_for, self.reported = self.total, None

    def increase(self) -> tuple[float | None, str | None]:
        """Returns the amount and the currency of the cost that is not yet accounted for."""
        if (cost := self.reported) is None:
            return None, None
        increase = round(cost.amount - self.accounted_for, 8)
        # A total that fell was counted again from zero.
        return (abs(increase) if increase > -1e-6 else cost.amount), cost.currency[:20]


def read_tokens(usage: object) -> InputAndOutput:
    """Returns the input tokens, with those that were cached, and the output tokens, with the thoughts."""
    with suppress(msgspec.ValidationError):
        tokens = msgspec.convert(usage, Tokens)
        taken, given = tokens.input_tokens, tokens.output_tokens
        if taken is None or given is None:
            return taken, given
        # Some agents count those apart, which shows in a total that is more than the sum.
        cached = (tokens.cached_read_tokens or 0) + (tokens.cached_write_tokens or 0)
        thought, total = tokens.thought_tokens or 0, tokens.total_tokens or 0
        taken += cached if taken + given + cached <= total else 0
        given += thought if taken + given + thought <= total else 0
        return taken, given
    return None, None


def add_tokens(first: InputAndOutput, second: InputAndOutput) -> InputAndOutput:
    pairs = zip(first, second, strict=True)
    taken, given = (b if a is None else min(a + (b or 0), MAX_TOKENS) for a, b in pairs)
    return taken, given
