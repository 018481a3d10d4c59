"""`wipline backup` and `wipline restore`, as docs/backups.md has them. tests/backups has the rest."""

import re
import signal
from pathlib import Path

import pytest

from support.contents import contents
from wipline.cli import backups
from wipline.cli.client.failures import Failure

pytestmark = pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)

GUIDE = (Path(__file__).parents[2] / "docs" / "backups.md").read_text()


async def test_the_guides_commands_back_up_restore_and_move_a_board(servers, board, postgres, user):
    await board.steps("Work")
    await board.profile(["agent"])
    await board.create(title="Kept")
    back_up, restore, *move = re.findall(r"^wipline (.*)", GUIDE, re.MULTILINE)
    variables = {"WIPLINE_DATA_DIR": servers.settings.data_dir, "POSTGRES_URL": await postgres.new_database()}

    async with user.at_a_terminal(f"{back_up} --data-dir {servers.settings.data_dir}") as terminal:
        assert "100%" in await terminal.until("Saved ")
        assert await terminal.status() == 0
    assert "Every workspace is paused" in await user.runs(restore, **variables)
    await board.client.stop()
    for line in move:
        assert "\x1b" not in await user.runs(line, **variables)

    assert await contents(variables["POSTGRES_URL"]) == await contents(servers.settings.database())
    restored = board.through(await servers.start(data_dir=user.folder / "restored"))
    assert [task.title for task in await restored.tasks()] == ["Kept"]


async def test_a_refusal_is_one_line(user, cluster):
    (user.folder / "notes.txt").write_text("Not a backup")

    assert "notes.txt is damaged, or is not a backup" in await user.is_refused("restore notes.txt")


async def test_a_signal_stops_the_work_at_its_next_row(cluster):
    before = {number: signal.getsignal(number) for number in backups.STOP_SIGNALS}

    def work():
        with backups.show_progress() as progress:
            progress("Saving", 1, 3)
            signal.raise_signal(signal.SIGTERM)
            progress("Saving", 2, 3)

    with pytest.raises(Failure, match="Nothing was changed"):
        work()

    assert {number: signal.getsignal(number) for number in before} == before


async def test_doctor_and_the_token_list_tell_of_the_pause_and_resume_ends_it(servers, board, user, tmp_path):
    await board.as_a("VIEWER")
    await user.runs(f"backup {tmp_path}/backup --data-dir {servers.settings.data_dir}")
    await user.runs(f"restore {tmp_path}/backup --data-dir {tmp_path}/copy")
    client = await servers.start(data_dir=tmp_path / "copy")
    copy = {"WIPLINE_URL": client.url, "WIPLINE_TOKEN": client.token}

    assert "Team: It is paused after a restore" in await user.runs(
        f"doctor --no-agents --data-dir {tmp_path}/copy"
    )
    assert "refused until `wipline resume`: VIEWER." in await user.runs("token list", **copy)
    assert "--yes" in await user.is_refused("resume", **copy)
    assert "Resumed Team. These tokens work again: VIEWER." in await user.runs("resume --yes", **copy)
    assert "Team is not paused." in await user.runs("resume", **copy)
