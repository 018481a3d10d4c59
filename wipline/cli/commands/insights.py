"""`wipline insights` prints a workflow's throughput, waiting times and cost over a period."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from typer import Option

from wipline.cli.client import options
from wipline.cli.client.api import Json
from wipline.cli.client.invocation import Invocation, client_command
from wipline.cli.client.output import length_of_time, table

_DURATIONS = "{ count medianSeconds p85Seconds meanSeconds }"
_AMOUNTS = "inputTokens outputTokens cost currency"
_FLOW = f"""query($id: ID!, $since: DateTime, $until: DateTime, $rows: Int!) {{ workflow(id: $id) {{
  flow(since: $since, until: $until) {{
    since until completed throughputPerDay cycleTime {_DURATIONS} bottleneckStepId
    steps {{ stepId name departures timeQueued {_DURATIONS} timeAdmitted {_DURATIONS} utilisation shareFull }}
    workInProgressAge {_DURATIONS} workInProgress(first: $rows) {{ taskId seconds task {{ title }} }}
    spending {{ {_AMOUNTS} }} spendingByTask(first: $rows) {{ taskId task {{ title }} {_AMOUNTS} }}
  }} }} }}"""


@client_command
def insights(
    cli: Invocation,
    workflow: options.Workflow = None,
    days: Annotated[int, Option(min=1, max=36_500, help="The period's length.")] = 30,
    until: Annotated[datetime | None, Option(help="Its end, in local time. Otherwise now.")] = None,
    rows: Annotated[int, Option(min=0, max=1_000, help="The most tasks in each list.")] = 5,
) -> None:
    """Show throughput, waiting times, the bottleneck and cost."""
    end = until.astimezone() if until else datetime.now(UTC)
    period = {"since": (end - timedelta(days)).isoformat(), "until": end.isoformat() if until else None}
    flow = cli.api.get("workflow", _FLOW, id=cli.names.workflow(workflow)["id"], rows=rows, **period)["flow"]
    since, last = (datetime.fromisoformat(flow[key]).astimezone() for key in ("since", "until"))
    in_progress = flow["workInProgressAge"]
    facts = {
        "Period": f"{since:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M}",
        "Completed": f"{flow['completed']:,} ({flow['throughputPerDay']:,.1f} a day)",
        "Cycle time": _spread(flow["cycleTime"]),
        "In progress": f"{in_progress['count']:,}, aged {_spread(in_progress)}" if in_progress else "0",
        "Bottleneck": cli.names.name_of(flow["bottleneckStepId"]) if flow["bottleneckStepId"] else "-",
    }
    steps = [
        (
            each["name"],
            each["departures"],
            _spread(each["timeQueued"]),
            _spread(each["timeAdmitted"]),
            _percent(each["utilisation"]),
            _percent(each["shareFull"]),
        )
        for each in flow["steps"]
    ]
    lines = [
        *table((), facts.items()),
        "",
        *table(("STEP", "LEFT", "QUEUED", "ADMITTED", "USED", "FULL"), steps),
    ]
    if oldest := [(length_of_time(each["seconds"]), _title(each)) for each in flow["workInProgress"]]:
        lines += ["", *table(("AGE", "IN PROGRESS"), oldest)]
    if spent := [*map(_spending, flow["spendingByTask"] + flow["spending"])]:
        lines += ["", *table(("TOKENS IN", "OUT", "COST", "TASK"), spent)]
    cli.show(flow, lines)


def _spread(durations: Json | None) -> str:
    if durations is None:
        return "-"
    return f"{length_of_time(durations['medianSeconds'])} (p85 {length_of_time(durations['p85Seconds'])})"


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def _title(entry: Json) -> str:
    return str(entry["task"]["title"]) if entry["task"] else f"{entry['taskId']} (deleted)"


def _spending(entry: Json) -> tuple[str, ...]:
    tokens = ["-" if entry[key] is None else f"{entry[key]:,.0f}" for key in ("inputTokens", "outputTokens")]
    cost = "-" if entry["cost"] is None else f"{entry['cost']:,.2f} {entry['currency']}"
    return *tokens, cost, _title(entry) if "taskId" in entry else "(all)"
