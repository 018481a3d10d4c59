"""What is refused changes nothing."""

import json
import stat
from random import Random
from zipfile import ZipFile

import pytest

from support.backups import back_up, restore
from support.contents import contents, run_sql, table_names
from wipline.domain.core.storage.database import Unavailable
from wipline.domain.core.storage.urls import database_at
from wipline.ops.backups import archives

on_sqlite = pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)


@pytest.fixture
async def backup(servers, board, tmp_path):
    await board.steps("Work")
    await board.create(3)
    (tmp_path / "backups").mkdir()
    return await back_up(servers, tmp_path / "backups" / "backup")


def rewritten(file, member, change):
    with ZipFile(file) as source, ZipFile(copy := file.with_name("rewritten"), "w") as target:
        for name in source.namelist():
            target.writestr(name, change(source.read(name)) if name == member else source.read(name))
    return copy


def read_whole(file):
    with archives.opened(file) as archive:
        manifest = archive.manifest()
        return manifest, [list(archive.lines(part)) for part in manifest.parts]


@on_sqlite
@pytest.mark.parametrize("newer", [{"revision": "9999"}, {"format": 2, "parts": "of another shape"}])
async def test_a_backup_from_a_newer_release_is_refused(backup, elsewhere, newer):
    changed = rewritten(backup, archives.MANIFEST, lambda text: json.dumps(json.loads(text) | newer))

    with pytest.raises(Unavailable, match=r"newer release.*Upgrade"):
        await restore(target := await elsewhere(None), changed)

    assert not target.settings.data_dir.exists()


@on_sqlite
async def test_a_truncated_or_corrupt_file_is_refused(backup, elsewhere):
    whole, target = backup.read_bytes(), await elsewhere(None)
    spot = whole.index(b"tables/tasks.jsonl") + 80
    short_of_a_row = rewritten(backup, "tables/tasks.jsonl", lambda text: text.partition(b"\n")[2])

    for damaged in (
        *(whole[:length] for length in (0, 10, len(whole) // 2, len(whole) - 1)),
        whole[:spot] + bytes([whole[spot] ^ 1]) + whole[spot + 1 :],
        short_of_a_row.read_bytes(),
    ):
        backup.write_bytes(damaged)
        with pytest.raises(Unavailable, match="is damaged"):
            await restore(target, backup)

    assert not target.settings.data_dir.exists()


@on_sqlite
async def test_no_flipped_bit_goes_unnoticed_and_changes_what_is_read(backup):
    whole, good, dice, refusals = backup.read_bytes(), read_whole(backup), Random(1), 0

    for _ in range(300):
        damaged = bytearray(whole)
        damaged[dice.randrange(len(whole))] ^= 1 << dice.randrange(8)
        backup.write_bytes(damaged)
        try:
            assert read_whole(backup) == good
        except Unavailable:
            refusals += 1

    assert refusals > 100


async def test_a_database_that_is_not_empty_is_refused(servers, board, backup, cluster, elsewhere):
    await board.create(title="Since the backup")
    anothers = await elsewhere(cluster)
    anothers.settings.data_dir.mkdir()
    await run_sql(anothers.settings.database(), "CREATE TABLE orders (id integer)")

    for target in (servers, anothers):
        with pytest.raises(Unavailable, match="not empty"):
            await restore(target, backup)

    assert len(await board.tasks()) == 4
    assert await table_names(anothers.settings.database()) == {"orders"}


@on_sqlite
async def test_an_empty_database_that_a_server_has_just_locked_is_refused(backup, elsewhere):
    target = await elsewhere(None)
    target.settings.data_dir.mkdir()
    database = database_at(target.settings.database())
    try:
        with pytest.raises(Unavailable, match="Another server"):
            await restore(target, backup)
    finally:
        await database.close()

    assert await contents(target.settings.database()) == {}


@on_sqlite
async def test_a_backup_is_private_and_never_takes_the_place_of_a_file(servers, backup):
    first, late = backup.read_bytes(), backup.with_name("late")

    with pytest.raises(Unavailable, match="already exists"):
        await back_up(servers, backup)
    with pytest.raises(Unavailable, match="already exists"):
        await back_up(servers, late, lambda *_: late.write_text("Someone else's"))

    assert (backup.read_bytes(), late.read_text()) == (first, "Someone else's")
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert set(backup.parent.iterdir()) == {backup, late}


async def test_a_backup_that_fails_halfway_leaves_no_file(servers, backup):
    second = backup.with_name("second")

    def run_out_of_space(_doing, done, _total):
        assert not second.exists()
        if done == 5:
            raise OSError(28, "No space left on device")

    with pytest.raises(Unavailable, match=r"Cannot write .*second: No space left"):
        await back_up(servers, second, run_out_of_space)

    assert list(backup.parent.iterdir()) == [backup]


async def test_a_database_that_is_unused_or_from_a_newer_release_is_not_backed_up(
    servers, client, cluster, elsewhere, tmp_path
):
    await run_sql(servers.settings.database(), "UPDATE wipline_version SET version_num = '9999'")

    with pytest.raises(Unavailable, match="newer release"):
        await back_up(servers, tmp_path / "backup")
    with pytest.raises(Unavailable, match="Check --data-dir"):
        await back_up(unused := await elsewhere(cluster), tmp_path / "backup")

    assert not ((tmp_path / "backup").exists() or unused.settings.data_dir.exists())
