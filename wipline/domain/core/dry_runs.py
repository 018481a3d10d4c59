"""Runs a command and rolls it back, to show what it would do."""

from typing import Any, NoReturn

from wipline.domain.core.command import Command, T
from wipline.domain.core.refusals import Refusal
from wipline.domain.core.transaction import Transaction


class DryRunResult(Exception):
    """Carries a dry run's answer out. It is an exception because the writer then commits nothing."""

    def __init__(self, answer: Any) -> None:
        self.answer = answer


class WrappingCommand(Command[T], frozen=True):
    """A command around another, with the same subject and the same rights."""

    inner: Command[Any]

    def subject(self) -> tuple[str, tuple[str, ...]]:
        return self.inner.subject()

    def unwrapped(self) -> Command[Any]:
        return self.inner.unwrapped()

    def not_found_refusal(self) -> Refusal:
        return self.inner.not_found_refusal()

    def authorize(self, tx: Transaction) -> None:
        self.inner.authorize(tx)


class DryRun(WrappingCommand[NoReturn], frozen=True):
    """Runs its inner command, and raises the answer as a `DryRunResult`."""

    def run(self, tx: Transaction) -> NoReturn:
        raise DryRunResult(self.inner.run(tx))
