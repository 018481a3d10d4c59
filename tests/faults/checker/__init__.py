"""Judges a run by its history. It knows the product only as its documents describe it.

A history has the `calls` that clients made, with their answers; the event `log`, read when all was over;
the `steps`, `tasks` and `transcripts` as they then stood; the `prompts` from the agents' own log; and what
each subscriber received, in `streams` and `transcript_streams`.

A whole run also has its `faults`, its `real_time` and `processes_left`; the source's `items` and its `polls`;
the `webhooks` that were sent; the `deliveries` that the listener's receiver had; and the `calms` that
followed wrong clocks and the last fault.
"""

from faults.checker import admissions, clocks, deliveries, intake, prompts, streams, waiters, writes
from faults.checker.findings import Violation

_CHECKS = {
    "lost write": writes.lost,
    "past a limit": admissions.past_a_limit,
    "stranded": waiters.stranded,
    "sent twice": prompts.sent_twice,
    "broken stream": streams.broken,
    "not taken once": intake.not_taken_once,
    "broken delivery": deliveries.broken,
    "misdated": clocks.misdated,
    "stopped": clocks.stopped,
    "process left": lambda history: history.get("processes_left", ()),
}


def violations(history):
    return [Violation(kind, detail) for kind, check in _CHECKS.items() for detail in check(history)]
