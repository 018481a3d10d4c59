import json
import shlex
from pathlib import Path

import pytest

from wipline.domain.model.profiles import PRESET_NAMES, AgentProfile
from wipline.plugins import Workplace
from wipline.plugins.local.wrappers import wrap
from wipline.runtime.agents.processes import AgentFailed
from wipline.runtime.presets import PRESETS, preset_for


def preset_of(**fields):
    fields = {"environment": (), **fields}
    return preset_for(AgentProfile(id="", workspace_id="", name="", allowed_tools=(), **fields))


def test_a_profile_can_name_exactly_the_presets_that_there_are():
    assert tuple(PRESETS) == PRESET_NAMES


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("/opt/node/bin/claude-agent-acp", "claude-code"),
        ("npx -y @agentclientprotocol/codex-acp@2.14.1", "codex"),
        ("env A=opencode npx @google/gemini-cli --acp", "gemini"),
        ("sh -c 'cd /; exec opencode acp'", "opencode"),
        ("my-agent --provider gemini", ""),
    ],
)
def test_a_command_is_known_by_its_program(command, name):
    assert preset_of(command=tuple(shlex.split(command))).name == name


@pytest.mark.parametrize(
    ("fields", "switch", "variable"),
    [
        ({"preset": "claude-code"}, "CLAUDE_CODE_USE_BEDROCK", "AWS_SECRET_ACCESS_KEY"),
        ({"preset": "claude-code"}, "CLAUDE_CODE_USE_VERTEX", "GOOGLE_APPLICATION_CREDENTIALS"),
        ({"preset": "gemini"}, "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_APPLICATION_CREDENTIALS"),
    ],
)
def test_a_clouds_credentials_are_given_only_to_an_agent_that_uses_it(monkeypatch, fields, switch, variable):
    monkeypatch.setenv(variable, "secret")
    monkeypatch.setenv(switch, "0")
    assert variable not in preset_of(**fields).variables

    monkeypatch.setenv(switch, "true")
    assert {switch, variable} <= set(preset_of(**fields).variables)


def test_opencode_is_given_only_the_key_of_its_models_provider(monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "secret")

    given = preset_of(preset="opencode", model="anthropic/some-model").variables

    assert "ANTHROPIC_API_KEY" in given and "OPENAI_API_KEY" not in given


def test_a_setting_is_laid_over_the_users_own_and_their_secret_stays_out_of_the_command(monkeypatch):
    monkeypatch.setenv("CODEX_CONFIG", '{"key": "secret", "projects": {"/work": {"trust_level": "trusted"}}}')
    preset = preset_of(preset="codex", environment=("CODEX_CONFIG",))

    assert "CODEX_CONFIG" not in " ".join(preset.whole_command())
    with pytest.raises(AgentFailed, match="Behind a wrapper"):
        preset.adapt_workplace(
            Workplace(folder=Path("/work"), command=["ssh", "host", *preset.whole_command()])
        )
    merged = preset.process_variables(Path("/work"))["CODEX_CONFIG"]
    assert json.loads(merged)["key"] == "secret"
    assert json.loads(merged)["projects"] == {"/work": {"trust_level": "untrusted"}}


def test_the_folder_reaches_a_setting_through_a_wrappers_quotes():
    folder, preset = Path('/it\'s "a" $folder\\'), preset_of(command=("env", "CODEX_CONFIG={}", "codex-acp"))
    command = wrap(["sh", "-c", "exec {{command}}"], preset.whole_command(), folder)

    words = shlex.split(preset.adapt_workplace(Workplace(folder=folder, command=command)).command[2])

    [setting] = [word.partition("=")[2] for word in words if word.startswith("CODEX_CONFIG=")]
    assert list(json.loads(setting)["projects"]) == [str(folder)]


def test_instructions_follow_imports_but_never_out_of_the_checkout(tmp_path):
    (folder := tmp_path / "checkout").mkdir()
    (tmp_path / "private").write_text("Private")
    (folder / "link").symlink_to(tmp_path / "private")
    (folder / "CLAUDE.md").write_text("\ufeffSee @AGENTS.md, @link and @../private.")
    (folder / "AGENTS.md").write_text("Use tabs. @CLAUDE.md")

    text = preset_of(preset="claude-code").instructions(folder)

    assert text == "See @AGENTS.md, @link and @../private.\n\nUse tabs. @CLAUDE.md"


@pytest.mark.parametrize(
    ("path", "is_one"),
    [
        ("/home/me/.claude/plans/a-plan.md", True),
        ("/home/me/.claude/plans/../CLAUDE.md", False),
        ("/home/me/.claude/settings.json", False),
        ("/home/me/claude-bot/plans/roadmap.md", False),
        ("/work/.claude/plans/a-plan.md", False),
    ],
)
def test_only_an_agents_own_plan_file_counts_as_one(path, is_one, monkeypatch):
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    assert preset_of(preset="claude-code").is_plan_file(path, Path("/work")) == is_one


@pytest.mark.parametrize("preset", PRESETS.values(), ids=PRESETS)
def test_the_manual_has_each_presets_variables_package_and_oldest_version(preset):
    docs = Path(__file__).parents[2] / "docs"
    variables = ", ".join(f"`{name}`" for name in preset.environment)
    install = f"`npm install -g {preset.package}` | `{' '.join(preset.command)}` | {preset.oldest} |"

    assert f"| `{preset.name}` | {variables} |" in (docs / "presets.md").read_text()
    assert install in (docs / "agents.md").read_text()
