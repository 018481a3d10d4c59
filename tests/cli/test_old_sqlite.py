"""The oldest SQLite that will do, and the one before it, loaded in place of Python's own."""

import re
import sqlite3
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from support.programs import complaint_of, run
from wipline.domain.core.storage.database import Unavailable
from wipline.domain.core.storage.sqlite import OLDEST_VERSION, check_library

ROOT = Path(__file__).parents[2]
BETWEEN_THEM_USE_MOST_SQL = (
    "tests/domain/test_flat_costs.py::test_five_times_the_tasks_cost_no_more_statements_and_no_more_rows",
    "tests/domain/test_search.py::test_a_deleted_tasks_terms_leave_the_index_and_the_file",
    "tests/migrations/test_format_1.py",
    "tests/runtime/test_leases.py::test_what_an_agent_says_after_its_lease_is_lost_is_not_stored",
    "tests/runtime/test_leases.py::test_a_lease_that_is_still_good_is_not_taken",
)


async def with_sqlite(version):
    """The environment in which Python uses that version."""
    old, own = Path(sys.prefix, f"sqlite-{version}", "lib", "libsqlite3.so.0"), []
    with suppress(AttributeError):
        own = [each.path for each in psutil.Process().memory_maps() if "libsqlite3" in each.path]
    if not (old.exists() and own):
        pytest.skip(f"This test needs Linux, a Python with a shared SQLite, and {old}, as .ci/run makes it.")
    # Python's module names functions that the old one lacks. They are never called.
    environment = {"LD_PRELOAD": f"{old} {own[0]}"}
    asked = await run(sys.executable, "-c", "import sqlite3; print(sqlite3.sqlite_version)", **environment)
    assert asked.output.strip() == version
    return environment


@pytest.mark.slow
async def test_the_oldest_version_runs_a_board():
    assert OLDEST_VERSION == (3, 25)
    tests = ("-q", "--all", "-k", "not postgres", "-p", "no:cacheprovider", *BETWEEN_THEM_USE_MOST_SQL)

    ended = await run(sys.executable, "-m", "pytest", *tests, cwd=ROOT, **await with_sqlite("3.25.3"))

    assert ended.status == 0, ended.output


@pytest.mark.slow
async def test_the_server_and_the_doctor_refuse_an_older_one_in_the_same_words(wipline, home):
    environment = await with_sqlite("3.24.0")

    complaint = await complaint_of(wipline("serve", **environment))
    async with wipline("doctor", COLUMNS=500, **environment) as doctor:
        diagnosis = await doctor.end()

    for said in (complaint, diagnosis.output):
        assert "This Python has SQLite 3.24.0, and Wipline needs 3.25 or later" in said
    assert diagnosis.status == 1
    assert list(home.rglob("*.db")) == []


def test_one_that_was_built_without_json_is_refused(monkeypatch):
    def without_json(name, connect=sqlite3.connect):
        connection = connect(name)
        connection.set_authorizer(lambda _, table, *__: sqlite3.SQLITE_DENY * (table == "json_each"))
        return connection

    monkeypatch.setattr(sqlite3, "connect", without_json)

    with pytest.raises(Unavailable, match="with its JSON functions"):
        check_library()


def test_no_statement_is_built_with_what_the_oldest_version_lacks():
    newer = re.compile(r"\.(returning|nulls_first|nulls_last|aggregate_order_by)\(")

    assert [str(file) for file in (ROOT / "wipline").rglob("*.py") if newer.search(file.read_text())] == []
