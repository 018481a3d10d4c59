"""Once every clock is right again, dates are right, and all that goes by a clock goes on.

An event surely fell within a calm if it is between two creates that were sent and answered in that calm.
"""

from bisect import bisect_left, bisect_right
from datetime import datetime
from itertools import accumulate
from math import inf

from faults.checker.deliveries import is_accepted
from faults.checker.replay import number_of, source_of

TOLERANCE_SECONDS = 60
_OWN_DATES = {"TASK_CREATED": "createdAt", "TASK_ARCHIVED": "archivedAt"}


def misdated(history):
    for calm, first, last in _calms(history):
        events = history["log"][first - 1 : last] if first else ()
        if event := next((each for each in events if error_of(each, history)), None):
            when = "future" if error_of(event, history) > 0 else "past"
            yield f"Event {number_of(event)} came after {calm['after']}, and is dated in the {when}."


def stopped(history):
    if "calms" not in history:
        return
    polls = sorted(history["polls"])
    runs, made, archived = _work_of_watches(history["log"])
    # For each number of those tasks, the event by which all of so many had been archived.
    all_archived = list(accumulate((archived.get(task_id, inf) for task_id in made), max, initial=0))
    made_at = list(made.values())
    accepted = sorted((each["at"], number_of(each)) for each in history["deliveries"] if is_accepted(each))
    furthest = list(accumulate((number for _, number in accepted), max, initial=0))
    for calm, first, last in _calms(history):
        until = calm["until"] or inf
        if not first:
            yield f"After {calm['after']}, no create was acknowledged."
            continue
        goes_on = {
            "the source was not polled": bisect_left(polls, calm["from"]) < bisect_left(polls, until),
            "the schedule made no task": bisect_left(runs, first) < bisect_right(runs, last),
            "a timer did not archive its task": all_archived[bisect_left(made_at, first)] <= last,
            "the listener did not catch up": furthest[bisect_left(accepted, (until,))] >= first,
        }
        yield from (f"After {calm['after']}, {what}." for what, does in goes_on.items() if not does)
    if left := made.keys() - archived.keys():
        yield f"In the end, the timers of {len(left)} tasks have not fired."


def error_of(event, history):
    """1 if it has a date after the end of the run, -1 if one before its start, and otherwise 0."""
    began, ended = history["real_time"]
    own = [event["task"][_OWN_DATES[event["kind"]]]] if event["kind"] in _OWN_DATES else []
    for date in (event["occurredAt"], *own):
        moment = datetime.fromisoformat(date).timestamp()
        if error := (moment > ended + TOLERANCE_SECONDS) - (moment < began - TOLERANCE_SECONDS):
            return error
    return 0


def _calms(history):
    """Each with the first and the last event that surely fell within it, or with 0 and 0."""
    numbers = {
        each["task"]["id"]: number_of(each) for each in history["log"] if each["kind"] == "TASK_CREATED"
    }
    creates = sorted(
        (call["sent"], call["answered"], number)
        for call in history["calls"]
        if (call["name"], call["outcome"]) == ("taskCreate", "DONE")
        and (number := numbers.get(call["answer"]["task"]["id"]))
    )
    for calm in history.get("calms", ()):
        until = calm["until"] or inf
        sent = creates[bisect_left(creates, (calm["from"],)) : bisect_left(creates, (until,))]
        within = [number for _, answered, number in sent if answered < until]
        yield calm, min(within, default=0), max(within, default=0)


def _work_of_watches(log):
    """The events that made the schedule's tasks, and by task, those that made and archived any watch's."""
    runs, made, archived = [], {}, {}
    for event in log:
        if event["kind"] == "TASK_CREATED" and (source := source_of(event["task"])):
            made[event["task"]["id"]] = number_of(event)
            runs += [number_of(event)] * (source == "schedule")
        elif event["kind"] == "TASK_ARCHIVED":
            archived[event["task"]["id"]] = number_of(event)
    return runs, made, archived
