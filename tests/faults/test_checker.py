"""The checker passes a small history that is right, and finds each thing that is then done to it."""

import ast
import sys
from copy import deepcopy
from pathlib import Path

import pytest
from faults import checker
from faults.checker.activity import shortfalls
from faults.checker.deliveries import PAGE

YESTERDAY, TODAY, TOMORROW = (f"1970-01-0{day}T00:00:00+00:00" for day in "123")


def card(name, column, **more):
    task = {
        "id": name,
        "createdAt": TODAY,
        "title": name,
        "workflowStepId": column,
        "wipAdmitted": True,
        "held": False,
    }
    return task | {"queuedForStepId": None, "archivedAt": None, "sessionId": None, "externalId": None} | more


def step(name, limit, feeder=None):
    return {"step": {"id": name, "name": name, "wipLimit": limit, "pullFromStepId": feeder}}


def created(task):
    return {"kind": "TASK_CREATED", "task": task}


def session(state, name="s"):
    return {"session": {"id": name, "taskId": "task-1", "state": state}}


def queue(*texts):
    entries = [{"id": text, "text": text} for text in texts]
    return {"messageQueue": {"sessionId": "s", "autoRun": True, "entries": entries}}


def call(tick, name, outcome="DONE", **arguments):
    answer = {"task": {"id": arguments.get("input", {}).get("title")}}
    times = {"sent": tick, "answered": tick + 1}
    return {"name": name, "arguments": arguments, "outcome": outcome, "answer": answer} | times


def numbered(events):
    return [
        {"kind": "CHANGED", "occurredAt": TODAY, **event, "cursor": f"w.{number}"}
        for number, event in enumerate(events, 1)
    ]


WAITING = card("task-2", "Backlog", wipAdmitted=False, queuedForStepId="Work")
PROMOTED = card("task-2", "Work")
FINISHED = card("task-1", "Done", sessionId="s")
AT_REST = {"waitReason": None, "launch": None, "sessions": []}
OF_WATCHES = {"feed": "item-1", "webhook": "hook-1", "schedule": "run-1"}


@pytest.fixture
def history():
    """task-1 has a launch and a message in Work, and moves on. task-2 waits for its slot."""
    log = numbered(
        [
            *({"agentProfile": {"maxConcurrentSessions": 1}}, step("Backlog", 0), step("Work", 1, "Backlog")),
            *(
                step("Done", 0),
                created(card("task-1", "Work")),
                *map(session, ("STARTING", "RUNNING", "IDLE")),
            ),
            *(created(WAITING), queue("message-1"), session("STARTING"), queue()),
            *(session("RUNNING"), session("IDLE"), {"task": FINISHED}, {"task": PROMOTED}),
            created(card("task-3", "Done")),
        ]
    )
    its_session = {"id": "s", "state": "IDLE", "messageQueue": {"autoRun": True, "entries": []}}
    its_session["turns"] = [{"id": "t1", "state": "DONE"}, {"id": "t2", "state": "DONE"}]
    transcript = [
        {"cursor": f"{turn}.{text}", "turnId": turn, "kind": "MESSAGE", "text": text}
        for turn in ("t1", "t2")
        for text in "123"
    ]
    whole = {
        "calls": [
            call(0, "taskCreate", input={"title": "task-1"}),
            call(10, "taskCreate", input={"title": "task-2"}),
            call(20, "messageEnqueue", input={"sessionId": "s", "text": "message-1"}),
            call(30, "taskMove", input={"taskId": "task-1", "stepId": "Done"}),
            call(40, "taskCreate", input={"title": "task-3"}),
            call(50, "taskCreate", "UNKNOWN", input={"title": "task-4"}),
        ],
        "log": log,
        "steps": [{"id": "Work", "admittedCount": 1, "queuedCount": 0}],
        "tasks": [
            FINISHED | AT_REST | {"sessions": [its_session]},
            PROMOTED | AT_REST,
            card("task-3", "Done") | AT_REST,
        ],
        "transcripts": {"s": transcript},
        "prompts": [{"task": "task-1", "prompt": "task-1"}, {"task": "task-1", "prompt": "message-1"}],
        "streams": [{"name": "one", "resumes": 0, "events": list(log)}],
        "transcript_streams": [
            {"session": "s", "entries": [{"cursor": entry["cursor"]} for entry in transcript[:4]]}
        ],
        "faults": [],
    }
    return deepcopy(whole)


@pytest.fixture
def whole_run(history):
    """It goes on with a fast clock, and a calm in which each watch makes a task that a timer archives."""
    made = [card(name, "Done", externalId=f"{source}:{name}") for source, name in OF_WATCHES.items()]
    archived = [task | {"archivedAt": TODAY} for task in made]
    marks = [card(name, "Done") for name in ("task-5", "task-6")]
    logged(
        created(made[0] | {"createdAt": TOMORROW}) | {"occurredAt": TOMORROW},
        *map(created, (marks[0], *made[1:])),
        *({"kind": "TASK_ARCHIVED", "task": task} for task in archived),
        created(marks[1]),
    )(history)
    history["tasks"] += [task | AT_REST for task in (*archived, *marks)]
    history["calls"] += [
        call(tick, "taskCreate", input={"title": task["title"]})
        for tick, task in zip((110, 190), marks, strict=True)
    ]
    creates = [event["cursor"] for event in history["log"] if event["kind"] == "TASK_CREATED"]
    # One is refused at first, and one comes again after the fault.
    answers = [(creates[0], 503), *((cursor, 204) for cursor in (*creates, creates[-1]))]
    return history | {
        "faults": [{"began": 90}],
        "real_time": [86_400, 86_500],
        "calms": [{"after": "fault 1, fast_clock", "from": 100, "until": 200}],
        "items": ["item-1"],
        "polls": [70, 150],
        "webhooks": [
            {"name": name, "status": status}
            for name, status in (("hook-1", None), ("hook-1", 201), ("hook-1", 200), ("hook-2", 401))
        ],
        "deliveries": [delivery(cursor, status, 120 + n) for n, (cursor, status) in enumerate(answers)],
    }


def delivery(cursor, status=204, at=180):
    return {
        "cursor": cursor,
        "kind": "TASK_CREATED",
        "id": cursor,
        "status": status,
        "server": "one",
        "at": at,
    }


def told(name, outcome="DONE", **arguments):
    """One more call, after all the others."""
    return lambda history: history["calls"].append(call(60, name, outcome, **arguments))


def logged(*events, before=None):
    def doctor(history):
        log = history["log"]
        at = len(log) if before is None else [event.get("task") for event in log].index(before)
        history["log"] = history["streams"][0]["events"] = numbered([*log[:at], *events, *log[at:]])

    return doctor


def heard(prompt, in_place_of_the_last=True):
    def doctor(history):
        history["prompts"][2 - in_place_of_the_last :] = [{"task": "task-1", "prompt": prompt}]

    return doctor


def the_session(history):
    return history["tasks"][0]["sessions"][0]


def the_stream(history):
    return history["streams"][0]["events"]


DOCTORINGS = {
    "lost write": {
        "create": (told("taskCreate", input={"title": "task-9"}), "was acknowledged"),
        "move to where it once was": (
            told("taskMove", input={"taskId": "task-1", "stepId": "Work"}),
            "was acknowledged",
        ),
        "move to where it went later": (
            lambda history: history["calls"][3].update(sent=4, answered=5),
            "was acknowledged",
        ),
        "half a bulk move": (
            told("taskBulkMove", taskIds=["task-1", "task-2"], stepId="Done"),
            "was acknowledged",
        ),
        "archive": (told("taskArchive", id="task-1"), "was acknowledged"),
        "limit": (told("stepUpdate", id="Work", input={"wipLimit": 2}), "was acknowledged"),
        "message": (
            told("messageEnqueue", input={"sessionId": "s", "text": "message-9"}),
            "was acknowledged",
        ),
        "auto-run": (told("autoRunSet", sessionId="s", enabled=False), "was acknowledged"),
        "cancel": (
            lambda history: [
                logged(session("RUNNING"), before=FINISHED)(history),
                told("sessionCancel", sessionId="s")(history),
            ],
            "was acknowledged",
        ),
        "refused but made": (
            lambda history: history["calls"][1].update(outcome="INTERNAL"),
            "has it 1 times",
        ),
        "made twice": (logged(created(card("task-3", "Done") | {"id": "other"})), "has it 2 times"),
        "logged but not stored": (lambda history: history["tasks"].pop(), "the board has None"),
        "count": (lambda history: history["steps"][0].update(admittedCount=0), "admitted and queued"),
        "message that no agent had": (lambda history: history["prompts"].pop(), "has left its queue"),
    },
    "past a limit": {
        "step": (logged({"task": PROMOTED}, before=FINISHED), "which is at 1/1"),
        "profile": (logged(session("STARTING"), session("STARTING", "other")), "cap of 1"),
    },
    "stranded": {
        "for a while": (logged(created(card("task-5", "Done")), before=PROMOTED), "Before event 16"),
        "in its own queue": (
            logged(step("Work", 2), {"task": WAITING | {"id": "x", "workflowStepId": "Work"}}),
            "In the end",
        ),
        "in the feeder": (logged(step("Work", 2, "Backlog"), {"task": card("x", "Backlog")}), "In the end"),
        "launch": (lambda history: history["tasks"][1].update(launch={"state": "READY"}), "still READY"),
        "turn": (lambda history: the_session(history).update(state="RUNNING"), "still RUNNING"),
        "message": (
            lambda history: the_session(history)["messageQueue"]["entries"].append({"text": "message-2"}),
            "idle beside message-2",
        ),
    },
    "sent twice": {
        "launch": (heard("task-1"), "task-1 was sent 2 times"),
        "message": (heard("A briefing.\n\nmessage-1", False), "message-1 was sent 2 times"),
        "without a turn": (heard("message-2", False), "3 prompts in 2 turns"),
        "continuation": (heard("Your last turn was cut off.\n\nmessage-1"), "told to continue"),
    },
    "broken stream": {
        "gap": (lambda history: the_stream(history).pop(5), "subscriber one"),
        "repeat": (lambda history: the_stream(history).insert(5, the_stream(history)[5]), "subscriber one"),
        "early end": (lambda history: the_stream(history).pop(), "got None"),
        "event that was never stored": (
            lambda history: the_stream(history).append(the_stream(history).pop() | {"kind": "OTHER"}),
            "subscriber one",
        ),
        "gap in the log": (
            lambda history: history["log"][0].update(cursor="w.0"),
            "has event 0 in place of 1",
        ),
        "transcript's subscriber": (
            lambda history: history["transcript_streams"][0]["entries"].pop(1),
            "transcript's subscriber",
        ),
        "stored transcript": (lambda history: history["transcripts"]["s"].pop(4), "has '13'"),
    },
}


def made_again(title):
    def doctor(history):
        (task,) = (each for each in history["tasks"] if each["title"] == title)
        history["tasks"].append(task | {"id": "other"})

    return doctor


def the_event(history, kind, title):
    return next(each for each in history["log"] if each["kind"] == kind and each["task"]["title"] == title)


def never_logged(kind, title):
    return lambda history: the_event(history, kind, title).update(kind="CHANGED")


def delivered_after_the_calm(history):
    for each in history["deliveries"][3:]:
        each["at"] += 100


def archived_after_the_calm(history):
    event = dict(the_event(history, "TASK_ARCHIVED", "item-1"))
    never_logged("TASK_ARCHIVED", "item-1")(history)
    logged(event)(history)


def many_pages_sent_again(history):
    before = len(history["log"])
    logged(*(created(card(f"more-{n}", "Done")) for n in range(4 * PAGE)))(history)
    history["deliveries"] += [delivery(event["cursor"]) for event in history["log"][before:]] * 2
    history["deliveries"] += [delivery("w.5")]


DOCTORED_RUNS = {
    "not taken once": {
        "item": (lambda history: history["items"].append("item-2"), "item-2 has no task"),
        "webhook": (lambda history: history["webhooks"][-1].update(status=201), "hook-2 has no task"),
        "webhook said to be known": (
            lambda history: history["webhooks"][-1].update(status=200),
            "hook-2 has no",
        ),
        "item twice": (made_again("item-1"), "item-1 has 2 tasks"),
        "webhook twice": (made_again("hook-1"), "hook-1 has 2 tasks"),
        "schedule twice": (made_again("run-1"), "schedule:run-1 has 2 tasks"),
        "created twice": (lambda history: history["webhooks"][2].update(status=201), "2 times with 201"),
    },
    "broken delivery": {
        "last": (lambda history: history.update(deliveries=history["deliveries"][:-2]), "never delivered"),
        "skipped": (lambda history: history["deliveries"].pop(2), "out of order"),
        "given up": (lambda history: history["deliveries"].pop(1), "before 5 was accepted"),
        "swapped": (
            lambda history: history["deliveries"].insert(2, history["deliveries"].pop(3)),
            "out of order",
        ),
        "not asked for": (lambda history: history["deliveries"].append(delivery("w.1")), "not asked for"),
        "repeat with a new id": (lambda history: history["deliveries"][-1].update(id="new"), "not its own"),
        "another's id": (lambda history: history["deliveries"][2].update(id="w.5"), "not its own"),
        "repeated too often": (
            lambda history: history["deliveries"].extend([delivery("w.5")] * 4),
            "allow 4",
        ),
        "repeated before the fault": (
            lambda history: [
                history["deliveries"].extend([delivery("w.5")] * 2),
                history["faults"][0].update(began=300),
            ],
            "allow 2",
        ),
        "repeated from too far back": (many_pages_sent_again, "5 pages were repeated"),
    },
    "misdated": {
        "event": (lambda history: history["log"][-1].update(occurredAt=TOMORROW), "in the future"),
        "event of yesterday": (
            lambda history: history["log"][-1].update(occurredAt=YESTERDAY),
            "in the past",
        ),
        "task": (
            lambda history: the_event(history, "TASK_CREATED", "hook-1")["task"].update(createdAt=TOMORROW),
            "in the future",
        ),
        "archive": (
            lambda history: the_event(history, "TASK_ARCHIVED", "hook-1")["task"].update(archivedAt=TOMORROW),
            "in the future",
        ),
    },
    "stopped": {
        "polls": (lambda history: history["polls"].pop(), "was not polled"),
        "polls until the next wrong clock": (
            lambda history: history.update(polls=[70, 210]),
            "was not polled",
        ),
        "schedule": (never_logged("TASK_CREATED", "run-1"), "the schedule made no task"),
        "timer until the next wrong clock": (archived_after_the_calm, "a timer did not"),
        "timer in the end": (never_logged("TASK_ARCHIVED", "hook-1"), "the timers of 1 tasks"),
        "listener": (delivered_after_the_calm, "the listener did not"),
        "writes": (lambda history: history["calms"][0].update(until=105), "no create was acknowledged"),
    },
}


def assert_found(history, kind, words):
    found = checker.violations(history)
    assert any(each.kind == kind and words in each.detail for each in found), found


def test_a_history_that_is_right_has_no_violations(history):
    assert checker.violations(history) == []


@pytest.mark.parametrize(("kind", "case"), [(kind, case) for kind in DOCTORINGS for case in DOCTORINGS[kind]])
def test_a_doctored_history_is_found_out(history, kind, case):
    doctor, words = DOCTORINGS[kind][case]

    doctor(history)

    assert_found(history, kind, words)


def test_a_whole_run_that_is_right_has_no_violations(whole_run):
    assert checker.violations(whole_run) == []


@pytest.mark.parametrize(
    ("kind", "case"), [(kind, case) for kind in DOCTORED_RUNS for case in DOCTORED_RUNS[kind]]
)
def test_a_doctored_run_is_found_out(whole_run, kind, case):
    doctor, words = DOCTORED_RUNS[kind][case]

    doctor(whole_run)

    assert_found(whole_run, kind, words)


def test_a_run_in_which_too_little_happened_is_refused(whole_run):
    lacking = {each.detail.partition(":")[0] for each in shortfalls(whole_run)}

    assert {"sessionCancel", "continuations heard", "resumed streams", "events dated back"} <= lacking
    assert not {"taskCreate", "messages heard", "polled tasks", "events dated ahead", "corrections"} & lacking


def test_more_faults_call_for_more_activity(whole_run):
    details = {each.detail for each in shortfalls(whole_run | {"faults": [{}] * 200})}

    assert details >= {
        "taskCreate: 5, and 100 are needed.",
        "polls: 2, and 50 are needed.",
        "polled tasks: 1, and 100 are needed.",
        "webhooks acknowledged: 1, and 50 are needed.",
        "webhooks sent again: 2, and 10 are needed.",
        "scheduled tasks: 1, and 25 are needed.",
        "timers fired: 3, and 100 are needed.",
        "deliveries accepted: 9, and 800 are needed.",
        "deliveries refused: 1, and 20 are needed.",
        "events dated ahead: 1, and 10 are needed.",
        "events dated back: 0, and 10 are needed.",
        "corrections: 1, and 20 are needed.",
    }


def test_the_checker_imports_only_itself_and_the_standard_library():
    imported = set()
    for file in Path(checker.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add("." * node.level + (node.module or ""))

    others = {name for name in imported if name.partition(".")[0] not in sys.stdlib_module_names}
    assert others and all(name.startswith("faults.checker") for name in others), others
    assert "importlib" not in imported
