"""The listener's receiver has had each event in order, and again only as docs/webhooks.md allows."""

from bisect import bisect_left

from faults.checker.replay import number_of

KINDS = ("TASK_CREATED",)
"""Those that the listener asks for. It sends one at a time, and with more would not keep up on two cores."""
PAGE = 200
REPEATS_FOR_A_FAULT = 2
"""The server that takes over repeats a page, and the one that was cut off can finish its own beside it."""


def broken(history):
    if "deliveries" not in history:
        return
    wanted = [event for event in history["log"] if event["kind"] in KINDS]
    kinds = {event["cursor"]: event["kind"] for event in wanted}
    accepted, ids, cursors = 0, {}, {}
    for each in history["deliveries"]:
        cursor, number = each["cursor"], number_of(each)
        if kinds.get(cursor) != each["kind"]:
            yield f"Event {number} came as {each['kind']}, which is not in the log or was not asked for."
            return
        if (
            ids.setdefault(cursor, each["id"]) != each["id"]
            or cursors.setdefault(each["id"], cursor) != cursor
        ):
            yield f"Event {number} came with the id {each['id']}, which is not its own."
        if accepted < len(wanted) and number > (due := number_of(wanted[accepted])):
            yield f"Event {number} came out of order, before {due} was accepted."
            return
        accepted += is_accepted(each) and accepted < len(wanted) and cursor == wanted[accepted]["cursor"]
    if accepted < len(wanted):
        yield f"{len(wanted) - accepted} events were never delivered, from {number_of(wanted[accepted])} on."
    yield from _repeated_too_often(history)


def is_accepted(delivery):
    return 200 <= delivery["status"] < 300


def last_wanted(log):
    return next((number_of(event) for event in reversed(log) if event["kind"] in KINDS), 0)


def repeats(history):
    """The deliveries of events that had been accepted, grouped by the page that one server sent again."""
    pages, latest, accepted = [], {}, set()
    for each in history["deliveries"]:
        number = number_of(each)
        if number in accepted:
            page = latest.get(each["server"])
            # An event that was refused comes again within the same page.
            if not (
                page and number_of(page[-1]) + is_accepted(page[-1]) <= number < number_of(page[0]) + PAGE
            ):
                pages.append(page := [])
                latest[each["server"]] = page
            page.append(each)
        if is_accepted(each):
            accepted.add(number)
    return pages


def _repeated_too_often(history):
    # Every run begins with a kill that is not among its faults.
    began = [-1, *sorted(fault["began"] for fault in history["faults"])]
    for times, (first, *_) in enumerate(repeats(history), 1):
        if times > (allowed := REPEATS_FOR_A_FAULT * bisect_left(began, first["at"])):
            yield f"With event {number_of(first)}, {times} pages were repeated. The faults allow {allowed}."
            return
