"""Judges a run by its history. It knows the product only as its documents describe it.

A history has the `calls` that clients made, with their answers; the event `log`, read when all was over;
the `steps`, `tasks` and `transcripts` as they then stood; the `prompts` from the agents' own log; and what
each subscriber received, in `streams` and `transcript_streams`. A whole run also has `processes_left`.
"""

from faults.checker import admissions, prompts, streams, waiters, writes
from faults.checker.findings import Violation

_CHECKS = {
    "lost write": writes.lost,
    "past a limit": admissions.past_a_limit,
    "stranded": waiters.stranded,
    "sent twice": prompts.sent_twice,
    "broken stream": streams.broken,
    "process left": lambda history: history.get("processes_left", ()),
}


def violations(history):
    return [Violation(kind, detail) for kind, check in _CHECKS.items() for detail in check(history)]
