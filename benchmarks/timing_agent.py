"""An agent, run as a script, that streams or writes a file when told to, and answers with the time."""

import json
import sys
import time
from pathlib import Path

CHUNKS_PER_SECOND = 20


def send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def say(text: str) -> None:
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}
    send(method="session/update", params={"sessionId": "s", "update": update})


if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        if request["method"] == "session/prompt":
            while request["params"]["prompt"][0]["text"] == "Stream":
                say("A few more words of the answer. ")
                time.sleep(1 / CHUNKS_PER_SECOND)
            if (text := request["params"]["prompt"][0]["text"]).startswith("Write "):
                Path(text).write_text(text)
            say(str(time.monotonic()))
        send(id=request["id"], result={"protocolVersion": 1, "sessionId": "s", "stopReason": "end_turn"})
