"""The guide's plugin and the example package, installed beside Wipline in a new environment."""

import re
import shutil

import pytest

from support.board import Board
from support.installs import CHECKOUT, built_wheel, new_environment, succeed
from support.programs import run
from support.watches import poll, recording_service, titles

pytestmark = pytest.mark.slow

GUIDE = (CHECKOUT / "docs" / "plugins.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", GUIDE, re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)
async def test_both_install_pass_their_own_tests_and_the_guides_feeds_a_board(servers, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    (guide := tmp_path / "tickets").mkdir()
    for name, text in (
        ("pyproject.toml", blocks("toml")[0]),
        ("wipline_tickets.py", blocks("python")[0]),
        ("test_tickets.py", blocks("python")[1]),
    ):
        (guide / name).write_text(text)
    example = shutil.copytree(CHECKOUT / "examples" / "wipline-json-feed", tmp_path / "example")
    programs = new_environment(tmp_path, built_wheel(tmp_path), guide, f"{example}[test]")

    for package in (guide, example):
        succeed(programs / "pytest", cwd=package)
    listing = await run(programs / "wipline", "plugins", cwd=tmp_path)
    assert "tickets (wipline-tickets 1.0)\n  watchers: tickets\n" in listing.output
    assert (listing.status, "watchers: json-feed" in listing.output) == (0, True)

    board = await Board.new(await servers.spawn(command=[programs / "wipline"], TICKETS_TOKEN="a-token"))
    await board.steps("Work")
    refund = {"id": 1, "change": 1, "subject": "Refund", "body": "", "from_staff": True, "closed": False}
    create_connection, create_watch, *_ = blocks("graphql")
    with recording_service(lambda path: [refund]) as desk:
        made = await board.client.query(create_connection, workspace=board.id, url=desk.url)
        connection = made["connectionCreate"]["connection"]["id"]
        made = await board.client.query(create_watch, workflow=board.workflow_id, connection=connection)
        await poll(board, made["watchCreate"]["watch"]["id"])
    assert titles(await board.tasks()) == ["Refund"]
