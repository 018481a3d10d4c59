"""The sweep of the benchmarks, on its small installation. No time is judged here."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1_200)]
ONLY_TOOLS = """
from benchmarks.sweep import __main__, scenarios
scenarios._IN_ORDER = (scenarios.tools,)
__main__.main()
"""


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    options = ["--size", "small", "--tries", "1", "--keep", tmp_path_factory.mktemp("kept")]
    return lambda *program: subprocess.run(
        [sys.executable, *program, *options], cwd=Path(__file__).parents[1], capture_output=True, text=True
    )


def test_every_operation_of_every_interface_is_called_and_succeeds(sweep):
    ended = sweep("-m", "benchmarks.sweep")

    assert ended.returncode == 0, ended.stderr
    assert "mutation taskMove: hand-off along 48 feeders" in ended.stdout


def test_an_operation_that_no_scenario_calls_fails_the_sweep(sweep):
    ended = sweep("-c", ONLY_TOOLS)

    missed = {line.partition("not covered: ")[2] for line in ended.stderr.splitlines()}
    assert ended.returncode == 1
    assert missed >= {"field Task.queuePlace", "route /tasks/{id}", "tool ask_question", "wipline task move"}
    assert "tool get_board" not in missed
