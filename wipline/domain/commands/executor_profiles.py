"""Creates, changes and deletes executor profiles. They can name commands, so only the owner does."""

from typing import Any

from wipline.domain.core import limits
from wipline.domain.core.catalog import Family, check_plugin
from wipline.domain.core.command import UNSET, Command, Unset
from wipline.domain.core.events import EventKind
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.workplaces import DEFAULT_EXECUTOR, ExecutorProfile, ExecutorProfileChange
from wipline.domain.operations.dependents import dependents_of, require_no_obstacle


class CreateExecutorProfile(Command[ExecutorProfile], frozen=True):
    workspace_id: str
    name: str
    settings: Any
    kind: str = DEFAULT_EXECUTOR

    def run(self, tx: Transaction) -> ExecutorProfile:
        return _save(tx, ExecutorProfile(id=tx.new_id(), **self.given(*self.__struct_fields__)))


class UpdateExecutorProfile(Command[ExecutorProfile], frozen=True):
    about = ExecutorProfile
    id: str
    name: str | Unset = UNSET
    settings: Any = UNSET

    def run(self, tx: Transaction) -> ExecutorProfile:
        return _save(tx, replace(tx.get(ExecutorProfile, self.id), **self.given("name", "settings")))


class DeleteExecutorProfile(Command[None], frozen=True):
    about = ExecutorProfile
    id: str

    def run(self, tx: Transaction) -> None:
        tx.actor.require_owner("delete an executor profile")
        profile = tx.get(ExecutorProfile, self.id)
        require_no_obstacle(profile.name, dependents_of(tx.flush(), profile))
        tx.delete(profile)
        kind = EventKind.EXECUTOR_PROFILE_CHANGED
        tx.record(ExecutorProfileChange(kind=kind, executor_profile=profile, deleted=True))


def _save(tx: Transaction, profile: ExecutorProfile) -> ExecutorProfile:
    tx.actor.require_owner("set an executor profile")
    check_plugin(tx.catalog, Family.EXECUTOR, profile.kind, profile.settings)
    profile = tx.put(replace(profile, name=limits.check_name(profile.name)))
    tx.record(ExecutorProfileChange(kind=EventKind.EXECUTOR_PROFILE_CHANGED, executor_profile=profile))
    return profile
