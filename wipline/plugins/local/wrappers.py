"""Puts a command inside another, such as `ssh`, `docker run` or `kubectl exec`."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

COMMAND = "{{command}}"
FOLDER = "{{folder}}"
PLACEHOLDER = re.compile(f"{re.escape(COMMAND)}|{re.escape(FOLDER)}")


def wrap(wrapper: Sequence[str], command: Sequence[str], folder: Path) -> list[str]:
    """Returns the wrapper with the command and the folder filled in.

    With no placeholder, the command goes last.
    """
    values = {COMMAND: command, FOLDER: [str(folder)]}
    if not any(COMMAND in argument for argument in wrapper):
        wrapper = [*wrapper, COMMAND]
    wrapped: list[str] = []
    for argument in wrapper:
        if argument in values:
            wrapped += values[argument]
        else:
            wrapped.append(PLACEHOLDER.sub(lambda found: shlex.join(values[found[0]]), argument))
    return wrapped
