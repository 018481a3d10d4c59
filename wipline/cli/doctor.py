"""Runs the checks of `wipline doctor`, and prints their results."""

import asyncio
from collections.abc import Iterable
from pathlib import Path

from wipline.cli.client.output import print_json, print_lines
from wipline.ops.doctor import credentials, programs
from wipline.ops.doctor.database import check_database
from wipline.ops.doctor.results import CheckResult, Verdict
from wipline.ops.doctor.sandbox import check_sandbox
from wipline.plugins.registry import Plugins
from wipline.runtime.roles import ProcessRoles
from wipline.runtime.sandbox.host import Sandboxes


def run_checks(data_dir: Path, database_url: str, roles: ProcessRoles, *, as_json: bool) -> int:
    """Runs the checks that apply to a process with these roles, and returns the number that failed."""
    results: list[CheckResult] = []

    def report(found: Iterable[CheckResult]) -> None:
        for each in found:
            results.append(each)
            if not as_json:
                print_lines([f"{each.verdict:<6}  {each.subject}: {each.text}"])

    database_results, config = asyncio.run(check_database(database_url))
    report(database_results)
    report(programs.check_plugins(plugins := Plugins()))
    if ProcessRoles.AGENTS in roles:
        sandboxes = Sandboxes([data_dir])
        report([programs.check_git(config), asyncio.run(check_sandbox(config, sandboxes))])
        report(programs.check_profiles(config, plugins, sandboxes))
        report(credentials.check_repositories(config))
    if ProcessRoles.BOARD in roles:
        report(credentials.check_listeners(config, plugins))
        report(asyncio.run(credentials.check_watches(config, plugins)))
    if as_json:
        print_json([each._asdict() | {"verdict": each.verdict.name} for each in results])
    return sum(each.verdict is Verdict.FAILED for each in results)
