"""Defines the GraphQL types for what a task has spent, and what is used of its budget."""

import strawberry

from wipline.domain.queries import spending
from wipline.schema.fields import field, resolved


@strawberry.type(description="An amount in one currency.")
class Cost:
    amount: float = field("How much.")
    currency: str = field("As the agent names it, such as USD.")


@strawberry.type(description="What one task's turns have used, as its agents reported it.")
class Spent:
    turns: int = field("The turns whose prompt was sent.")
    input_tokens: float = field("Tokens read. A Float, since a sum can pass 32 bits.")
    output_tokens: float = field("Tokens written.")

    @resolved(list[Cost], "One for each currency. Empty if no agent has reported a cost.")
    def costs(root: spending.Spent) -> list[Cost]:
        return [Cost(amount=amount, currency=currency) for currency, amount in root.costs.items()]


@strawberry.type(description="What is used of the budget that a task shares with all that its agents make.")
class BudgetUsed:
    turns: int = field("The turns since a person last acted. They count against maxTurns.")
    tokens: float = field("Tokens read and written. They count against maxTokensPerTask.")
    cost: float = field("It counts against maxCostPerTask.")
