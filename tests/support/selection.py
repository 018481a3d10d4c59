"""Tells the quick tests from the slow ones, and leaves the slow ones out unless `--all` is given."""

import pytest

NEED_A_PROGRAM = {"postgres", "node_modules", "agent_modules", "browser", "over_ssh", "bubblewrap", "lfs"}
"""A test that uses one of these fixtures is slow without a mark of its own."""

_LEFT_OUT = pytest.StashKey[int]()


def pytest_addoption(parser):
    parser.addoption(
        "--all", action="store_true", help="also run the slow tests, which need more than Python and git"
    )
    parser.addoption("--both-databases", action="store_true", help="ignore the mark one_database")


@pytest.hookimpl(tryfirst=True)
def pytest_generate_tests(metafunc):
    """Puts a `one_database` test on PostgreSQL if it is slow anyway, and otherwise on SQLite."""
    test = metafunc.definition
    if not test.get_closest_marker("one_database") or metafunc.config.option.both_databases:
        return
    has_chosen = any("cluster" in mark.args[0] for mark in test.iter_markers("parametrize"))
    if "cluster" in metafunc.fixturenames and not has_chosen:
        database = "postgres" if is_slow(test) else "sqlite"
        test.add_marker(pytest.mark.parametrize("cluster", [database], indirect=True))


def needs_a_program(item):
    on_postgres = hasattr(item, "callspec") and item.callspec.params.get("cluster") == "postgres"
    return on_postgres or not NEED_A_PROGRAM.isdisjoint(item.fixturenames)


def is_slow(item):
    return item.get_closest_marker("slow") is not None


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """Marks before `-m` and `-k` choose, and leaves out afterwards, to count only what was asked for."""
    for item in filter(needs_a_program, items):
        item.add_marker("slow")
    yield
    if not config.option.all and (slow := list(filter(is_slow, items))):
        items[:] = [item for item in items if not is_slow(item)]
        config.hook.pytest_deselected(items=slow)
        config.stash[_LEFT_OUT] = len(slow)
        if hasattr(config, "workeroutput"):
            config.workeroutput["left_out"] = len(slow)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    """With `-n`, only the workers collect."""
    if count := getattr(node, "workeroutput", {}).get("left_out"):
        node.config.stash[_LEFT_OUT] = count


def pytest_terminal_summary(terminalreporter, config):
    if count := config.stash.get(_LEFT_OUT, 0):
        terminalreporter.write_line(
            f"Slow tests left out: {count}. They take long, or need more than Python and git."
            " Add --all to run them."
        )
