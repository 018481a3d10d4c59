"""`wipline serve --demo`."""

import signal

import pytest

from support.board import Board
from support.programs import client_of

pytestmark = pytest.mark.slow

SESSIONS = """query($id: ID!) { workspace(id: $id) { tasks { nodes {
    completedAt sessions { transcript { nodes { kind text } } } } } } }"""


async def test_the_demonstration_reviews_seven_tasks_two_at_a_time_and_keeps_nothing(wipline, home, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    the_users_own = {
        "WIPLINE_DATA_DIR": home / "own",
        "WIPLINE_WORK_DIR": home / "work",
        "WIPLINE_DATABASE_URL": f"sqlite:///{home}/own.db",
        "WIPLINE_TOKEN": "the-users-own",
    }
    async with (
        wipline("serve", "--demo", TMPDIR=temporary, **the_users_own) as demo,
        client_of(demo, "the-users-own") as stranger,
    ):
        client = stranger.with_token((await demo.line()).split()[-1])
        story = await demo.until("All are reviewed")
        (workspace,) = (await client.query("{ workspaces { id } }"))["workspaces"]
        tasks = (await client.query(SESSIONS, id=workspace["id"]))["workspace"]["tasks"]["nodes"]
        events = await Board(client, workspace["id"]).events_since(f"{workspace['id']}.0")
        assert (await stranger.post("{ __typename }")).status_code == 401
        ended = await demo.end(signal.SIGINT)

    assert [(bool(task["completedAt"]), len(task["sessions"])) for task in tasks] == [(True, 1)] * 7
    for task in tasks:
        entries = task["sessions"][0]["transcript"]["nodes"]
        assert "demonstration" in "".join(entry["text"] for entry in entries if entry["kind"] == "MESSAGE")
    assert most_agents_at_once(events) == 2
    assert "Review 2/2, 5 queued" in story
    assert [story.count(words) for words in ("agent started", "promoted", "moved to Done")] == [7, 5, 7]
    assert (ended.status, ended.errors) == (0, "")
    assert [*home.iterdir(), *temporary.iterdir()] == []


def most_agents_at_once(events):
    states, most = {}, 0
    for session in (event["session"] for event in events if "session" in event):
        states[session["id"]] = session["state"]
        most = max(most, sum(state in ("STARTING", "RUNNING") for state in states.values()))
    return most
