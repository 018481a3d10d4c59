"""A fault run by hand. See docs/faults.md."""

import argparse
import gc
import json
import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import uvloop
from faults import disks
from faults.checker import activity, deliveries, merges, violations
from faults.merges.project import TWENTY, plan
from faults.merges.run import run as run_merges
from faults.run import run
from faults.schedule import SERVERS

parser = argparse.ArgumentParser(prog="python -m faults", description="Check Wipline under faults.")
parser.add_argument("database", choices=SERVERS)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--faults", type=int, default=20)
parser.add_argument("--disk", type=Path, help="for SQLite: an empty folder on a small disk, to be filled")
parser.add_argument(
    "--merges", choices=("local", "remote"), help="merge twenty tasks into such a base, through kills"
)
parser.add_argument(
    "--one-host", action="store_true", help="for merges on PostgreSQL: the workers share a work folder"
)
options = parser.parse_args()
if options.disk and (options.database == "postgres" or options.merges):
    parser.error("--disk is for SQLite, without --merges.")
if options.one_host and not (options.database == "postgres" and options.merges):
    parser.error("--one-host is for PostgreSQL, with --merges.")
if (disk := options.disk) and not (disk.is_dir() and disks.is_small(disk) and not any(disk.iterdir())):
    parser.error("--disk must be an empty folder on a file system of its own, of at most 1 GB.")

folder = Path(tempfile.mkdtemp(prefix="wipline-faults-"))
print(f"The logs and history.json go to {folder}", flush=True)
began = time.monotonic()


def tell(line):
    print(f"{time.monotonic() - began:4.0f} s  {line}", flush=True)
    # Or each full collection would walk the whole history, and hold up the servers' links meanwhile.
    gc.collect()
    gc.freeze()


def check_the_board():
    history = uvloop.run(run(options.database, options.seed, options.faults, folder, disk=disk, tell=tell))
    (folder / "history.json").write_text(json.dumps(history))
    print("Faults:", len(history["faults"]), dict(Counter(fault["kind"] for fault in history["faults"])))
    print("Answers:", dict(Counter(call.get("reason", call["outcome"]) for call in history["calls"])))
    print("Activity:", activity.counts(history))
    sessions = [session for task in history["tasks"] for session in task["sessions"]]
    print("Turns:", dict(Counter(turn["state"] for session in sessions for turn in session["turns"])))
    print("Answers to webhooks:", dict(Counter(each["status"] for each in history["webhooks"])))
    print("Answers to deliveries:", dict(Counter(each["status"] for each in history["deliveries"])))
    pages = deliveries.repeats(history)
    print(f"Repeated deliveries: {sum(map(len, pages))}, in {len(pages)} pages")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"The run's own memory: {peak:.0f} MB")
    return violations(history) + activity.shortfalls(history)


def check_merges():
    how = {"seed": options.seed, "kills": options.faults, "one_host": options.one_host, "tell": tell}
    tasks = plan(TWENTY, options.seed)
    history = uvloop.run(
        run_merges(options.database, tasks, folder, remote=options.merges == "remote", **how)
    )
    (folder / "history.json").write_text(json.dumps(history))
    places = [task["card"]["workplace"] for task in history["tasks"]]
    print("Kills:", sum(history["kills"].values()), history["kills"])
    print("Tasks on each host:", list(Counter(place["hostId"] for place in places if place).values()))
    print("Sent back:", merges.send_backs(history))
    print("Commits of the user's:", len(history["users_commits"]))
    print("Tried again by a person:", dict(Counter(retry["error"] for retry in history["retries"])))
    return merges.violations(history) + merges.shortfalls(history, options.faults)


found = check_merges() if options.merges else check_the_board()
for violation in found:
    print(f"{violation.kind}: {violation.detail}")
tell(f"{len(found)} violations")
sys.exit(bool(found))
