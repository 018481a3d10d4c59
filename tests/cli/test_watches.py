"""`wipline watch`."""

from dataclasses import dataclass, field

import pytest

from support.board import step
from support.watches import Plugin, Source, item, noting

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)]


@dataclass
class Settings:
    name: str = ""
    size: int = 0
    drafts: bool = True
    labels: list[str] = field(default_factory=list)


class Typed(Source):
    settings_type = Settings


@pytest.fixture
async def source():
    return Typed(item("a"), item("b", trusted=False))


@pytest.fixture
async def client(servers, source):
    return await servers.start(Plugin(source))


async def test_a_setting_is_read_as_its_type_and_an_update_keeps_the_others(user, board):
    await board.steps("Todo")

    await user.runs("watch create SOURCE --set name=2024 --set size=3 --set labels=1 --set labels=a=b")
    watch = await user.reads("watch update source --set drafts=false")

    assert watch["settings"] == {"name": "2024", "size": 3, "drafts": False, "labels": ["1", "a=b"]}
    assert (await user.reads("watch update source --set labels="))["settings"]["labels"] == []
    assert "size" in await user.is_refused("watch update source --set size=many")
    assert "colour" in await user.is_refused("watch update source --set colour=red")


async def test_a_preview_makes_nothing(user, board):
    await board.steps(step("Review", limit=1))

    foreseen = await user.runs("watch create source --dry-run")

    assert ("would create 2" in foreseen, "needs approval" in foreseen) == (True, True)
    assert (await board.tasks(), await user.reads("watch list")) == ([], [])


async def test_a_failed_poll_fails_the_command_and_shows_in_the_list(user, board, source):
    await board.steps("Todo")
    await user.runs("watch create source")
    assert "ok: 2 seen" in await user.runs("watch poll source")
    source.reports = [RuntimeError("The source is down")]

    ended = await user.tries("watch poll source")

    assert (ended.status, "The source is down" in ended.errors) == (1, True)
    assert "failing:" in await user.runs("watch list")
    assert "--yes" in await user.is_refused("watch delete source")


async def test_a_watch_is_found_by_its_name_and_shows_its_next_run_or_its_address(user, board, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", f"whsec_{'A' * 43}=")
    await board.steps("Todo")
    await user.runs("watch create schedule --name Leap --set cron='0 0 29 2 *' --set title=Audit")

    assert "-02-29" in await user.runs("watch update leap --name Rare")
    assert "Rare" in await user.is_refused("watch pause leap")
    assert (await user.reads("watch pause schedule"))["name"] == "Rare"
    made = await user.runs("watch create webhook --webhook-secret-variable HOOK_SECRET")
    assert f"{board.client.url}/webhooks/{board.id}-" in made


async def test_a_note_is_shown_and_fails_nothing(user, board, source):
    await board.steps("Todo")
    source.reports.append(noting("One is hidden."))
    await user.runs("watch create source")

    for command in ("poll source", "list", "preview source"):
        assert "One is hidden." in await user.runs(f"watch {command}")
