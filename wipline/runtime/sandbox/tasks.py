"""The sandboxes that plugins are given for a task."""

from collections.abc import Sequence
from pathlib import Path

from wipline.plugins import Sandbox
from wipline.runtime.sandbox.bubblewrap import Bubblewrap


class FolderSandbox(Sandbox):
    """Confines the server's own commands in a task's folder, but not the task's agent."""

    def __init__(self, bubblewrap: Bubblewrap) -> None:
        self._bubblewrap = bubblewrap

    def wrap(
        self,
        command: Sequence[str],
        folder: Path,
        *,
        reading: Sequence[Path] = (),
        writing: Sequence[Path] = (),
    ) -> list[str]:
        variables = {"HOME": "/tmp", "XDG_CONFIG_HOME": "/tmp/.config"}
        return self._bubblewrap.command(command, folder, variables, reading, writing, ["--new-session"])
