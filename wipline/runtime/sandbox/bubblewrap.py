"""Builds bubblewrap's command, and finds out whether it can start on this host."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wipline.runtime.sandbox import programs
from wipline.runtime.sandbox.mounts import SYSTEM, mount_options, private_files

PROBE_SECONDS = 20
NOBODY = "65534"
WAYS_OUT = "give the profile an executor with a wrapper, or turn the sandbox off with --no-sandbox"

_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_CONTAINER_MARKS = (Path("/.dockerenv"), Path("/run/.containerenv"))


@dataclass(frozen=True)
class Bubblewrap:
    """The host's bubblewrap, with what every sandbox may read and what none may see."""

    program: str
    reading: Sequence[Path]
    hidden: Sequence[Path]
    private: Sequence[Path] = ()
    """Paths that are hidden unless a sandbox is given them by name."""

    @classmethod
    def on_this_host(cls, hidden: Iterable[Path]) -> "Bubblewrap":
        """Looks at the host as it is now, which reads many folders."""
        program = shutil.which("bwrap") or "bwrap"
        tools = programs.tools_on_path()
        # Homebrew and conda keep their services' data and sockets there.
        data = filter(os.path.isdir, (root / "var" for root in (Path("/usr/local"), *tools)))
        # The home folder is out of sight anyway, unless it is inside a folder of the system.
        return cls(program, (*SYSTEM, *tools), tuple(hidden), (Path.home(), *data, *private_files()))

    def command(
        self,
        command: Sequence[str],
        folder: Path,
        variables: Mapping[str, str],
        reading: Iterable[Path] = (),
        writing: Iterable[Path] = (),
        options: Sequence[str] = (),
        cwd: Path | None = None,
    ) -> list[str]:
        """Returns a command that runs this one in `folder`, with namespaces of its own."""
        reading, writing = tuple(reading), (folder, *writing)
        named = {os.path.realpath(path) for path in (*reading, *writing)}
        private = (path for path in self.private if os.path.realpath(path) not in named)
        # Programs that take themselves for root try what only root can do, such as tar's chown.
        user = ("--unshare-user", "--uid", NOBODY, "--gid", NOBODY) if os.geteuid() == 0 else ()
        tool_homes = {name: str(path) for name, path in programs.tool_homes().items()}
        variables = {**tool_homes, "TMPDIR": "/tmp", **variables}
        return [
            *(self.program, "--unshare-all", *user, "--cap-drop", "ALL", "--die-with-parent", *options),
            *mount_options((*self.reading, *reading), writing, (*private, *self.hidden)),
            *(word for name, value in variables.items() for word in ("--setenv", name, value)),
            *("--chdir", str(cwd or folder), "--", *command),
        ]


def why_none_starts() -> str | None:
    """Starts a sandbox. If that fails, returns one sentence with the cause and the remedy for this system."""
    if sys.platform != "linux":
        return _refusal("the sandbox needs Linux", "run a worker on Linux")
    if (program := shutil.which("bwrap")) is None:
        return _refusal("bubblewrap is not installed", "install the package bubblewrap")
    command = Bubblewrap(program, SYSTEM, ()).command(["/bin/sh", "-c", ":"], Path("/usr"), {})
    try:
        probe = subprocess.run(command, capture_output=True, timeout=PROBE_SECONDS, env={})
    except (OSError, subprocess.TimeoutExpired) as error:
        return _refusal(f"bubblewrap does not run ({type(error).__name__})", "install it again")
    if probe.returncode == 0:
        return None
    said = " ".join(probe.stderr.decode(errors="replace").split()).partition(". ")[0].rstrip(".")[:200]
    return _refusal(f'bubblewrap says "{said}"', _remedy())


def _remedy() -> str:
    if any(mark.exists() for mark in _CONTAINER_MARKS):
        return (
            "start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined "
            "--security-opt systempaths=unconfined"
        )
    if _APPARMOR.exists() and _APPARMOR.read_text().strip() == "1":
        return "give bubblewrap an AppArmor profile that allows userns (see docs/sandbox.md)"
    return "allow user namespaces (sysctl user.max_user_namespaces, and RestrictNamespaces under systemd)"


def _refusal(cause: str, remedy: str) -> str:
    return f"An unattended agent must be confined, but {cause}: {remedy}, {WAYS_OUT}."
