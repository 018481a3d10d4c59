"""What the tests need to know of each real agent."""

import json
import shlex
import sys
from pathlib import Path

from support.git import executable
from support.real_agents.model import Reply
from wipline.runtime.sandbox.network import PROXY

OFFLINE = (sys.executable, "-IS", str(Path(__file__).with_name("offline.py")))
KEY = "a-key-for-the-scripted-model"


class RealAgent:
    """An agent installed from npm, with a home of its own, that can reach its model and the board alone.

    A subclass speaks its model's API. `read` takes a request's path, body and headers, and answers with a
    `Request`, or with the text of the answer to any other request. `stream` and `error` word a `Reply`.
    `run`, `write`, `board_tool` and `plan` make the replies with which the model does those things.
    """

    preset: str
    program: str
    arguments = ()
    instructions_file: str
    reports_cost = False
    other_model: str
    effort = "high"
    full_context: Reply
    spent_quota: Reply

    def __init__(self, folder, modules):
        self.home = folder / "home"
        self.bin = folder / "bin"
        self.modules = modules
        self.command = [str(self.bin / self.program), *self.arguments]
        self.model = None

    def install(self, model, variables):
        """Puts its program in `bin`, under the name that npm gives it."""
        self.model = model
        self.home.mkdir(parents=True)
        self._write_program(self.set_up() | variables)

    def trust(self, folder):
        """Marks a folder and all below it as trusted, for an agent that has such a setting."""

    def never_retry(self):
        """Has it give up on its model at once, where by itself it would try for minutes."""

    def _write_program(self, more):
        """Outside the sandbox, it goes offline by itself. Inside, its link shows where it is installed."""
        (link := self.bin / f"{self.program}-itself").parent.mkdir()
        link.symlink_to(self.binary())
        env = shlex.join(["env", *(f"{name}={value}" for name, value in more.items())])
        confined = f'[ "$HTTP_PROXY" = http://{PROXY} ] && exec {env} {link} "$@"'
        offline = shlex.join([*OFFLINE, str(self.model.port), str(link)])
        executable(self.bin / self.program, f'{confined}\nexec {env} {offline} "$@"')

    def home_variables(self):
        xdg = {f"XDG_{name.upper()}_HOME": self.home / name for name in ("config", "data", "cache", "state")}
        return {name: str(path) for name, path in ({"HOME": self.home} | xdg).items()}

    def binary(self):
        return self.modules / ".bin" / self.program

    def set_up(self):
        """Writes the user's settings. Answers with variables that turn off updates and long retries."""
        raise NotImplementedError

    def sign_in(self):
        """The variables that the user gives to the server."""
        raise NotImplementedError


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
