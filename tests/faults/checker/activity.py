"""A run in which little happened shows nothing, and is refused."""

from collections import Counter

from faults.checker.clocks import error_of
from faults.checker.deliveries import is_accepted
from faults.checker.findings import Violation
from faults.checker.prompts import is_continuation, subject_of
from faults.checker.replay import source_of

_WRITES = (
    *("taskCreate", "taskMove", "taskBulkMove", "taskArchive"),
    *("stepUpdate", "messageEnqueue", "autoRunSet", "sessionCancel"),
)
_AT_LEAST_ONE_IN = dict.fromkeys(_WRITES, 2) | {
    "faults": 1,
    "events": 0.02,
    "promotions": 2,
    "launches heard": 2,
    "messages heard": 4,
    "continuations heard": 20,
    "resumed streams": 4,
    "polls": 4,
    "polled tasks": 2,
    "webhooks acknowledged": 4,
    "webhooks sent again": 20,
    "scheduled tasks": 8,
    "timers fired": 2,
    "deliveries accepted": 0.25,
    "deliveries refused": 10,
    "events dated ahead": 20,
    "events dated back": 20,
    "corrections": 10,
}
"""So many faults."""


def counts(history):
    done = Counter(call["name"] for call in history["calls"] if call["outcome"] == "DONE")
    prompts = [entry["prompt"] for entry in history["prompts"]]
    heard = Counter(subject_of(text).partition("-")[0] for text in prompts if not is_continuation(text))
    log, deliveries = history["log"], Counter(map(is_accepted, history["deliveries"]))
    sources = Counter((event["kind"], source_of(event["task"])) for event in log if "task" in event)
    dates = Counter(error_of(event, history) for event in log)
    acknowledged = {each["name"] for each in history["webhooks"] if each["status"] in (200, 201)}
    return {name: done[name] for name in _WRITES} | {
        "faults": len(history["faults"]),
        "events": len(history["log"]),
        "promotions": sum(event.get("cause") == "WIP_PULL" for event in history["log"]),
        "launches heard": heard["task"],
        "messages heard": heard["message"],
        "continuations heard": sum(map(is_continuation, prompts)),
        "resumed streams": sum(stream["resumes"] for stream in history["streams"]),
        "polls": len(history["polls"]),
        "polled tasks": sources["TASK_CREATED", "feed"],
        "webhooks acknowledged": len(acknowledged),
        "webhooks sent again": len(history["webhooks"]) - len({each["name"] for each in history["webhooks"]}),
        "scheduled tasks": sources["TASK_CREATED", "schedule"],
        "timers fired": sum(sources["TASK_ARCHIVED", source] for source in ("feed", "webhook", "schedule")),
        "deliveries accepted": deliveries[True],
        "deliveries refused": deliveries[False],
        "events dated ahead": dates[1],
        "events dated back": dates[-1],
        "corrections": sum("clock" in calm["after"] for calm in history["calms"]),
    }


def shortfalls(history):
    seen = counts(history)
    wanted = {name: max(1, int(seen["faults"] / one_in)) for name, one_in in _AT_LEAST_ONE_IN.items()}
    return [
        Violation("too little happened", f"{name}: {seen[name]}, and {wanted[name]} are needed.")
        for name in wanted
        if seen[name] < wanted[name]
    ]
