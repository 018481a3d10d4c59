"""Decides whether an agent is confined, and checks a profile's settings for its sandbox. No I/O."""

import re

from wipline.domain.core import limits
from wipline.domain.core.refusals import invalid
from wipline.domain.core.rows import replace
from wipline.domain.model.profiles import AgentProfile, OtherTools, SandboxMode
from wipline.domain.model.workplaces import DEFAULT_EXECUTOR, Confinement, ExecutorProfile

SANDBOX_SETTINGS = (
    "sandbox",
    "sandbox_read_paths",
    "sandbox_write_paths",
    "sandbox_hosts",
    "sandbox_internet",
)

_HOST = re.compile(r"([a-z0-9_][a-z0-9_.-]{0,252}|\[[0-9a-f:.]{2,45}\]):([0-9]{1,5})")


def confinement_of(profile: AgentProfile, has_a_wrapper: bool, was_confined: bool = False) -> Confinement:
    """Returns what confines the profile's agent, in a folder where one `was_confined` before or not."""
    if profile.sandbox is not SandboxMode.AUTO:
        return Confinement.SANDBOX if profile.sandbox is SandboxMode.ON else Confinement.OFF
    if has_a_wrapper:
        return Confinement.WRAPPER
    is_unattended = bool(profile.allowed_tools) or profile.other_tools is OtherTools.DENY
    # Every agent runs git unasked, and git runs what a confined agent has left in its configuration.
    return Confinement.SANDBOX if is_unattended or was_confined else Confinement.ATTENDED


def may_wrap(executor: ExecutorProfile | None) -> bool:
    """Whether an executor can put a wrapper around the agent. A plugin's shows that only when it is run."""
    if executor is None or executor.kind != DEFAULT_EXECUTOR:
        return executor is not None
    # One that begins with the agent's command only adds arguments.
    return list(executor.settings.get("wrapper", ()))[:1] not in ([], ["{{command}}"])


def widened_settings(before: AgentProfile, after: AgentProfile) -> list[str]:
    """Names the sandbox's settings in which `after` can let an agent do more than `before`."""
    strictness = (SandboxMode.OFF, SandboxMode.AUTO, SandboxMode.ON).index
    is_wider = (
        strictness(after.sandbox) < strictness(before.sandbox),
        set(after.sandbox_read_paths) - {*before.sandbox_read_paths, *before.sandbox_write_paths},
        set(after.sandbox_write_paths) - set(before.sandbox_write_paths),
        set(after.sandbox_hosts) - set(before.sandbox_hosts),
        after.sandbox_internet and not before.sandbox_internet,
    )
    return [name for name, wider in zip(SANDBOX_SETTINGS, is_wider, strict=True) if wider]


def with_checked_sandbox(profile: AgentProfile) -> AgentProfile:
    """Returns the profile with its sandbox's paths and hosts in their plain form, or refuses a wrong one."""
    for field in ("sandbox_read_paths", "sandbox_write_paths", "sandbox_hosts"):
        limits.check_count(getattr(profile, field), limits.LIST, field)
    return replace(
        profile,
        sandbox_read_paths=tuple(_path(each, "sandbox_read_paths") for each in profile.sandbox_read_paths),
        sandbox_write_paths=tuple(_path(each, "sandbox_write_paths") for each in profile.sandbox_write_paths),
        sandbox_hosts=tuple(map(_host, profile.sandbox_hosts)),
    )


def _path(text: str, field: str) -> str:
    path = limits.check_name(text, limits.URL, field)
    if not f"{path}/".startswith(("/", "~/")):
        raise invalid(f"{path} is not a full path. Begin it with / or ~/.", field)
    return path


def _host(text: str) -> str:
    found = _HOST.fullmatch(text.strip().lower())
    if not (found and 0 < int(found[2]) < 2**16):
        shown = limits.cut(text, limits.NAME)
        raise invalid(f"{shown!r} is not a host and a port. Write it like localhost:5432.", "sandbox_hosts")
    return f"{found[1].rstrip('.')}:{int(found[2])}"
