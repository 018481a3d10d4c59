import pytest

from support.git import git
from support.reviews import Reviewed

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)]


async def test_a_task_is_reviewed_from_the_command_line(user, board, agents, tmp_path):
    work = r"mkdir src; printf 'one\r\ntwo' > 'src/a b.txt'; printf 'x\033[2J\n' > README.md"
    it = await Reviewed.after(board, agents, tmp_path, work)

    await user.runs(f"task diff {it.task} src > patch")
    git(it.project, "apply", str(tmp_path / "patch"))
    assert (it.project / "src/a b.txt").read_bytes() == b"one\r\ntwo"
    git(it.project, "clean", "-fd")
    assert "+x\\x1b[2J\n" in await user.runs(f"task diff {it.task} '*.md'")
    first = (await user.reads(f"task diff {it.task} --stat"))["version"]
    assert "> two" in await user.runs(f"task comment {it.task} 'src/a b.txt:2' 'End the line.'")
    await user.runs(f"task request-changes {it.task} Nearly.")
    assert "`src/a b.txt:2`\n> `two`\n\nEnd the line." in await it.next_turn("echo >> 'src/a b.txt'")

    since = await user.runs(f"task diff {it.task} --since-review --stat")
    assert since.startswith("src/a b.txt  +1  -1  modified\n1 file, +1 -1, version ")
    assert "The files have changed" in await user.is_refused(f"task approve {it.task} --version {first}")
