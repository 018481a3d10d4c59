"""What Wipline does for any agent, and the points at which a well-known one can differ."""

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from wipline.domain.model.profiles import AgentProfile, ToolKind
from wipline.plugins import Workplace
from wipline.runtime.acp.turns import Turn
from wipline.runtime.agents.processes import AgentFailed, inherited
from wipline.runtime.sandbox.agent_files import AgentFile
from wipline.runtime.sandbox.reading import read_inside

Json = dict[str, Any]

FOLDER = "__WIPLINE_FOLDER__"
"""A placeholder for the task's folder in a JSON setting, since that is not known until the executor makes it.
"""

LONGEST_INSTRUCTIONS = 200_000


class SettingsFolder(NamedTuple):
    """A folder in which an agent keeps the user's settings, with the entries that a sandbox is given."""

    usual: str
    """The folder that `variable` replaces, under the home folder."""
    variable: str
    entries: tuple[str, ...] = ()
    sign_in: str | None = None
    """The log-in file."""


class Preset:
    """How to start and understand an agent. An instance serves one process, and may remember its messages."""

    name: ClassVar[str] = ""
    title: ClassVar[str] = "The agent"
    command: ClassVar[tuple[str, ...]] = ()
    other_names: ClassVar[tuple[str, ...]] = ()
    """The names of its package and that it calls itself, where those are not its program's name."""
    package: ClassVar[str] = ""
    oldest: ClassVar[str] = "0"
    """The oldest version of the agent that Wipline was tested with. An older one is refused."""
    environment: ClassVar[tuple[str, ...]] = ()
    """The server's variables that it inherits. A name may hold a `*`."""
    environment_with: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """More variables to inherit, each group only while the server has the variable that is its key."""
    early_settings: ClassVar[Mapping[str, str]] = {}
    """Variables that it needs even before it has said what it is. Every unknown program is given them."""
    sign_in_method: ClassVar[str | None] = None
    """The protocol's authentication method to try when the agent will not open a session."""
    how_to_sign_in: ClassVar[str] = "Sign in to it as the user that runs the server."
    instruction_files: ClassVar[tuple[str, ...]] = ()
    """The checkout's instruction files, which the agent no longer reads once it ignores the checkout's
    settings.
    """
    checks_model_names: ClassVar[bool] = False
    """True if the agent takes models that it does not list, and refuses a wrong name by itself."""
    settings_folders: ClassVar[tuple[SettingsFolder, ...]] = ()
    model_hosts: ClassVar[tuple[str, ...]] = ()
    """The hosts of its model and its sign-in, unless the user gives it a base address."""

    def __init__(self, profile: AgentProfile | None = None) -> None:
        self.allowed_tools: Sequence[ToolKind] = profile.allowed_tools if profile else ()
        command = (profile.command if profile else None) or self.command
        patterns = self.patterns_to_inherit()
        own = sorted(name for name in os.environ if any(fnmatchcase(name, each) for each in patterns))
        self.variables = (*(profile.environment if profile else ()), *own)
        """The names of the variables that it inherits."""
        assignments = list(takewhile(_is_assignment, command[1:])) if command[:1] == ("env",) else []
        self._assigned = dict(each.split("=", 1) for each in assignments)
        self._program = command[1 + len(assignments) :] if assignments else command
        self.given = inherited(self.variables) | self._assigned
        """The variables that the user gives it."""

    @classmethod
    def how_to_install(cls) -> str:
        return f"With Node.js 22 or later, install it by `npm install -g {cls.package}@latest`."

    @classmethod
    def restore(cls, folder: Path) -> None:
        """Undoes what `starting` did to the folder."""

    def folder_variables(self) -> list[str]:
        """Names the variables that move the agent's own files, and so must not reach a sandbox."""
        return [folder.variable for folder in self.settings_folders]

    def files(self) -> list[AgentFile]:
        """Returns the user's settings and sign-in that a confined agent is given."""
        home = Path(self.given.get("HOME") or Path.home())
        return [
            AgentFile(
                Path(self.given.get(folder.variable) or home / folder.usual, entry),
                Path(folder.usual, entry),
                is_sign_in=entry == folder.sign_in,
            )
            for folder in self.settings_folders
            for entry in filter(None, (*folder.entries, folder.sign_in))
        ]

    def users_file(self, name: str) -> str:
        """Returns the text of one of `files`, or an empty text if the user has none."""
        file = next(each.source for each in self.files() if each.name == Path(name)).resolve()
        return text_inside(file.parent, file)

    def model_urls(self) -> list[str]:
        """Returns the addresses of the agent's model, which its sandbox can always reach."""
        return base_urls_in(self.given) or [f"https://{host}" for host in self.model_hosts]

    def patterns_to_inherit(self) -> list[str]:
        patterns = list(self.environment)
        for switch, more in self.environment_with.items():
            patterns += more if os.environ.get(switch, "").lower() not in ("", "0", "false") else ()
        return patterns

    def settings(self) -> Mapping[str, str | Json]:
        """Returns the variables that make the agent keep to the profile.

        They are no secret, and go in its command.
        """
        return {}

    def own_variables(self) -> Mapping[str, str]:
        """Returns the variables that go in the agent's environment alone, and may be secret."""
        return {}

    @contextmanager
    def starting(self, folder: Path) -> Iterator[None]:
        """Prepares the folder for the time from before the process starts until its session is open."""
        yield

    def session_options(self) -> Json:
        """Returns more parameters for opening a session."""
        return {}

    def mode(self, is_planning: bool) -> str | None:
        """Returns the mode in which the agent asks for all that the profile does not allow."""
        return None

    def plan_files(self) -> str | None:
        """Returns a pattern for the paths, outside the checkout, of the files in which the agent writes its
        plans.
        """
        return None

    def translate(self, update: Json, turn: Turn) -> Json:
        """Rewrites a session's update, or a permission request's tool call, as the protocol would have it."""
        return update

    def error_in(self, turn: Turn, stop_reason: str) -> str | None:
        """Returns the error of a turn that has just ended, if the agent gave it in a way of its own."""
        return None

    def whole_command(self) -> tuple[str, ...]:
        """Returns the agent's command with the settings in it, so that they also reach an agent behind a
        wrapper.
        """
        private = self._private_settings()
        variables = self._assigned | {
            name: text for name, text in self._merged().items() if name not in private
        }
        assignments = [f"{name}={value}" for name, value in variables.items()]
        return ("env", *assignments, *self._program) if assignments else tuple(self._program)

    def adapt_workplace(self, workplace: Workplace) -> Workplace:
        """Returns the workplace with its folder filled into its command."""
        if (private := self._private_settings()) and tuple(workplace.command) != self.whole_command():
            raise AgentFailed(
                f"Behind a wrapper, Wipline has to set {private[0]} itself. "
                "Take it out of the profile's environment, and use the agent's own settings file."
            )
        return replace(
            workplace, command=[_with_folder(word, workplace.start_folder) for word in workplace.command]
        )

    def without_variables(self, command: Sequence[str], names: Collection[str]) -> list[str]:
        """Returns a command without the profile's own assignments to these variables."""
        assignments = {f"{name}={value}" for name, value in self._assigned.items() if name in names}
        return [word for word in command if word not in assignments]

    def process_variables(self, folder: Path) -> dict[str, str]:
        """Returns all the variables that this preset sets in the agent's environment."""
        settings = {name: _with_folder(value, folder) for name, value in self._merged().items()}
        return {**settings, **self.own_variables()}

    def require_version(self, version: str) -> None:
        if (found := _numbers(version)) and found < _numbers(self.oldest):
            raise AgentFailed(
                f"{self.title} {version} is too old: Wipline needs {self.oldest} or later. "
                + self.how_to_install()
            )

    def instructions(self, folder: Path, *subfolders: Path) -> str:
        """Returns the text of the checkout's instruction files in these folders, for the system prompt."""
        paths = (each / name for each in (folder, *subfolders) for name in self.instruction_files)
        found = (text_inside(folder, path) for path in paths)
        return "\n\n".join(filter(None, found))

    def is_plan_file(self, path: str, folder: Path) -> bool:
        is_plain = os.path.normpath(path) == path and not Path(path).is_relative_to(folder)
        return is_plain and re.fullmatch(self.plan_files() or "(?!)", path) is not None

    def _private_settings(self) -> list[str]:
        """Names the settings that add to one of the server's variables, which may hold a secret that no
        command should.
        """
        from_the_server = self.given.keys() - self._assigned.keys()
        return [
            name
            for name, ours in self.settings().items()
            if name in from_the_server and isinstance(ours, dict)
        ]

    def _merged(self) -> dict[str, str]:
        """Returns the settings as text, with each JSON one merged over the user's own."""
        merged = {}
        for name, ours in self.settings().items():
            try:
                theirs = None if isinstance(ours, str) else json.loads(self.given.get(name) or "{}")
            except ValueError as error:
                raise AgentFailed(f"{name} is not JSON: {error}. Correct it.") from None
            merged[name] = ours if isinstance(ours, str) else json.dumps(_deep_merge(theirs, ours))
        return merged


def base_urls_in(variables: Mapping[str, object]) -> list[str]:
    return [str(value) for name, value in variables.items() if name.endswith("_BASE_URL") and value]


def text_inside(folder: Path, path: Path) -> str:
    """Reads a file if it is really in the folder, so that a link cannot hand the model one of the host's."""
    content = read_inside(folder, path, LONGEST_INSTRUCTIONS) or b""
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").strip()


def _is_assignment(word: str) -> bool:
    return re.match(r"\w+=", word) is not None


def _deep_merge(theirs: object, ours: object) -> object:
    if isinstance(theirs, dict) and isinstance(ours, dict):
        return theirs | {key: _deep_merge(theirs.get(key), value) for key, value in ours.items()}
    return [*theirs, *ours] if isinstance(theirs, list) and isinstance(ours, list) else ours


def _with_folder(text: str, folder: Path) -> str:
    # A wrapper has by now put the text in single quotes for a shell, so the path must have none.
    return text.replace(FOLDER, json.dumps(str(folder))[1:-1].replace("'", "\\u0027"))


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)[:3]]
