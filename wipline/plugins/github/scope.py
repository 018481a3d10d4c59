"""The settings that say which issues or pull requests a watch takes."""

from collections.abc import Iterable
from typing import Annotated, LiteralString

from pydantic import BaseModel, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator
from pydantic_core import PydanticCustomError

from wipline.plugins.github.api import Json


def with_advice(advice: LiteralString) -> WrapValidator:
    """Returns a validator that fails with this advice, since pydantic's own only quotes the pattern."""

    def checked(value: object, check: ValidatorFunctionWrapHandler) -> object:
        try:
            return check(value)
        except ValidationError:
            raise PydanticCustomError("malformed_name", advice) from None

    return WrapValidator(checked)


LOGIN = r"[A-Za-z0-9][A-Za-z0-9_-]{0,38}"
Owner = Annotated[str, Field(pattern=rf"^{LOGIN}$"), with_advice("give the login alone, such as my-org")]
RepositoryName = Annotated[
    str,
    Field(pattern=rf"^{LOGIN}/[A-Za-z0-9._-]{{1,100}}$"),
    with_advice("give it as owner/name, such as my-org/my-app"),
]
Label = Annotated[str, Field(min_length=1, max_length=50)]


class Scope(BaseModel, frozen=True):
    repositories: list[RepositoryName] = Field(
        default=[], description="Repositories to watch, as owner/name."
    )
    owners: list[Owner] = Field(
        default=[], description="Users and organizations whose every repository is watched."
    )
    labels: list[Label] = Field(default=[], description="Take only what has one of these labels.")
    exclude_labels: list[Label] = Field(default=[], description="Leave out what has one of these labels.")

    def wants(self, found: Json) -> bool:
        """Tells whether an issue or a pull request that a search found is open and within these settings."""
        # The search index lags, so it can list something that has just closed.
        if found["state"] != "OPEN":
            return False
        repository = found["repository"]["nameWithOwner"].casefold()
        scopes = folded([*self.repositories, *self.owners])
        if scopes and scopes.isdisjoint({repository, owner_of(repository)}):
            return False
        labels = folded(label["name"] for label in found["labels"]["nodes"])
        if self.labels and labels.isdisjoint(folded(self.labels)):
            return False
        return labels.isdisjoint(folded(self.exclude_labels))


def owner_of(repository: str) -> str:
    return repository.partition("/")[0]


def folded(names: Iterable[str]) -> set[str]:
    """Returns names in a form that compares without regard to letter case."""
    return {name.casefold() for name in names}
