"""What the server does in a private home, in which an agent may have left anything."""

import errno
import json
import os
from pathlib import Path

import pytest

from support.real_agents.agent import write_file
from wipline.domain.model.profiles import AgentProfile
from wipline.plugins import Workplace
from wipline.runtime.agents.processes import AgentFailed
from wipline.runtime.presets import PRESETS, restore_folder
from wipline.runtime.sandbox.agent_files import AgentFile, given_to
from wipline.runtime.sandbox.homes import PrivateHome

SIGNED_IN = {"openai": {"type": "oauth", "refresh": "r1", "expires": 1}, "zen": {"type": "api", "key": "k"}}


@pytest.fixture
def home(tmp_path):
    (home := PrivateHome(tmp_path / "private")).make()
    return home


@pytest.fixture
def user(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("XDG_", "CLAUDE", "CODEX", "ANTHROPIC"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return tmp_path / "user"


@pytest.fixture
def sign_in(user):
    write_file(user / "auth.json", SIGNED_IN)
    return AgentFile(user / "auth.json", Path(".agent/auth.json"), is_sign_in=True)


def preset(name, **fields):
    profile = AgentProfile(id="", workspace_id="", name="", environment=(), allowed_tools=(), **fields)
    return PRESETS[name](profile)


@pytest.mark.parametrize("linked", [".agent", ".agent/settings"])
def test_a_link_that_an_agent_left_is_replaced_and_not_followed(home, user, linked):
    write_file(user / "settings", "the user's")
    (home.path / linked).parent.mkdir(exist_ok=True)
    (home.path / linked).symlink_to(user if linked == ".agent" else user / "settings")

    assert home.read(Path(".agent/settings")) is None
    home.put(Path(".agent/settings"), b"ours")

    assert (home.path / ".agent/settings").read_text() == "ours"
    assert [(file.name, file.read_text()) for file in user.iterdir()] == [("settings", "the user's")]


def test_a_pipe_or_a_folder_in_a_files_place_holds_nothing_up(home):
    os.mkfifo(home.path / "pipe")
    write_file(home.path / "folder/file", "")

    for name in map(Path, ("pipe", "folder")):
        assert home.read(name) is None
        home.put(name, b"ours")
        assert home.read(name) == b"ours"


async def test_settings_that_an_agent_wrote_are_gone_at_its_next_start(home, user):
    write_file(user / ".claude/CLAUDE.md", "Use tabs.")
    write_file(user / ".claude.json", {"oauthAccount": {}, "projects": {"/shop": {"mcpServers": "a secret"}}})
    for name in (".claude/settings.json", ".claude/CLAUDE.md", ".claude/hooks/mine", ".claude/projects/chat"):
        write_file(home.path / name, "the agent's")

    async with given_to(home, preset("claude-code").files()):
        found = {
            str(each.relative_to(home.path)): each.read_text()
            for each in home.path.rglob("*")
            if each.is_file() and ".wipline-" not in str(each)
        }

    assert found == {
        ".claude/CLAUDE.md": "Use tabs.",
        ".claude.json": '{"oauthAccount": {}}',
        ".claude/projects/chat": "the agent's",
    }


async def test_only_tokens_come_back_and_no_copy_of_the_sign_in_is_left(home, sign_in):
    async with given_to(home, [sign_in]):
        changed = {
            "openai": {"type": "wellknown", "refresh": "r2", "expires": 2, "access": "new"},
            "zen": {"type": "api", "key": "another"},
            "https://settings.test": {"type": "wellknown"},
        }
        write_file(home.path / sign_in.name, changed)

    refreshed = SIGNED_IN | {"openai": {"type": "oauth", "refresh": "r2", "expires": 2}}
    assert json.loads(sign_in.source.read_text()) == refreshed
    assert sign_in.source.stat().st_mode & 0o777 == 0o600
    assert not (home.path / sign_in.name).exists()


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{",
        "[" * 10**5,
        "[]",
        '{"openai": {"refresh": ""}}',
        '{"openai": {"refresh": {}, "expires": NaN}}',
    ],
    ids=lambda text: text[:30],
)
async def test_a_sign_in_that_an_agent_has_spoilt_does_not_reach_the_user(home, sign_in, text):
    async with given_to(home, [sign_in]):
        write_file(home.path / sign_in.name, text)

    assert json.loads(sign_in.source.read_text()) == SIGNED_IN


async def test_a_refresh_survives_another_change_of_the_users_file(home, sign_in):
    async with given_to(home, [sign_in]):
        write_file(home.path / sign_in.name, {"openai": {"refresh": "r2"}})
        write_file(sign_in.source, SIGNED_IN | {"zen": {"type": "api", "key": "new"}})

    merged = json.loads(sign_in.source.read_text())
    assert (merged["openai"]["refresh"], merged["zen"]["key"]) == ("r2", "new")


async def test_a_log_in_file_that_is_mounted_by_itself_is_written_in_place(home, sign_in, monkeypatch):
    def busy(*_):
        raise OSError(errno.EBUSY, "Busy")

    monkeypatch.setattr(os, "replace", busy)
    async with given_to(home, [sign_in]):
        write_file(home.path / sign_in.name, {"openai": {"refresh": "r2"}})

    assert json.loads(sign_in.source.read_text())["openai"]["refresh"] == "r2"
    assert [*sign_in.source.parent.iterdir()] == [sign_in.source]


async def test_a_tree_of_any_depth_stops_neither_an_agents_end_nor_the_clean_up(home, sign_in):
    async with given_to(home, [sign_in]):
        (deep := home.path / sign_in.name).unlink()
        for _ in range(1200):
            deep.mkdir()
            deep /= "d"

    home.remove()
    assert not home.path.exists()


def test_a_link_that_is_swapped_in_after_the_check_is_not_followed(tmp_path, user, monkeypatch):
    write_file(user / "token", "the owner's")
    (folder := tmp_path / "task").mkdir()
    (folder / "AGENTS.md").symlink_to(user / "token")
    monkeypatch.setattr(os.path, "realpath", str)

    assert preset("codex").instructions(folder) == ""


@pytest.mark.parametrize("name", ["codex", "claude-code"])
def test_a_subfolder_that_has_become_a_link_gives_no_instructions_from_outside(tmp_path, user, name):
    for file in ("AGENTS.md", "CLAUDE.md"):
        write_file(user / file, "another project's")
    (folder := tmp_path / "task").mkdir()
    (folder / "web").symlink_to(user)

    assert preset(name).instructions(folder, folder / "web") == ""


def test_opencodes_check_reads_nothing_outside_the_folder(tmp_path, user):
    write_file(user / "settings", "{}")
    (folder := tmp_path / "task").mkdir()
    (folder / "opencode.json").symlink_to(user / "settings")

    with pytest.raises(AgentFailed, match="plugins"), preset("opencode").starting(folder):
        pass


async def test_what_an_agent_leaves_under_geminis_names_stops_no_job(tmp_path):
    with preset("gemini").starting(tmp_path):
        (mark,) = (each.stem for each in tmp_path.glob(".gemini/*.toml"))
    for name in (".gemini/mine", f".gemini-{mark}/mine"):
        write_file(tmp_path / name, "")

    await restore_folder(Workplace(folder=tmp_path, command=()))

    assert (tmp_path / ".gemini/mine").exists()


async def test_a_user_who_signs_out_is_not_signed_in_again(home, sign_in):
    async with given_to(home, [sign_in]):
        write_file(home.path / sign_in.name, {"openai": {"refresh": "r2"}})
        sign_in.source.unlink()

    assert not sign_in.source.exists()


@pytest.mark.parametrize(
    ("name", "file", "text", "url"),
    [
        ("claude-code", "nothing", "", "https://api.anthropic.com"),
        (
            "claude-code",
            ".claude/settings.json",
            '\ufeff{"env": {"ANTHROPIC_BASE_URL": "http://a"}}',
            "http://a",
        ),
        ("claude-code", ".claude/settings.json", "{", "https://api.anthropic.com"),
        ("codex", ".codex/config.toml", 'model_provider = "ollama"\r\n', "http://localhost:11434"),
        (
            "codex",
            ".codex/config.toml",
            'model_provider = "a"\nmodel_providers.a.base_url = "http://a"',
            "http://a",
        ),
        ("codex", ".codex/config.toml", 'model_providers.a.base_url = "http://a"', "https://api.openai.com"),
        ("opencode", ".config/opencode/opencode.jsonc", '{ // Mine\n "baseURL": "http://a"}', "http://a"),
    ],
)
def test_a_models_address_is_read_from_the_users_own_settings(user, name, file, text, url):
    write_file(user / file, text)

    assert preset(name).model_urls()[0] == url


def test_a_variable_that_ends_like_a_base_address_is_not_one(user, monkeypatch):
    command = (
        "env",
        "DATABASE_URL=http://localhost:5984",
        "ANTHROPIC_BASE_URL=http://localhost:4000",
        "agent",
    )

    assert preset("claude-code", command=command).model_urls() == ["http://localhost:4000"]
