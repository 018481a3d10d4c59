"""A search finds what a plain substring search would, whatever part of a workspace is indexed."""

import asyncio
from dataclasses import replace
from random import Random

import pytest

from support.board import Board
from support.contents import run_sql
from support.servers import QUICK
from support.statements import statements
from wipline.domain.commands.indexing import IndexTasks
from wipline.domain.commands.task_trees import ArchiveTasks, DeleteTask
from wipline.domain.commands.tasks import CreateTask, CreateTasks, UpdateTask
from wipline.domain.core import limits
from wipline.domain.core.actors import OWNER
from wipline.domain.core.storage import text_index
from wipline.domain.model.search_terms import MOST_TERMS
from wipline.domain.queries import text_search
from wipline.domain.queries.tasks import (
    Search,
    SearchPage,
    dependency_candidates,
    search_counts,
    search_pages,
)

ALPHABET = "aaabbcAB01üÜжЖß日本語😀%_\\'\"*:&|!(-/"
AT_ONCE = replace(QUICK, index_delay=0)


class Tasks:
    """A workspace's tasks, and the texts that they should have."""

    def __init__(self, board, dice):
        self.board, self.dice = board, dice
        self.run = lambda command: board.client.installation.writer.run(OWNER, command)
        self.made, self.texts, self.archived = [], {}, set()

    def text(self, most_words):
        lengths = (self.dice.randint(1, 7) for _ in range(self.dice.randint(1, most_words)))
        words = ("".join(self.dice.choices(ALPHABET, k=length)) for length in lengths)
        return self.dice.choice(" \n\u3000").join(words)

    def description(self):
        return self.text(self.dice.choice([1, 1, 5, 120]))

    async def create(self, count, *more_descriptions):
        descriptions = [*more_descriptions, *(self.description() for _ in range(count))]
        creates = [
            CreateTask(self.board.workflow_id, self.text(3), description=each) for each in descriptions
        ]
        made = await self.run(CreateTasks(creates))
        self.made += made
        self.texts |= {task.id: (task.title, each) for task, each in zip(made, descriptions, strict=True)}

    async def index(self):
        while await self.run(IndexTasks(self.board.id)):
            pass

    async def change_some(self):
        """Edits, archives and deletes a few, and returns the texts that were edited."""
        ids, edited = self.dice.sample(sorted(self.texts)[2:], 40), []
        for task_id in ids[:12]:
            title, description = self.texts[task_id]
            new = self.dice.choice([(self.text(3), description), (title, self.description())])
            await self.run(UpdateTask(task_id, *new))
            self.texts[task_id] = new
            edited += (title, description, *new)
        await self.run(ArchiveTasks(ids[12:37]))
        self.archived.update(ids[12:37])
        for task_id in {*ids[37:], max(self.texts)}:
            await self.run(DeleteTask(task_id))
            del self.texts[task_id]
        return edited

    def part_of(self, text):
        word = self.dice.choice(text.split())
        start = self.dice.randrange(len(word))
        return word[start : start + self.dice.randint(1, 6)].replace("b", "B").replace("Ж", "ж")

    def matching(self, text, archived, parts=slice(2)):
        return [
            task_id
            for task_id, texts in self.texts.items()
            if archived in (None, task_id in self.archived)
            and all(word in " ".join(texts[parts]).lower() for word in text.lower().split())
        ]

    async def check(self, text):
        read, dice = self.board.client.installation.database.read, self.dice
        search = Search(self.board.id, text, archived=dice.choice([False, None, True]))
        cursor, limit = dice.choice(["", dice.choice(self.made).id]), dice.choice([1, 8, 1000])
        pages = [SearchPage(search, cursor, limit, backwards) for backwards in (False, True)]
        later, earlier = ([task.id for task in page] for page in await read(search_pages, pages))
        wanted = self.matching(text, search.archived)

        assert later == [each for each in wanted if each > cursor][:limit], text
        assert earlier == [each for each in wanted if each <= cursor][-limit:], text
        assert await read(search_counts, [search]) == [len(wanted)], text
        candidates = await read(dependency_candidates, self.made[0], text.split(), 1000)
        assert {task.id for task in candidates} == {*self.matching(text, False, slice(1))} - {self.made[0].id}


async def test_it_finds_what_a_substring_search_finds(servers, monkeypatch):
    monkeypatch.setattr(text_search, "SAMPLE", 20)
    monkeypatch.setattr(text_search, "COMMON", 10)
    monkeypatch.setattr(text_search, "CANDIDATES_FOR_A_PAGE", 50)
    client, dice = await servers.start(), Random(19)
    own, other = [Tasks(await Board.new(client), dice) for _ in range(2)]
    for each in (other, own):
        await each.board.steps("Todo")
        await each.create(100)
    await own.check("a")
    await other.index()
    await own.index()
    edited = await own.change_some()
    await own.create(20)

    for text in edited:
        await own.check(own.part_of(text))
    for _ in range(25):
        texts = dice.choice(list(own.texts.values()))
        await own.check(" ".join(map(own.part_of, texts)))
    await own.check("nowhere")
    await own.check(" ".join(dice.choices("ab日", k=limits.TITLE // 2)))
    both = [Search(each.board.id, text) for text in ("abb", "日") for each in (other, own)]
    counts = [len(each.matching(text, False)) for text in ("abb", "日") for each in (other, own)]
    assert await client.installation.database.read(search_counts, both) == counts


async def test_the_last_word_of_the_longest_description_is_found(servers, monkeypatch):
    monkeypatch.setattr(text_search, "SAMPLE", 1)
    own = Tasks(await Board.new(await servers.start()), dice := Random(0))
    await own.board.steps("Todo")
    varied = "".join(chr(dice.randrange(0x4E00, 0x9FFF)) for _ in range(MOST_TERMS))
    await own.create(2)
    await own.create(0, "Needle".rjust(limits.LONG_TEXT, "x"))
    await own.create(0, f"{varied}needle", "Needle".rjust(limits.LONG_TEXT, " ").replace("  ", "y "))
    await own.index()

    assert await own.board.tasks(text="needle") == [task.id for task in own.made[2:]]
    assert await own.board.tasks(text="xn") == [own.made[2].id]


async def indexed_board(servers, **fields):
    """A board whose server has indexed it by itself, and the last of its tasks."""
    board = await Board.new(await servers.start(timing=AT_ONCE))
    await board.steps("Todo")
    inputs = [board.task_input(description=str(7**number)) for number in range(text_search.LONGEST_TAIL)]
    *_, last = await board.bulk_create([*inputs, inputs[0] | fields], "id")
    await until_indexed(servers, len(inputs) + 1)
    return board, last


async def until_indexed(servers, count):
    async with asyncio.timeout(60):
        while await run_sql(servers.settings.database(), "SELECT count(*) FROM search_entries") != [(count,)]:
            await asyncio.sleep(0.01)


@pytest.mark.parametrize("deleted", ["task", "workspace"])
async def test_a_deleted_tasks_terms_leave_the_index_and_the_file(servers, monkeypatch, deleted):
    monkeypatch.setattr(text_index, "PAGES_PER_PURGE", 1)

    def files_with(letter):
        files = servers.settings.data_dir.glob("wipline.db*")
        # FTS5 leaves out a first byte that a term shares with the one before it.
        return [file for file in files if letter.encode()[1:] in file.read_bytes()]

    board, task = await indexed_board(servers, title="🦀", description="𠮷")
    await board.update(task, title="Edited")
    assert await board.tasks(text="𠮷 edited") == [task]
    assert servers.is_postgres or files_with("𠮷")

    await (board.delete(task) if deleted == "task" else board.client.mutate("workspaceDelete", id=board.id))
    await board.client.stop()

    await until_indexed(servers, text_search.LONGEST_TAIL if deleted == "task" else 0)
    assert files_with("🦀") == files_with("𠮷") == []


async def test_both_databases_fold_the_letters_that_their_own_functions_disagree_on(board):
    await board.steps("Todo")
    for title in ("İstanbul", "ΟΔΟΣ", "οδος", "\N{KELVIN SIGN}9"):
        await board.create(title=title)

    for text, count in {"istanbul": 1, "İSTANBUL": 1, "οδος": 2, "οδοσ": 2, "Σ": 2, "k9": 1}.items():
        assert len(await board.tasks(text=text)) == count, text


async def test_every_word_of_a_long_search_counts_and_its_statement_does_not_grow(servers, board):
    await board.steps("Todo")
    words = [f"w{number}é" for number in range(60)]
    await board.create(title="Ünique", description="Filler. " * 50 + " ".join(words).upper())

    lengths = set()
    for some in (words[:9], words):
        with statements(board.client) as sent:
            assert len(await board.tasks(text=" ".join([*some, "ünique"]))) == 1
        lengths.add(max(map(len, sent)))
        assert await board.tasks(text=" ".join([*some, "absent"])) == []
    assert len(lengths) == 1
