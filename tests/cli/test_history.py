"""`wipline task history` and `wipline events` say who did what."""

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)]


async def test_the_history_and_the_events_name_the_token(board, user):
    _, done = await board.steps("To do", "Done")
    task, cursor = await board.create(title="Mend it"), await board.cursor()
    await (await board.as_a("MEMBER")).move(task, to=done)

    _, created, moved = (await user.runs(f"task history {task}")).splitlines()
    event = await user.runs(f"events --workspace {board.id} --after {cursor}")

    assert created.split()[1:] == ["the", "owner", "created"]
    assert moved.split()[1:] == ['"MEMBER"', "moved", "Done"]
    assert event.split("  ")[-2:] == ["Mend it", 'by "MEMBER"\n']
