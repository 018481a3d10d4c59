"""The well-known agents. All that is particular to one of them is in its own file here."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product

from wipline.domain.model.profiles import AgentProfile
from wipline.plugins import Workplace
from wipline.runtime.presets.base import Preset
from wipline.runtime.presets.claude_code import ClaudeCode
from wipline.runtime.presets.codex import Codex
from wipline.runtime.presets.gemini import Gemini
from wipline.runtime.presets.opencode import OpenCode

PRESETS: dict[str, type[Preset]] = {each.name: each for each in (ClaudeCode, Codex, Gemini, OpenCode)}

_BY_PROGRAM = {name: each for each in PRESETS.values() for name in (each.command[0], *each.other_names)}


class _Unknown(Preset):
    """The preset for a command that names no well-known agent.

    It may yet turn out to be one behind a script.
    """

    def own_variables(self) -> Mapping[str, str]:
        return {name: value for each in PRESETS.values() for name, value in each.early_settings.items()}


def preset_for(profile: AgentProfile) -> Preset:
    """Returns the preset that the profile names, or whose program its command runs, or else the plain one."""
    kind = PRESETS[profile.preset] if profile.preset else _in_command(profile.command or ())
    return (kind or _Unknown)(profile)


def preset_named(program: str) -> type[Preset] | None:
    """Finds a preset by a program's name or path, an npm package with or without a version, or an agent's
    name.
    """
    return _BY_PROGRAM.get(program.rpartition("/")[2].partition("@")[0].lower())


async def restore_folder(workplace: Workplace) -> None:
    """Puts back what was set aside for an agent's start, if the server died before it could."""
    for each, folder in product(PRESETS.values(), workplace.way_in):
        # An agent can leave anything under those names, and that must not stop an action or a clean-up.
        with suppress(OSError, RecursionError):
            await asyncio.to_thread(each.restore, folder)


def _in_command(command: Sequence[str]) -> type[Preset] | None:
    # An option's value is never the program: `--provider gemini` is another agent's argument.
    is_a_value = False
    for word in re.findall(r"[^\s'\";&|]+", " ".join(command)):
        if not is_a_value and "=" not in word and (found := preset_named(word)):
            return found
        is_a_value = word.startswith("-") and word not in ("-y", "--yes", "-c", "-lc", "--")
    return None
