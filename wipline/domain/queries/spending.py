"""Adds up what a task's turns have used."""

from collections.abc import Sequence
from typing import NamedTuple

from wipline.domain.model.sessions import Turn


class Spent(NamedTuple):
    turns: int
    input_tokens: int
    output_tokens: int
    costs: dict[str, float]
    """The cost in each currency that its agents have reported."""


def spent_in(turns: Sequence[Turn]) -> Spent:
    usages = [turn.usage for turn in turns if turn.usage]
    costs: dict[str, float] = {}
    for usage in usages:
        if usage.cost and usage.currency:
            costs[usage.currency] = round(costs.get(usage.currency, 0) + usage.cost, 8)
    return Spent(
        turns=sum(turn.is_handed_over for turn in turns),
        input_tokens=sum(usage.input_tokens or 0 for usage in usages),
        output_tokens=sum(usage.output_tokens or 0 for usage in usages),
        costs=costs,
    )
