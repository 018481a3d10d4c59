"""Questions for the person at the terminal."""

import sys
from collections.abc import Mapping

import typer

from wipline.cli.client.failures import Failure
from wipline.cli.client.output import print_to_stderr, printable, table


def has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not has_terminal():
        raise Failure(f"{question} There is no terminal to ask on, so give --yes.")
    if not ask_yes_or_no(question):
        raise Failure("Nothing was changed.")


def ask_yes_or_no(question: str) -> bool:
    return typer.confirm(printable(question), default=False, err=True)


def ask(question: str, default: str | None = None) -> str:
    return str(typer.prompt(printable(question), default, show_default=bool(default), err=True)).strip()


def choose(question: str, summaries: Mapping[str, str]) -> str:
    """One of the names, which can be given by its number."""
    numbered = {str(number): name for number, name in enumerate(summaries, 1)}
    print_to_stderr(*table((), [(f" {number}", name, summaries[name]) for number, name in numbered.items()]))
    answers = numbered | {name.casefold(): name for name in summaries}
    while (answer := ask(question).casefold()) not in answers:
        print_to_stderr("Give one of those numbers or names.")
    return answers[answer]
