from xml.etree import ElementTree

import pytest

from benchmarks import report
from benchmarks.results import PartResults, Results

PAGE = "Before\n<!-- results -->\nOld figures\n<!-- end of results -->\nAfter\n"


def part(figure, failures=(), **rates):
    names = {"ours": "Wipline on PostgreSQL", "sqlite": "Wipline on SQLite"}
    rounds = {
        names.get(side, f"{side} on PostgreSQL"): [{figure: value} for value in values]
        for side, values in rates.items()
    }
    return PartResults("Two cores.", rounds, dict.fromkeys(failures, "It broke."))


def events(failures=(), **rates):
    return Results({"events": part("a second", failures, **rates)})


def cells(results, work):
    (row,) = (line for line in report.tables(results).splitlines() if line.startswith(f"| {work} |"))
    return [cell.strip() for cell in row.split("|")[2:-1]]


def hand_offs(failures=()):
    peers = {"PgQueuer, shared limit": [100], "PgQueuer, worker's limit": [200], "Procrastinate": [500]}
    peers["Procrastinate, deleting"] = [400]
    return Results({"hand-offs": part("a second", failures, ours=[900], sqlite=[2000], DBOS=[50], **peers)})


def test_a_ratio_is_the_median_of_the_rounds_ratios_with_their_spread():
    results = events(ours=[2400, 6000, 3600], sqlite=[100, 200, 200], Strawberry=[100, 200, 200])

    assert cells(results, "Deliveries to 200 subscribers") == [
        "3,600/s",
        "Strawberry: 200/s",
        "24.00x (18.00 to 30.00)",
        "1.00x (1.00 to 1.00)",
        "at least 20x: met",
    ]


def test_a_target_is_missed_against_the_fastest_peer_whatever_sqlite_does():
    _, peer, *_, target = cells(hand_offs(), "Hand-offs at a limit of 2")

    assert (peer, target) == ("Procrastinate: 500/s", "at least 2x: **missed**")


def test_a_peer_that_failed_leaves_no_ratio_against_the_slower_ones():
    row = cells(hand_offs(["Procrastinate on PostgreSQL"]), "Hand-offs at a limit of 2")

    assert row == ["failed", "Procrastinate", "failed", "failed", "at least 2x: not known"]


@pytest.mark.parametrize(
    ("postgres", "sqlite", "verdict"),
    [(12, 13, "met"), (12, 14, "**missed** on SQLite"), (20, 14, "**missed**")],
)
def test_a_cost_may_grow_only_so_far_on_either_database(postgres, sqlite, verdict):
    rounds = {
        f"Wipline on {database}": [{"figures": time, "figures, smaller": 10}]
        for database, time in (("PostgreSQL", postgres), ("SQLite", sqlite))
    }

    row = cells(Results({"flow": PartResults("", rounds)}), "A month's flow figures, after a year")

    assert row[-1] == f"at most 1.3x: {verdict}"


def test_a_budget_is_missed_on_the_database_that_is_over_it():
    rounds = {
        "Wipline on PostgreSQL": [{"memory": 510, "delivery": 1}],
        "Wipline on SQLite": [{"memory": 490, "delivery": 1}],
    }

    row = cells(Results({"subscribers": PartResults("", rounds)}), "Memory with 5,000 live subscribers")

    assert row == ["510 MB", "490 MB", "under 500 MB: **missed** on PostgreSQL"]


def test_a_run_that_was_cut_short_says_how_many_rounds_each_part_had():
    results = Results(hand_offs().parts | events(ours=[1, 1, 1], Strawberry=[1, 1]).parts)

    assert "Rounds: 2 of `events`; 1 of `hand-offs`." in report.tables(results)


def test_a_part_that_is_run_again_is_written_beside_the_saved_ones(tmp_path):
    saved, page = tmp_path / "results.json", tmp_path / "performance.md"
    page.write_text(PAGE)
    Results(hand_offs().parts | events(ours=[1], Strawberry=[1]).parts, saved).save()
    results = Results.kept_in(saved)
    results.parts |= events(ours=[1100], Strawberry=[100]).parts
    results.save()

    report.write(Results.kept_in(saved), page)

    text = page.read_text()
    assert text.startswith("Before\n") and text.endswith("\nAfter\n") and "Old figures" not in text
    assert "1.80x" in text and "11.00x" in text
    assert {"1.80x", "11.00x"} <= set(ElementTree.parse(tmp_path / report.CHART).getroot().itertext())
