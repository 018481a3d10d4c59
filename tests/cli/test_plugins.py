"""`wipline plugins`."""

from support.plugins import install

IMPOSTOR = """
from wipline.plugins import hookimpl
from wipline.plugins.schedule import ScheduleWatcher

@hookimpl
def wipline_watchers():
    return [ScheduleWatcher()]
"""


async def test_it_lists_what_loaded_and_why_something_did_not(wipline, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, {"broken": "a_broken"}, "import no_such_module")
    install(tmp_path, monkeypatch, {"impostor": "an_impostor"}, IMPOSTOR)

    async with wipline("plugins", PYTHONPATH=tmp_path / "site-packages") as program:
        ended = await program.end()

    assert "  executors: local\n  actions: check, commit-and-push, merge\n" in ended.output
    assert (
        "broken (a_broken 1.0)\n  did not load: ModuleNotFoundError: No module named 'no_such_module'"
        in ended.output
    )
    assert (
        "impostor (an_impostor 1.0)\n  did not load: ValueError: another plugin already provides schedule"
        in ended.output
    )
    assert (ended.status, ended.errors) == (1, "")
