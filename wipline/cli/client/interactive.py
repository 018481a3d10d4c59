"""Asks the person at the terminal to confirm, to type an answer or to choose from a list."""

import sys
from collections.abc import Mapping

import typer

from wipline.cli.client.api import Api
from wipline.cli.client.failures import Failure
from wipline.cli.client.output import print_to_stderr, printable, table


def has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def confirm(question: str, yes: bool) -> None:
    """Raises `Failure` unless --yes was given or the person agrees."""
    if yes:
        return
    if not has_terminal():
        raise Failure(f"{question} There is no terminal to ask on, so give --yes.")
    if not ask_yes_or_no(question):
        raise Failure("Nothing was changed.")


def confirm_delete(api: Api, id: str, question: str, yes: bool) -> None:
    """Says what a delete will change, and confirms it. Raises `Failure` if anything is in its way."""
    dependents = api.query("query($id: ID!) { dependents(id: $id) { message blocks } }", id=id)
    if obstacles := [each["message"] for each in dependents if each["blocks"]]:
        raise Failure(f"It cannot be deleted yet. {' '.join(obstacles)}")
    print_to_stderr(*(each["message"] for each in dependents))
    confirm(question, yes)


def ask_yes_or_no(question: str) -> bool:
    return typer.confirm(printable(question), default=False, err=True)


def ask(question: str, default: str | None = None) -> str:
    """Asks for a line of text."""
    return str(typer.prompt(printable(question), default, show_default=bool(default), err=True)).strip()


def choose(question: str, summaries: Mapping[str, str]) -> str:
    """Lists some names, and returns the one that the person gives by name or by number."""
    numbered = {str(number): name for number, name in enumerate(summaries, 1)}
    print_to_stderr(*table((), [(f" {number}", name, summaries[name]) for number, name in numbered.items()]))
    answers = numbered | {name.casefold(): name for name in summaries}
    while (answer := ask(question).casefold()) not in answers:
        print_to_stderr("Give one of those numbers or names.")
    return answers[answer]
