"""Diffs that do not come from git, and what changed between two diffs."""

import random
from difflib import unified_diff

import pytest

from wipline.domain.model import interdiffs
from wipline.domain.model.patches import LineKind, files_in, hunks_in, sections_in
from wipline.plugins import patches, shortened_diff


def diff(before, after, name="f", context=3):
    return "".join(unified_diff(before, after, f"a/{name}", f"b/{name}", n=context))


def lines(text):
    return [f"{word}\n" for word in text.split()]


def applied(patch, before):
    after, done = [], 0
    for line in (line for hunk in hunks_in(patch) for line in hunk.lines):
        after += before[done : line.old - 1]
        done = line.old - (line.kind is LineKind.ADDED)
        assert line.kind is LineKind.ADDED or before[line.old - 1] == line.text
        assert line.new == len(after) + 1
        after += [line.text] * (line.kind is not LineKind.REMOVED)
    return after + before[done:]


def edited(chance, text):
    text = list(text)
    for _ in range(chance.randrange(5)):
        at = chance.randrange(len(text) + 1)
        text[at : at + chance.randrange(3)] = [f"{chance.randrange(9)}\n" for _ in range(chance.randrange(3))]
    return text


def test_a_diff_without_gits_headers_is_split_by_its_hunks():
    tricky = diff(["-- a/x\n"], ["++ b/x\n"], "one two")
    text = f"A remark\n{tricky}{diff([], lines('a b'), 'new')}"

    found = files_in(text)

    assert [(file.path, file.added, file.removed) for file, _ in found] == [
        ("", 0, 0),
        ("one two", 1, 1),
        ("new", 2, 0),
    ]
    assert "".join(patch for _, patch in found) == text


def test_large_files_leave_room_for_later_ones_and_keep_their_counts(monkeypatch):
    monkeypatch.setattr(patches, "WHOLE_CHARACTERS", 4_000)
    large = [diff(lines("old"), lines("line " * 1_000), f"large{number}") for number in range(8)]

    once = shortened_diff(sections_in("".join([*large, diff([], lines("small"))])))

    assert shortened_diff(sections_in(once)) == once
    counts = [(file.added, file.removed, file.is_cut) for file, _ in files_in(once)]
    assert counts == [(1_000, 1, True)] * 8 + [(1, 0, False)]


@pytest.mark.parametrize("context", [0, 3])
def test_the_changes_since_a_review_turn_the_reviewed_file_into_the_present_one(context):
    for seed in range(500):
        chance = random.Random(seed)
        base = [f"{chance.randrange(20)}\n" for _ in range(chance.choice([0, 5, 60]))]
        reviewed = edited(chance, base)
        present = edited(chance, chance.choice([base, reviewed]))

        found = list(
            interdiffs.since(*(files_in(diff(base, each, "f", context)) for each in (reviewed, present)))
        )

        assert not any(each.is_whole for each in found), seed
        assert applied("".join(each.patch for each in found), reviewed) == present, seed
        assert bool(found) == (reviewed != present), seed


@pytest.mark.parametrize(
    ("base", "present", "expected"),
    [
        ("new a b c d e f g h i", "new a b c mine d e f g h i", []),
        ("new a b c d e f g h i", "new a b c d e f g h mine i", ["+1 -1"]),
        ("a b c theirs d e f g h i", "a b c mine theirs d e f g h i", []),
        ("q r s t u v", "q r s mine t u v", ["+1 -0 whole"]),
    ],
    ids=["shifted", "moved", "beside", "rewritten"],
)
def test_what_came_from_the_base_is_not_the_tasks(base, present, expected):
    reviewed = diff(lines("a b c d e f g h i"), lines("a b c mine d e f g h i"))

    found = interdiffs.since(files_in(reviewed), files_in(diff(lines(base), lines(present))))

    assert [f"+{file.added} -{file.removed}{' whole' * whole}" for file, _, whole in found] == expected
