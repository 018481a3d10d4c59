"""Which figures are compared with which, and what Wipline aims for."""

from collections.abc import Sequence
from dataclasses import dataclass

WIPLINE = "Wipline"
FLOOR = "Its bare statements"
PGQUEUER = ("PgQueuer, one connection", "PgQueuer, a connection each")
PGQUEUER_WORKERS = ("PgQueuer, shared limit", "PgQueuer, worker's limit")
OTHER_QUEUES = ("Procrastinate", "DBOS")

FLAT = 1.3


@dataclass(frozen=True)
class Rate:
    """How many times as fast as the fastest of the peers. Higher is better."""

    work: str
    part: str
    figure: str
    peers: Sequence[str]
    at_least: float | None = None
    side: str = WIPLINE


@dataclass(frozen=True)
class OwnRate:
    """How many times as fast as another way to do the same in Wipline. Higher is better."""

    work: str
    part: str
    figure: str
    base: str
    at_least: float


@dataclass(frozen=True)
class Growth:
    """How many times the cost at a smaller size, or of the least that could be done. Lower is better."""

    work: str
    part: str
    figure: str
    unit: str
    smaller: str


@dataclass(frozen=True)
class Budget:
    work: str
    part: str
    figure: str
    unit: str
    under: float | None = None


def _with_a_long_queue(work: str, figure: str, unit: str = "ms") -> Growth:
    return Growth(f"{work}, 100,000 waiting", "flat", figure, unit, "1,000 waiting")


def _for_each_task(work: str, figure: str) -> Growth:
    return Growth(f"{work} of 10,000, for each task", "large", f"{figure} µs each", "µs", "1,000 tasks")


_CREATORS = (*PGQUEUER, *OTHER_QUEUES)
_WORKERS = (*PGQUEUER_WORKERS, *OTHER_QUEUES, "Procrastinate, deleting")

RATIOS = (
    Rate("A page of 100 cards over GraphQL, 16 clients", "reads", "page", ["PostGraphile"], 2),
    Rate("One task over GraphQL, 16 clients", "reads", "task", ["PostGraphile"], 1.3),
    Rate("A board of 100 cards with wait reasons and places", "reads", "board", ["PostGraphile"]),
    Rate("A transcript's page of 100 entries", "reads", "transcript", ["PostGraphile"]),
    Rate("Creates in process, 16 callers", "creates", "16 callers", _CREATORS, 4),
    Rate("Creates in process, one caller", "creates", "one caller", _CREATORS, 1),
    Rate("Hand-offs at a limit of 2", "hand-offs", "a second", _WORKERS, 2),
    Rate(
        "Hand-offs that write a launch", "hand-offs", "a second", _WORKERS, 2, side="Wipline, with launches"
    ),
    Rate("The same, beside their floor", "hand-offs", "a second", [FLOOR], side="Wipline, with launches"),
    Rate("Creates from one caller, beside their floor", "creates", "one caller", [FLOOR]),
    Rate("Creates over GraphQL, 16 clients", "http", "16 callers", ["Strawberry"], 6),
    Rate("Creates over GraphQL, one client", "http", "one caller", ["Strawberry"]),
    Rate("Creates beside Prefect, 16 clients", "http", "16 callers", ["Prefect"]),
    Rate("Creates beside Prefect, one client", "http", "one caller", ["Prefect"]),
    Rate("Deliveries to 200 subscribers", "events", "a second", ["Strawberry"], 20),
    OwnRate("Creates over MCP 2025-11-25", "mcp", "2025-11-25", "GraphQL", 0.5),
    OwnRate("Creates over MCP 2026-07-28", "mcp", "2026-07-28", "GraphQL", 0.5),
    OwnRate("A poll of 10,000 new items", "poll", "A poll", "One bulk create", 0.5),
    OwnRate(
        "Merging 12 tasks with a check of 5 s, at a limit of 4", "merges", "A limit of 4", "A limit of 1", 2.5
    ),
    _with_a_long_queue("A create", "create"),
    _with_a_long_queue("A move", "move"),
    _with_a_long_queue("A hand-off", "hand-off"),
    _with_a_long_queue("A column's page", "page"),
    _with_a_long_queue("A page with estimates", "estimates"),
    _with_a_long_queue("The board's first paint", "first paint"),
    _with_a_long_queue("A search for a rare word", "search"),
    _with_a_long_queue("A search that finds nothing", "search for nothing"),
    _with_a_long_queue("A search for a common word", "common search"),
    _with_a_long_queue("The Insights page", "insights"),
    _with_a_long_queue("`wipline board`", "wipline board"),
    _with_a_long_queue("The server's memory", "memory", "MB"),
    Growth("A month's flow figures, after a year", "flow", "figures", "ms", "Nothing older"),
    Growth(
        "From admission to a confined agent's first prompt, with 50,000 files",
        "first-prompt",
        "launch",
        "ms",
        "`git worktree add` and the bare agent",
    ),
    Growth("Opening a diff of 2,000 files in the browser", "diff", "page", "ms", "20 files"),
    Growth("Its first 20 files and their patches, over GraphQL", "diff", "files", "ms", "20 files"),
    _for_each_task("A bulk create", "create"),
    _for_each_task("A lifted limit", "lift"),
    _for_each_task("A tree archive", "archive"),
)

BUDGETS = (
    Budget("Memory with 5,000 live subscribers", "subscribers", "memory", "MB", 500),
    Budget("From a create until all 5,000 have its event", "subscribers", "delivery", "ms"),
    Budget("Idle with 1,000 workspaces: processor", "idle", "processor", "% of a core", 1),
    Budget("Idle with 1,000 workspaces: memory", "idle", "memory", "MB", 150),
    Budget("From that server's start until `/health` answers", "idle", "start", "s", 2),
    Budget("A small query's longest wait beside a bulk create of 10,000", "large", "create wait", "ms"),
    Budget("The same beside a limit lifted for 10,000", "large", "lift wait", "ms"),
    Budget("The same beside a tree archive of 10,000", "large", "archive wait", "ms"),
    Budget("A poll of 10,000 known items, which appends no event", "poll", "again", "ms"),
    Budget("From a turn's end to the next prompt, beside 50 streaming agents", "agents", "prompt", "ms"),
    Budget("From a vacancy to the launch's claim, beside the same", "agents", "launch", "ms"),
    Budget("1,000 creates reaching an open board", "open-board", "time", "s"),
    Budget("That page's longest frame meanwhile", "open-board", "longest frame", "ms"),
    Budget("That page's requests meanwhile", "open-board", "requests", ""),
    Budget("`wipline --help`", "start-up", "help", "ms"),
    Budget("Python only importing Typer", "start-up", "Typer", "ms"),
)

PART_NAMES = tuple(dict.fromkeys(row.part for row in (*RATIOS, *BUDGETS)))


def smaller(figure: str) -> str:
    """The name of the same figure at the smaller size."""
    return f"{figure}, smaller"
