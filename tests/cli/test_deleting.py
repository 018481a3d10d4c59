from pathlib import Path

import pytest

from support.board import step
from support.workplaces import add_repository

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)]


@pytest.mark.usefixtures("servers")
async def test_a_delete_says_what_is_in_its_way_and_which_folders_it_kept(user, board, agents):
    _, work = await board.steps("Backlog", step("Work", auto_start=True))
    old, _ = [
        await add_repository(board, name, url="https://git.example.com/a.git") for name in ("old", "new")
    ]
    await board.create(title="Waiting", repositoryId=old)
    await board.create(into=work, title="Busy")
    notes = Path((await agents.next_turn()).cwd, "notes")
    notes.write_text("mine")

    assert "Tasks work in it: Waiting." in await user.is_refused("repository delete old --yes")
    await user.runs("task update Waiting --repository new")
    await user.runs("repository delete old --yes")
    deleted = await user.tries("workflow delete Flow --with-tasks --yes")

    assert "folders are removed: Busy." in deleted.errors and f"{notes.parent} is kept" in deleted.output
    notes.unlink()
    assert "Removed" in await user.runs(f"folder remove {notes.parent}")
    assert not notes.parent.exists()
