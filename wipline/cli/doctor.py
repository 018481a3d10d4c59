"""`wipline doctor`."""

import asyncio
from collections.abc import Iterable

from wipline.cli.client.output import print_json, print_lines
from wipline.ops.doctor import credentials, programs
from wipline.ops.doctor.database import check_database
from wipline.ops.doctor.findings import Finding, Verdict
from wipline.plugins.registry import Plugins
from wipline.runtime.roles import ProcessRoles


def examine(database_url: str, roles: ProcessRoles, *, as_json: bool) -> int:
    """Answers with the number of failures."""
    findings: list[Finding] = []

    def report(found: Iterable[Finding]) -> None:
        for each in found:
            findings.append(each)
            if not as_json:
                print_lines([f"{each.verdict:<6}  {each.subject}: {each.text}"])

    of_the_database, set_up = asyncio.run(check_database(database_url))
    report(of_the_database)
    report(programs.check_plugins(plugins := Plugins()))
    if ProcessRoles.AGENTS in roles:
        report([programs.check_git(set_up), *programs.check_profiles(set_up, plugins)])
        report(credentials.check_repositories(set_up))
    if ProcessRoles.BOARD in roles:
        report(credentials.check_listeners(set_up, plugins))
        report(asyncio.run(credentials.check_watches(set_up, plugins)))
    if as_json:
        print_json([each._asdict() | {"verdict": each.verdict.name} for each in findings])
    return sum(each.verdict is Verdict.FAILED for each in findings)
