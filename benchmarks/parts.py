"""The sides of each part. `targets.py` says what is made of their figures."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from benchmarks import (
    agents,
    command_line,
    first_prompts,
    flat_costs,
    flow,
    footprint,
    in_process,
    large_commands,
    large_diffs,
    mcp,
    merges,
    open_board,
    over_graphql,
    polls,
    reads,
    servers,
)
from benchmarks.measuring import CALLERS, Trial
from benchmarks.peers import dbos, pgqueuer, postgraphile, prefect, procrastinate
from benchmarks.results import Database, Figures
from benchmarks.targets import PGQUEUER, PGQUEUER_WORKERS, WIPLINE

Measure = Callable[[Trial], Awaitable[Figures]]


@dataclass(frozen=True)
class Side:
    name: str
    measure: Measure
    database: Database = Database.POSTGRES
    once: bool = False
    """For one that is slow to set up, and has no peer to take turns with."""


def _on_both(measure: Measure, name: str = WIPLINE, *, once: bool = False) -> list[Side]:
    return [Side(name, measure, database, once) for database in Database]


PARTS: dict[str, Sequence[Side]] = {
    "reads": [*_on_both(reads.rates), Side("PostGraphile", postgraphile.rates)],
    "creates": [
        *_on_both(in_process.creates),
        Side(PGQUEUER[0], partial(pgqueuer.creates, connections=1)),
        Side(PGQUEUER[1], partial(pgqueuer.creates, connections=CALLERS)),
        Side("Procrastinate", procrastinate.creates),
        Side("DBOS", dbos.creates),
    ],
    "hand-offs": [
        *_on_both(partial(in_process.hand_offs, launching=True), "Wipline, with launches"),
        *_on_both(in_process.hand_offs),
        Side("Procrastinate", procrastinate.hand_offs),
        Side("Procrastinate, deleting", partial(procrastinate.hand_offs, deleting=True)),
        Side(PGQUEUER_WORKERS[0], partial(pgqueuer.hand_offs, shared_limit=True)),
        Side(PGQUEUER_WORKERS[1], partial(pgqueuer.hand_offs, shared_limit=False)),
        Side("DBOS", dbos.hand_offs),
    ],
    "http": [
        *_on_both(partial(over_graphql.creates, servers.wipline)),
        Side("Strawberry", partial(over_graphql.creates, servers.strawberry_storing)),
        Side("Prefect", prefect.creates),
    ],
    "events": [
        *_on_both(partial(over_graphql.events, servers.wipline)),
        Side("Strawberry", partial(over_graphql.events, servers.strawberry_broadcasting)),
    ],
    "mcp": _on_both(mcp.creates),
    "poll": _on_both(polls.beside_a_bulk_create),
    "flat": _on_both(flat_costs.beside_a_short_queue),
    "flow": _on_both(flow.figures_for_a_month),
    "first-prompt": _on_both(first_prompts.beside_a_worktree, once=True),
    "merges": _on_both(merges.at_two_limits, once=True),
    "diff": _on_both(large_diffs.beside_a_small_one),
    "large": _on_both(large_commands.beside_smaller_ones),
    "subscribers": _on_both(footprint.subscribed, once=True),
    "idle": _on_both(footprint.idle),
    "agents": _on_both(agents.waits, once=True),
    "open-board": _on_both(open_board.burst, once=True),
    "start-up": [Side(WIPLINE, command_line.starts, Database.SQLITE, once=True)],
}
