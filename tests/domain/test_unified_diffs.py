import subprocess

import pytest

from wipline.domain.model.unified_diffs import unified_diff

LONG = "".join(f"line {number}\n" for number in range(20_000))
SHORT = LONG[: LONG.index("line 40\n")]
CHANGES = {
    "new file": (None, "a\n"),
    "emptied": ("a\n", ""),
    "no last newline": ("a\nb", "a\nc"),
    "last newline added": (SHORT + "a", SHORT + "a\n"),
    "repeated lines": ("a\n" * 20, "a\n" * 21),
    "other line breaks": ("a\fb\r\n", "a\fc\r\n"),
    "first line": (SHORT, "new\n" + SHORT),
    "two changes": (SHORT, SHORT.replace("line 9\n", "").replace("line 30\n", "new\n")),
    "too long to compare": (LONG, LONG.replace("5\n", "five\n")),
}


@pytest.mark.parametrize(("old", "new"), CHANGES.values(), ids=CHANGES)
def test_git_can_apply_the_diff(tmp_path, old, new):
    if old is not None:
        (tmp_path / "file").write_bytes(old.encode())

    subprocess.run(
        ["git", "apply", "-p0"], input=unified_diff("file", old, new).encode(), cwd=tmp_path, check=True
    )

    assert (tmp_path / "file").read_bytes().decode() == new


def test_a_small_change_to_a_long_file_is_a_small_diff():
    diff = unified_diff("file", LONG, LONG.replace("line 9000\n", "new\n"))

    assert diff.splitlines()[2] == "@@ -8998,7 +8998,7 @@"
    assert len(diff.splitlines()) == 11
