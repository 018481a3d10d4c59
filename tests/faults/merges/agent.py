"""An Agent Client Protocol agent that only edits files, and corrects only what it is told is wrong.

Its task is in its first prompt. It keeps its conversation in the folder that it is given, so that it can go
on with a turn that was interrupted.
"""

import json
import os
import re
import sys
from pathlib import Path

conversation = Path(sys.argv[1], f"{os.environ['WIPLINE_TASK_ID']}.log")


def remember(**entry):
    with conversation.open("ab", buffering=0) as log:
        log.write(f"{json.dumps(entry)}\n".encode())


def write(name, text):
    Path(".draft").write_text(text)
    Path(".draft").replace(name)


def work():
    entries = [json.loads(line) for line in conversation.read_text().splitlines()]
    heard = "".join(entry.get("prompt", "\0") for entry in entries)
    task, unanswered = json.loads(re.search(r"Task: (\{.*\})", heard)[1]), heard.rpartition("\0")[2]
    if "\0" not in heard:
        for name, text in task["writes"].items():
            write(name, text)
        if task["list"] and task["name"] not in (listed := Path(task["list"]).read_text()).split():
            write(task["list"], f"{listed}{task['name']}\n")
    if re.search(rf"FAIL: .*\({task['test']}\.", unanswered):
        for name, text in task["corrects"].items():
            write(name, text)
    if re.search(rf"(conflict with it:\s+```\n|markers are still in ){task['list']}", unanswered):
        write(task["list"], re.sub(r"(?m)^[<=>]{7}.*\n", "", Path(task["list"]).read_text()))


def say(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


for line in sys.stdin:
    match json.loads(line):
        case {"method": "initialize", "id": call}:
            say(id=call, result={"protocolVersion": 1, "agentCapabilities": {"loadSession": True}})
        case {"method": "session/new" | "session/load", "id": call, "params": params}:
            say(id=call, result={"sessionId": params.get("sessionId", os.urandom(8).hex())})
        case {"method": "session/prompt", "id": call, "params": params}:
            remember(prompt=params["prompt"][0]["text"])
            update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "On it."}}
            say(method="session/update", params={"sessionId": params["sessionId"], "update": update})
            work()
            remember(answered=True)
            say(id=call, result={"stopReason": "end_turn"})
