"""What all four families of plugin share: a kind with settings, and a way to fail."""

from typing import ClassVar, Generic, TypeVar

Settings = TypeVar("Settings")


class Extension(Generic[Settings]):
    """The base of watchers, executors, step actions and listeners."""

    kind: ClassVar[str]
    """The name by which users choose it, such as `github-review`."""
    settings_type: type[Settings]
    """The dataclass or pydantic model that checks its settings and gives their JSON Schema."""


class Failed(Exception):
    """Raised by a plugin whose work cannot go on.

    The message is shown to people, and the next try waits at least `retry_after` seconds. An action whose
    failure `is_final` is not tried again until a person asks.
    """

    def __init__(self, message: str, *, retry_after: float = 0, is_final: bool = False) -> None:
        super().__init__(message)
        self.retry_after = float(retry_after)
        self.is_final = is_final
