"""An Agent Client Protocol agent that counts to three for each prompt, and keeps a log of its own.

It is given a folder. A file `hold-turns` there keeps turns from ending, and `hold-turns-PID` those of one
server. The one agent that finds `hold-start` renames it to `start-held`, and is not ready while that exists.
"""

import json
import os
import queue
import resource
import subprocess
import sys
import threading
import time
import zlib
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL

folder = Path(sys.argv[1])
server = int(os.environ["FAULTS_SERVER"])
inbox = queue.Queue()
# The server's full disk is not the agent's.
resource.setrlimit(resource.RLIMIT_FSIZE, (resource.getrlimit(resource.RLIMIT_FSIZE)[1],) * 2)


def record(**facts):
    facts |= {"task": os.environ["WIPLINE_TASK_ID"], "run": os.environ["WIPLINE_AGENT_RUN"], "server": server}
    with (folder / "agents.log").open("ab", buffering=0) as log:
        log.write(f"{json.dumps(facts)}\n".encode())


def say(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def is_cancelled_within(seconds):
    with suppress(queue.Empty):
        return inbox.get(timeout=seconds).get("method") == "session/cancel"
    return False


def get_ready():
    with suppress(FileNotFoundError):
        (folder / "hold-start").rename(folder / "start-held")
        record(held=True)
        while (folder / "start-held").exists():
            time.sleep(0.02)
    return {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}


def take_turn(session_id, prompt):
    record(prompt=prompt)
    for number in "123":
        if is_cancelled_within(zlib.crc32(prompt.encode()) % 300 / 1000):
            return "cancelled"
        update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": number}}
        say(method="session/update", params={"sessionId": session_id, "update": update})
    while (folder / "hold-turns").exists() or (folder / f"hold-turns-{server}").exists():
        if is_cancelled_within(0.02):
            return "cancelled"
    return "end_turn"


def listen():
    for line in sys.stdin:
        inbox.put(json.loads(line))
    os._exit(0)


# A daemon that has left the agent's group, lost its mark and ignores SIGTERM, which only the sandbox can end.
daemon = ["/bin/sh", "-c", "trap '' TERM; sleep 600; :", folder]
subprocess.Popen(daemon, env={}, start_new_session=True, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL)
threading.Thread(target=listen, daemon=True).start()
while True:
    match inbox.get():
        case {"method": "initialize", "id": call}:
            say(id=call, result=get_ready())
        case {"method": "session/new" | "session/load", "id": call, "params": params}:
            say(id=call, result={"sessionId": params.get("sessionId", os.urandom(8).hex())})
        case {"method": "session/prompt", "id": call, "params": params}:
            say(id=call, result={"stopReason": take_turn(params["sessionId"], params["prompt"][0]["text"])})
