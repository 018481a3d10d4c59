"""A person reads a task's changes, comments on them, and approves them or sends them back."""

import pytest
import sqlalchemy as sa

from support.board import refused
from support.git import git, sh
from support.queues import Session
from support.reviews import Reviewed, by_path, changes_of, comment, review_of, version_of
from support.workplaces import diff_of
from wipline.domain.core import texts
from wipline.domain.core.actors import SERVER
from wipline.domain.core.command import Command
from wipline.domain.core.rows import metadata, replace
from wipline.domain.model.tasks import Task
from wipline.domain.operations import cards

pytestmark = [pytest.mark.slow, pytest.mark.one_database]

BASE = "seq 100 > code.txt; seq 200 240 > moved.txt; echo gone > gone.txt; echo run > run.sh; echo x > link"
ODD_WORK = r"""
seq 6000 > a.lock; yes "$(seq -s, 300)" | head -n 5000 > b-huge.txt
mkdir 'c b'; printf 'one\r\ntwo' > 'c b/odd "name".txt'
echo first > "$(printf 'caf\351')"; echo second > "$(printf 'caf\350')"; echo tab > "$(printf 'new\nline\tü')"
printf '\0\1' > image.bin; : > empty; rm gone.txt link; ln -s code.txt link; chmod +x run.sh
mv moved.txt 'c b/moved.txt'; sed -i 's/^50$/-- a\/x\n++ b\/x\ndiff --git a\/x b\/x/' code.txt
echo 'made/** linguist-generated' > .gitattributes; mkdir made; echo made > made/api.py
"""
TABLES = ("diffs", "diff_files", "patches", "comments", "last_reviews")


async def stored(board):
    def count(connection):
        tables = [metadata.tables[name] for name in TABLES]
        counts = (sa.select(sa.func.count()).where(each.c.workspace_id == board.id) for each in tables)
        return dict(zip(TABLES, map(connection.scalar, counts), strict=True))

    return await board.client.installation.database.read(count)


def summary(file):
    flags = [flag for flag in ("binary", "generated", "cut", "includesReviewed") if file[flag]]
    return " ".join([file["status"], f"+{file['added']}", f"-{file['removed']}", *flags])


@pytest.mark.usefixtures("servers")
async def test_every_file_is_listed_with_its_true_counts_and_is_stored_once(board, agents, tmp_path):
    it = await Reviewed.after(board, agents, tmp_path, ODD_WORK, BASE)

    changes = await changes_of(board, it.task)
    files = by_path(changes)
    assert {path: summary(file) for path, file in files.items()} == {
        ".gitattributes": "ADDED +1 -0",
        "a.lock": "ADDED +6000 -0 generated",
        "b-huge.txt": "ADDED +5000 -0 cut",
        "c b/moved.txt": "RENAMED +0 -0",
        'c b/odd "name".txt': "ADDED +2 -0",
        "caf\\xe8": "ADDED +1 -0",
        "caf\\xe9": "ADDED +1 -0",
        "code.txt": "MODIFIED +3 -1",
        "empty": "ADDED +0 -0",
        "gone.txt": "DELETED +0 -1",
        "image.bin": "ADDED +0 -0 binary",
        "link": "MODIFIED +1 -1",
        "made/api.py": "ADDED +1 -0 generated",
        "new\nline\tü": "ADDED +1 -0",
        "run.sh": "MODIFIED +0 -0",
    }
    assert (changes["fileCount"], changes["added"], changes["removed"]) == (15, 11_011, 3)
    assert files["c b/moved.txt"]["oldPath"] == "moved.txt"
    assert [(files[each]["oldMode"], files[each]["newMode"]) for each in ("run.sh", "link")] == [
        ("100644", "100755"),
        ("100644", "120000"),
    ]
    assert files['c b/odd "name".txt']["patch"].endswith("+one\r\n+two\n\\ No newline at end of file\n")
    first_diff = await diff_of(board, it.task)
    assert first_diff == "".join(file["patch"] for file in files.values())

    paths, after = [], ""
    for _ in range(3):
        selection = f"files(first: 6 {after}) {{ nodes {{ path }} pageInfo {{ hasNextPage endCursor }} }}"
        page = (await changes_of(board, it.task, selection))["files"]
        paths, after = [*paths, *by_path({"files": page})], f'after: "{page["pageInfo"]["endCursor"]}"'
    assert (paths, page["pageInfo"]["hasNextPage"]) == (list(files), False)

    await board.client.mutate("taskRequestChanges", id=it.task, summary="More")
    await it.next_turn("echo more >> code.txt; rm empty")
    await comment(board, it.task, "caf\\xe9", "Rename it", line=1)

    assert await stored(board) == dict(zip(TABLES, (2, 16, 16, 1, 1), strict=True))
    turns = (await (await Session.of(board, it.task)).now()).turns
    assert [turn["diff"] for turn in turns] == [first_diff, await diff_of(board, it.task)]
    await board.delete(it.task)
    assert await stored(board) == dict.fromkeys(TABLES, 0)


async def test_comments_go_as_one_message_and_an_approval_is_for_the_files_that_were_shown(
    board, agents, tmp_path
):
    it = await Reviewed.after(
        board, agents, tmp_path, "sed -i 's/^50$/fifty/' code.txt; seq 9 > new.txt", BASE
    )
    task, mutate, first = it.task, board.client.mutate, await version_of(board, it.task)
    other, viewer = await board.as_a("MEMBER"), await board.as_a("VIEWER")
    kept = await comment(board, task, "code.txt", "Typo", line=50)
    await mutate("commentUpdate", id=kept, text="Use digits.")
    await comment(board, task, "code.txt", "Why did this go?", line=50, side="OLD")
    await comment(board, task, "new.txt", "Add a heading.")
    await mutate("commentDelete", id=await comment(board, task, "new.txt", "Never mind", line=1))
    await comment(other, task, "new.txt", "Mine", line=2)
    for code, call in (
        ("INVALID", comment(board, task, "code.txt", "Not shown", line=1)),
        ("INVALID", comment(board, task, "README.md", "Not changed")),
        ("INVALID", comment(board, task, "code.txt", " ")),
        ("FORBIDDEN", comment(viewer, task, "code.txt", "Read only")),
        ("NOT_FOUND", other.client.mutate("commentDelete", id=kept)),
    ):
        with refused(code):
            await call

    sh(it.folder, "sed -i '1i by hand' code.txt")
    await mutate("taskRefreshDiff", id=task)
    await board.until(lambda: has_left(board, task, first))
    with refused("STALE"):
        await mutate("taskApprove", id=task, version=first)
    await mutate("taskRequestChanges", id=task, summary="Nearly.", version=first)

    assert (await board.task(task)).workflowStepId == it.work
    assert (await review_of(board, task))["comments"] == []
    assert [each["text"] for each in (await review_of(other, task))["comments"]] == ["Mine"]
    with refused("INVALID"):
        await mutate("taskRequestChanges", id=task)
    it.commit_to_base(
        "sed -i -e '20a from the base' -e 's/^52$/also from the base/' code.txt; echo b > base.txt"
    )
    git(it.folder, "add", "--all")
    git(it.folder, "commit", "-m", "Work")
    git(it.folder, "pull", "--no-rebase", "--no-edit", str(it.project), "main")
    assert await it.next_turn("sed -i 's/^5$/five/' new.txt") == (
        "Your changes were reviewed. Make the changes that are asked for below.\n\nNearly.\n\n"
        "`code.txt:51`\n> `fifty`\n\nUse digits.\n\n"
        "`code.txt:50` (as numbered before your change)\n> `50`\n\nWhy did this go?\n\n"
        "`new.txt`\n\nAdd a heading."
    )

    since = by_path((await review_of(board, task))["changesSince"])
    assert {path: file["patch"].split("\n", 2)[2] for path, file in since.items()} == {
        "code.txt": "@@ -1,3 +1,4 @@\n+by hand\n 1\n 2\n 3\n",
        "new.txt": "@@ -2,7 +2,7 @@\n 2\n 3\n 4\n-5\n+five\n 6\n 7\n 8\n",
    }
    assert (await review_of(other, task))["changesSince"] is None
    await mutate("taskApprove", id=task, version=await version_of(board, task))
    assert (await board.task(task)).workflowStepId == it.done
    assert (await review_of(board, task))["changesSince"]["fileCount"] == 0


async def has_left(board, task, version):
    return await version_of(board, task) != version


class StoreAsOneText(Command[None], frozen=True):
    """Gives a task a diff as release 0.1 stored it."""

    about = Task
    id: str
    text: str

    def run(self, tx):
        cards.save(
            tx, replace(tx.get(Task, self.id), diff_id=texts.store(tx, self.id, self.text), version=None)
        )


@pytest.mark.usefixtures("servers")
async def test_a_diff_that_release_0_1_stored_is_reviewed_like_any_other(board, agents, tmp_path):
    it = await Reviewed.after(board, agents, tmp_path, "seq 3 > a.txt; seq 4 > b.txt")
    text = await diff_of(board, it.task)
    await board.client.installation.writer.run(SERVER, StoreAsOneText(str(it.task), text))

    assert await diff_of(board, it.task) == text
    assert list(map(summary, by_path(await changes_of(board, it.task)).values())) == [
        "ADDED +3 -0",
        "ADDED +4 -0",
    ]
    assert (await comment(board, it.task, "b.txt", "Why?", line=4)).quote == "4"
    await board.client.mutate("taskRequestChanges", id=it.task, version="")
    await it.next_turn("seq 3 > b.txt")

    since = by_path((await review_of(board, it.task))["changesSince"])
    assert {path: summary(file) for path, file in since.items()} == {"b.txt": "MODIFIED +0 -1"}
