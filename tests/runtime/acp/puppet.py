"""An agent that does what its prompt says: a JSON list of steps, such as [["say", "Hello"]].

Its arguments are a file in which to record what it receives, and its answer to each method.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

RECORD = Path(sys.argv[1])
ANSWERS = {
    "initialize": {"result": {"protocolVersion": 1}},
    "session/new": {"result": {"sessionId": "new"}},
    **json.loads(sys.argv[2]),
}


def write(text, times=1):
    for _ in range(times):
        sys.stdout.write(text)
    sys.stdout.flush()


def send(**message):
    write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")


def receive():
    line = sys.stdin.readline()
    if not line:
        sys.exit()
    with RECORD.open("a") as record:
        record.write(line)
    return json.loads(line)


def update(fields):
    send(method="session/update", params={"sessionId": "new", "update": fields})


def say(text):
    update({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}})


def ask(method, params, request_id="question"):
    send(id=request_id, method=method, params={"sessionId": "new", **params})


def die(status, words):
    print(words, file=sys.stderr, flush=True)
    os._exit(status)


def flood(text):
    while True:
        say(text)


STEPS = {
    "write": write,
    "send": lambda message: send(**message),
    "receive": receive,
    "update": update,
    "say": say,
    "ask": ask,
    "die": die,
    "flood": flood,
    "close": lambda: os.close(1),
    "start_child": lambda: subprocess.Popen([sys.executable, "-c", "import signal; signal.pause()"]),
}


def perform(request, steps, answer):
    for name, *arguments in steps:
        if name == "answer":
            send(id=request["id"], **arguments[0])
            answer = None
        else:
            STEPS[name](*arguments)
    if answer:
        send(id=request["id"], **answer)


while True:
    request = receive()
    if request.get("method") == "session/prompt" and "session/prompt" not in ANSWERS:
        perform(
            request,
            json.loads(request["params"]["prompt"][0]["text"]),
            {"result": {"stopReason": "end_turn"}},
        )
    elif "method" in request and "id" in request:
        planned = ANSWERS.get(request["method"], {"result": {}})
        perform(request, planned if isinstance(planned, list) else [["answer", planned]], None)
