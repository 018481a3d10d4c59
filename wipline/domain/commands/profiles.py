"""Creates, changes, resumes and deletes agent profiles."""

from collections.abc import Mapping
from typing import Any

from wipline.domain.commands.workspaces import save_workspace
from wipline.domain.core import limits
from wipline.domain.core.actors import Role
from wipline.domain.core.command import UNSET, Command, Unset
from wipline.domain.core.dry_runs import WrappingCommand
from wipline.domain.core.refusals import invalid
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.core.workspaces import Workspace
from wipline.domain.model.budgets import BUDGET_PAUSES, BUDGETS, DAY_IS_SPENT, check_budgets
from wipline.domain.model.confinement import widened_settings, with_checked_sandbox
from wipline.domain.model.profiles import (
    PRESET_NAMES,
    AgentProfile,
    BoardAccess,
    OtherTools,
    SandboxMode,
    ToolKind,
)
from wipline.domain.model.workplaces import ExecutorProfile
from wipline.domain.operations import budgets, jobs
from wipline.domain.operations.dependents import dependents_of, require_no_obstacle
from wipline.domain.operations.profiles import paused_if_day_is_spent, publish


class CreateProfile(Command[AgentProfile], frozen=True):
    workspace_id: str
    name: str
    command: tuple[str, ...] | None = None
    preset: str | None = None
    environment: tuple[str, ...] = ()
    executor_profile_id: str | None = None
    max_concurrent_sessions: int = 0
    allowed_tools: tuple[ToolKind, ...] | None = None
    other_tools: OtherTools | None = None
    model: str | None = None
    effort: str | None = None
    sandbox: SandboxMode | None = None
    sandbox_read_paths: tuple[str, ...] | None = None
    sandbox_write_paths: tuple[str, ...] | None = None
    sandbox_hosts: tuple[str, ...] | None = None
    sandbox_internet: bool | None = None
    board_access: BoardAccess | None = None
    max_turns: int | None = None
    max_tokens_per_task: int | None = None
    max_cost_per_task: float | None = None
    max_tokens_per_day: int | None = None
    max_cost_per_day: float | None = None

    def run(self, tx: Transaction) -> AgentProfile:
        blank = AgentProfile(
            id=tx.new_id(), workspace_id=tx.workspace_id, name="", environment=(), allowed_tools=()
        )
        given = self.given(*self.__struct_fields__)
        profile = _save(tx, blank, {field: value for field, value in given.items() if value is not None})
        workspace = tx.get(Workspace, tx.workspace_id)
        if workspace.default_agent_profile_id is None:
            save_workspace(tx, replace(workspace, default_agent_profile_id=profile.id))
        return profile


class UpdateProfile(Command[AgentProfile], frozen=True):
    about = AgentProfile
    id: str
    name: str | Unset = UNSET
    command: tuple[str, ...] | Unset = UNSET
    preset: str | Unset = UNSET
    environment: tuple[str, ...] | Unset = UNSET
    executor_profile_id: str | Unset | None = UNSET
    max_concurrent_sessions: int | Unset = UNSET
    allowed_tools: tuple[ToolKind, ...] | Unset = UNSET
    other_tools: OtherTools | Unset = UNSET
    model: str | Unset | None = UNSET
    effort: str | Unset | None = UNSET
    sandbox: SandboxMode | Unset = UNSET
    sandbox_read_paths: tuple[str, ...] | Unset = UNSET
    sandbox_write_paths: tuple[str, ...] | Unset = UNSET
    sandbox_hosts: tuple[str, ...] | Unset = UNSET
    sandbox_internet: bool | Unset = UNSET
    board_access: BoardAccess | Unset = UNSET
    max_turns: int | Unset = UNSET
    max_tokens_per_task: int | Unset | None = UNSET
    max_cost_per_task: float | Unset | None = UNSET
    max_tokens_per_day: int | Unset | None = UNSET
    max_cost_per_day: float | Unset | None = UNSET

    def run(self, tx: Transaction) -> AgentProfile:
        return _save(tx, tx.get(AgentProfile, self.id), self.given(*self.__struct_fields__))


class DeleteProfile(Command[None], frozen=True):
    about = AgentProfile
    id: str

    def run(self, tx: Transaction) -> None:
        profile = tx.get(AgentProfile, self.id)
        require_no_obstacle(profile.name, dependents_of(tx.flush(), profile))
        publish(tx, profile, deleted=True)
        jobs.cancel_resume(tx, self.id)
        budgets.mark_all_stopped(tx)


class ResumeProfile(Command[AgentProfile], frozen=True):
    """Ends a profile's pause. If a person ends that of a daily budget, the day is counted afresh."""

    about = AgentProfile
    needs = Role.MEMBER
    id: str

    def run(self, tx: Transaction) -> AgentProfile:
        profile = tx.get(AgentProfile, self.id)
        if not profile.paused_because:
            return profile
        if profile.paused_because == DAY_IS_SPENT and tx.actor.is_a_person:
            profile = replace(profile, daily_tally=None)
        return publish(tx, paused_if_day_is_spent(tx, replace(profile, paused_because=None, resumes_at=None)))


class FindProfileToCheck(WrappingCommand[tuple[AgentProfile, ExecutorProfile | None]], frozen=True):
    """Answers with the profile that its inner command saves, and its executor. Use it only in a dry run."""

    @classmethod
    def of(cls, profile: str | CreateProfile | UpdateProfile) -> "FindProfileToCheck":
        return cls(UpdateProfile(profile) if isinstance(profile, str) else profile)

    def run(self, tx: Transaction) -> tuple[AgentProfile, ExecutorProfile | None]:
        profile = self.inner.run(tx)
        return profile, tx.find(ExecutorProfile, profile.executor_profile_id or "")


def find_or_create_for_model(tx: Transaction, preset: str, model: str | None) -> AgentProfile:
    """Returns a profile of this agent and model. A new one takes its rights from the agent's others."""
    default_id = tx.get(Workspace, tx.workspace_id).default_agent_profile_id
    profiles = tx.select_by(AgentProfile, "workspace_id", tx.workspace_id)
    alike = sorted(
        (each for each in profiles if each.preset == preset), key=lambda each: each.id != default_id
    )
    if found := next((each for each in alike if each.model == model), None):
        return found
    name = limits.cut(" ".join(filter(None, (preset, model))), limits.NAME)
    if not alike:
        return CreateProfile(tx.workspace_id, name, preset=preset, model=model).run(tx)
    idle = replace(alike[0], turns_in_progress=0, paused_because=None, resumes_at=None, pauses_in_a_row=None)
    return _save(
        tx, replace(idle, id=tx.new_id(), effort=None, daily_tally=None), {"name": name, "model": model}
    )


def _save(tx: Transaction, before: AgentProfile, changes: Mapping[str, Any]) -> AgentProfile:
    # A command and a preset are two ways to say one thing, so giving either clears the other.
    cleared: dict[str, Any] = dict.fromkeys(
        ("command", "preset") if changes.keys() & {"command", "preset"} else ()
    )
    if changes.get("preset", before.preset) != before.preset:
        # One agent's models mean nothing to another.
        cleared |= dict.fromkeys(("model", "effort"))
    profile = with_checked_sandbox(replace(before, **{**cleared, **changes}))
    for field in widened_settings(before, profile):
        tx.actor.require_owner("widen a profile's sandbox, or turn it off", field)
    for field in ("command", "environment", "executor_profile_id"):
        # Taking an executor profile away would let the agent out of whatever that wraps it in.
        if getattr(profile, field) != getattr(before, field) and (field != "command" or profile.command):
            tx.actor.require_owner(f"set a profile's {limits.spoken(field.removesuffix('_id'))}", field)
    if before.environment and (profile.command, profile.preset) != (before.command, before.preset):
        tx.actor.require_owner("change which program is given a profile's variables", "preset")
    profile = _checked(tx, profile)
    if any(getattr(profile, field) != getattr(before, field) for field in BUDGETS):
        if profile.paused_because in BUDGET_PAUSES:
            profile = replace(profile, paused_because=None, resumes_at=None)
        profile = paused_if_day_is_spent(tx, profile)
        budgets.mark_all_stopped(tx)
    return publish(tx, profile)


def _checked(tx: Transaction, profile: AgentProfile) -> AgentProfile:
    presets = ", ".join(PRESET_NAMES)
    if (profile.command is None) == (profile.preset is None):
        raise invalid(f"Give either a command or a preset ({presets}).", "command")
    if profile.preset is not None and profile.preset not in PRESET_NAMES:
        raise invalid(f"There is no such preset. Choose one of: {presets}.", "preset")
    if profile.command is not None:
        if not (profile.command and profile.command[0].strip()):
            raise invalid("The command is empty. List the program, then its arguments.", "command")
        limits.check_text(" ".join(profile.command), limits.LONG_TEXT, "command")
    limits.check_count(profile.environment, limits.LIST, "environment")
    for variable in profile.environment:
        limits.check_variable(variable, "environment")
    limits.check_range(profile.max_concurrent_sessions, 0, limits.POSITION, "max_concurrent_sessions")
    check_budgets(profile)
    if profile.executor_profile_id is not None:
        tx.get(ExecutorProfile, profile.executor_profile_id, "executor_profile_id")
    model, effort = (
        limits.check_text(name or "", limits.NAME, field).strip() or None
        for name, field in ((profile.model, "model"), (profile.effort, "effort"))
    )
    return replace(profile, name=limits.check_name(profile.name), model=model, effort=effort)
