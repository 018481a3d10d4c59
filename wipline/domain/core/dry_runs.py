"""Runs a command and takes it back, to show what it would do."""

from typing import Any, NoReturn

from wipline.domain.core.command import Command, T
from wipline.domain.core.refusals import Refusal
from wipline.domain.core.transaction import Transaction


class DryRunResult(Exception):
    """The writer commits nothing of a command that raises. This carries the answer out."""

    def __init__(self, answer: Any) -> None:
        self.answer = answer


class WrappingCommand(Command[T], frozen=True):
    """It is about what another command is about, and needs the same rights."""

    inner: Command[Any]

    def subject(self) -> tuple[str, tuple[str, ...]]:
        return self.inner.subject()

    def unseen(self) -> Refusal:
        return self.inner.unseen()

    def authorize(self, tx: Transaction) -> None:
        self.inner.authorize(tx)


class DryRun(WrappingCommand[NoReturn], frozen=True):
    def run(self, tx: Transaction) -> NoReturn:
        raise DryRunResult(self.inner.run(tx))
