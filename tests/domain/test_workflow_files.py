"""Reading and writing workflow files, with no server."""

import json
import tracemalloc
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st
from ruamel.yaml import YAML

from wipline.domain.core.refusals import Code, Refusal
from wipline.domain.model.workflow_files.reading import read_file
from wipline.domain.model.workflow_files.writing import text_of

EXAMPLE = (Path(__file__).parents[2] / "examples" / "workflows" / "changes.yaml").read_text()


def plans_in(document):
    return [step.plan for step in read_file(document).workflows[0].steps]


def with_steps(steps):
    return f"wipline: 1\nworkflows:\n- name: Flow\n  steps:\n{steps}"


@pytest.mark.parametrize(
    "variant",
    [
        "\ufeff" + EXAMPLE,
        EXAMPLE.replace("\n", "\r\n"),
        "---\n# A comment\n" + EXAMPLE,
        EXAMPLE.replace("wip_limit: 2", 'wip_limit: "2"').replace("wipline: 1", "wipline: '1'"),
        EXAMPLE.replace("true", "Yes").replace("auto_start_agent", "AUTO_START_AGENT"),
        EXAMPLE.replace("wip_limit: 3", "wip_limit: 3.0\n        pull_from:\n        on_exit: null"),
        json.dumps(YAML(typ="safe").load(EXAMPLE), indent="\t").replace(": ", ":\t"),
    ],
    ids=["bom", "crlf", "comment", "quoted", "case", "nulls", "json with tabs"],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(variant):
    assert plans_in(variant) == plans_in(EXAMPLE)


@pytest.mark.parametrize("name", ["No", "2024", "007", "1.10", "true", "null", "2024-01-01", "1e3", "0x1F"])
def test_a_name_is_text_whatever_it_looks_like(name):
    (plan,) = plans_in(with_steps(f"  - name: {name}\n"))

    assert plan.name == name


def test_json_escapes_and_yaml_merges_are_understood():
    assert (
        plans_in(json.dumps({"wipline": 1, "workflows": [{"name": "F", "steps": [{"name": "🚀"}]}]}))[0].name
        == "🚀"
    )
    merged = plans_in(with_steps("  - &agent {name: A, wip_limit: 2}\n  - {<<: *agent, name: B}\n"))
    assert [(plan.name, plan.wip_limit) for plan in merged] == [("A", 2), ("B", 2)]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (
            "  - name: A\n    wip_limt: 2\n",
            "Line 6, column 5: There is no key 'wip_limt' here. Did you mean wip_limit?",
        ),
        ("  - name: A\n    name: B\n", "Line 6, column 5: The key 'name' is on line 5 too."),
        ("  - wip_limit: 2\n", "Line 5, column 5: The key 'name' is missing."),
        ("  - name: A\n    wip_limit: two\n", "Line 6, column 5: 'two' is not a whole number"),
        ("  - name: A\n    wip_limit: 1.5\n", "Line 6, column 5: '1.5' is not a whole number"),
        ("  - name: A\n    is_start: maybe\n", "Line 6, column 5: 'maybe' is neither"),
        (
            "  - name: A\n    prompt: {{task_prompt}}\n",
            "Line 6, column 14: Give text here. If it begins with {",
        ),
        (
            "  - name: A\n    on_enter: [auto_start]\n",
            "Line 6, column 16: There is no such action. Did you mean auto_start_agent?",
        ),
        ("  - name: A\n\twip_limit: 2\n", "Line 6, column 1: This is not YAML or JSON"),
        ("  - name: A\a\n", "Line 5, column 12: This is not YAML or JSON"),
    ],
)
def test_a_fault_is_refused_with_its_place(steps, message):
    with pytest.raises(Refusal) as caught:
        read_file(with_steps(steps))

    assert message in caught.value.message


@pytest.mark.parametrize(
    "document",
    [
        "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 12)),
        "a: &a [*a]",
        "[" * 50_000,
        f"a: &a {'x' * 100_000}\nb: [{'*a,' * 5000}]",
    ],
    ids=["nested aliases", "an alias of itself", "deep", "a long text many times"],
)
@pytest.mark.slow
def test_a_file_that_would_fill_the_memory_is_refused(document):
    tracemalloc.start()
    try:
        with pytest.raises(Refusal) as caught:
            read_file(document)
        assert (caught.value.code, tracemalloc.get_traced_memory()[1] < 100 * 2**20) == (
            Code.LIMIT_EXCEEDED,
            True,
        )
    finally:
        tracemalloc.stop()


AWKWARD = st.lists(
    st.sampled_from([*"\n\r\t #:-'\"\\|>&*!%{[~\x85\u2028\ufeff\xa0", "no", "null", "1", "a", "---", "<<"])
    | st.characters(min_codepoint=1, codec="utf-8"),
    min_size=1,
).map("".join)
DATA = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | AWKWARD
    | st.just(""),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(AWKWARD, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=500, derandomize=True, deadline=None)
@given(AWKWARD, st.dictionaries(AWKWARD, DATA, min_size=1, max_size=2))
@pytest.mark.slow
def test_any_text_and_any_settings_read_back_as_they_were_written(text, data):
    step = {"name": text, "pull_from": text, "prompt": text, "on_exit": [{"plugin": "p", "settings": data}]}

    (plan,) = plans_in(text_of({"name": "Flow", "steps": [step]}))

    assert (plan.name, plan.pull_from, plan.prompt, plan.on_exit[0].settings) == (text, text, text, data)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.integers(0, len(EXAMPLE)),
    st.integers(0, 12),
    AWKWARD | st.sampled_from(['"\\UFFFFFFFF"', "%YAML 9.9\n---\n"]),
)
def test_a_damaged_file_is_read_or_refused_and_never_a_crash(at, length, inserted):
    with suppress(Refusal):
        assert read_file(EXAMPLE[:at] + inserted + EXAMPLE[at + length :]).workflows
