"""What the host does with a watcher's reports."""

import asyncio

import pytest

from support.board import refused, step
from support.references import delete_unchecked
from support.sessions import task_once
from support.watches import Latch, Plugin, Source, item, poll, polled_watch, titles, update_watch
from support.workplaces import executor_profile
from wipline.plugins import Checkpoint, Closed, Failed

DONE = step("Done", completesTask=True)


@pytest.fixture
async def source():
    return Source()


@pytest.fixture
async def client(servers, source):
    return await servers.start(Plugin(source))


async def report(board, watch, source, *reports):
    source.reports = reports
    return await poll(board, watch)


async def saved_checkpoint(board, watch, source):
    await report(board, watch, source)
    return source.contexts[-1].place


async def test_an_item_becomes_a_task_in_the_start_step(board, source):
    _, start = await board.steps("Ideas", step("Start", isStart=True))
    watch = await polled_watch(board)
    cursor = await board.cursor()

    await report(
        board, watch, source, item("t:1", title="Fix", description="It", url="https://example.com/1")
    )

    (task,) = await board.column(start)
    assert (task.externalId, task.title, task.description) == ("t:1", "Fix", "It")
    assert task.url == "https://example.com/1"
    events = await board.events_since(cursor)
    assert [(event["kind"], event["cause"]) for event in events] == [("TASK_CREATED", "WATCHER")]


async def test_a_poll_with_nothing_new_appends_no_event(board, source):
    await board.steps(step("Work", limit=1))
    source.reports = [item("a"), item("a"), item("b"), item("c", trusted=False), item("d"), item("")]
    watch = await polled_watch(board)
    await report(board, watch, source, *source.reports[:4], Closed("d"), item(""), Checkpoint(1))
    cursor = await board.cursor()

    polled = await poll(board, watch)

    assert polled.lastPolledAt > watch.lastPolledAt
    assert await board.cursor() == cursor
    assert titles(await board.tasks()) == ["a", "b", "c"]


async def test_a_task_that_already_has_the_external_id_is_followed_and_not_repeated(board, source):
    await board.steps("Work")
    by_hand = await board.create(externalId="a")
    source.reports = [item("a")]
    watch = await polled_watch(board)

    await report(board, watch, source, Closed("a"))

    assert await board.tasks(archived=None) == await board.tasks(archived=True) == [by_hand]


async def test_a_deleted_task_is_not_created_again_by_a_revision_a_restart_or_another_watch(
    board, source, servers
):
    await board.steps("Work")
    source.reports = [item("a")]
    watch = await polled_watch(board)
    await board.delete(*await board.tasks())

    await report(board, watch, source, item("a", revision="2"))
    await board.client.mutate("watchDelete", id=watch)
    await board.client.stop()
    board = board.through(await servers.start(Plugin(source)))

    assert (await polled_watch(board)).lastError is None
    assert await board.tasks(archived=None) == []


async def test_an_item_with_no_room_leaves_no_trace_and_the_place_stays_before_it(board, source):
    _, work, done = await board.steps(
        step("Backlog", limit=1), step("Work", limit=1, pull_from="Backlog"), DONE
    )
    reports = [
        item("a"),
        item("b"),
        Checkpoint("after b"),
        item("c"),
        Checkpoint("after c"),
        Checkpoint("end"),
    ]
    watch = await polled_watch(board, work)

    assert (await report(board, watch, source, *reports)).lastError is None

    assert titles(await board.tasks(archived=None)) == ["a", "b"]
    assert await saved_checkpoint(board, watch, source) == "after b"
    assert source.contexts[-1].unfinished == ["a", "b"]
    await board.move(*await board.admitted(work), to=done)
    await report(board, watch, source, *reports)
    assert titles(await board.queued_for(work)) == ["c"]
    assert await saved_checkpoint(board, watch, source) == "end"


async def test_max_inflight_holds_items_back_and_the_place_stays_before_them(board, source):
    work, done = await board.steps("Work", DONE)
    reports = [
        item("a"),
        Checkpoint(1),
        item("b"),
        item("c"),
        item("d"),
        Checkpoint(2),
        item("a"),
        Checkpoint(3),
    ]
    watch = await polled_watch(board, maxInflight=2)

    assert (await report(board, watch, source, *reports)).lastError is None

    first, second = await board.tasks(archived=None)
    assert await saved_checkpoint(board, watch, source) == 1
    await board.move(first, to=done)
    await board.archive(second)
    await report(board, watch, source, *reports)
    assert titles(await board.column(work)) == ["c", "d"]
    assert await saved_checkpoint(board, watch, source) == 3


async def test_max_inflight_holds_a_new_revision_back_too(board, source):
    work, done = await board.steps("Work", DONE)
    source.reports = [item("a")]
    watch = await polled_watch(board, maxInflight=1)
    await board.move(*await board.tasks(), to=done)
    reports = [item("b"), item("a", revision="2"), Checkpoint("end")]

    await report(board, watch, source, *reports)

    assert titles(await board.column(work)) == ["b"]
    assert await saved_checkpoint(board, watch, source) is None
    await board.move(*await board.column(work), to=done)
    await report(board, watch, source, *reports)
    assert titles(await board.column(work)) == ["a"]


async def test_a_checkpoint_outlasts_a_failure_and_a_restart(board, source, servers):
    await board.steps("Work")
    place = {"since": "a\0b", "seen": [1, None]}
    source.reports = [item("a"), Checkpoint(place), item("b"), Failed("It broke."), Checkpoint("never")]

    watch = await polled_watch(board)
    await board.client.stop()
    board = board.through(await servers.start(Plugin(source)))

    assert watch.lastError == "It broke."
    assert titles(await board.tasks()) == ["a", "b"]
    assert await saved_checkpoint(board, watch, source) == place


async def test_more_items_than_one_command_takes_arrive_in_order(board, source):
    (work,) = await board.steps(step("Work", limit=2))
    watch = await polled_watch(board, maxInflight=600)

    await report(board, watch, source, *(item(str(number)) for number in range(1100)), Checkpoint("end"))

    assert titles(await board.column(work)) == [str(number) for number in range(600)]
    assert await saved_checkpoint(board, watch, source) is None


async def test_an_invalid_item_is_shown_on_the_watch_and_stops_neither_the_others_nor_the_place(
    board, source
):
    await board.steps("Work")
    watch = await polled_watch(board)

    for number, (invalid, words) in enumerate(
        [
            (item("blank", title=" "), "Item 'blank': The title is blank"),
            (item("link", url="javascript:void(0)"), "Item 'link': The url must begin with http"),
            (item("untitled", title=None), "Item 'untitled': Expected `str`, got `null`"),
            (item("trust", trusted="no"), "Item 'trust': Expected `bool`"),
            (item("revised", revision="\0"), "Item 'revised': The revision holds U+0000"),
            (item(7), "Item 7: Expected `str`, got `int`"),
            (item(""), "The external id is blank"),
            (item("a\0\ud800"), "The external id holds U+0000"),
            (item("x" * 501), "The external id has 501 characters"),
            ({"title": "A dict"}, "The watcher yielded a dict"),
        ]
    ):
        polled = await report(board, watch, source, invalid, item(str(number)), Checkpoint(number))
        assert words in polled.lastError
        assert await saved_checkpoint(board, watch, source) == number

    assert titles(await board.tasks()) == list("0123456789")
    assert (await poll(board, watch)).lastError is None


async def test_many_invalid_items_are_counted_and_not_all_listed(board, source):
    await board.steps("Work")
    source.reports = [item(str(number), title="") for number in range(10)]

    watch = await polled_watch(board)

    assert watch.lastError.count("The title is blank") == 3
    assert watch.lastError.endswith("7 more items were invalid.")


async def test_an_overlong_title_is_cut_and_unstorable_text_is_replaced(board, source):
    await board.steps("Work")
    source.reports = [item("a", title="x" * 600), item("b", title="b\0", description="\ud800")]

    assert (await polled_watch(board)).lastError is None

    tasks = await board.tasks()
    assert [(task.title, task.description) for task in tasks] == [
        ("x" * 499 + "…", ""),
        ("b\ufffd", "\ufffd"),
    ]


@pytest.mark.parametrize("ending", ["completed", "archived"])
async def test_a_new_revision_brings_a_task_back_behind_those_that_wait(board, source, ending):
    work, done = await board.steps(step("Work", limit=1), DONE)
    source.reports = [item("a"), item("b"), item("c")]
    watch = await polled_watch(board)
    task, admitted, waiting = await board.tasks()
    await (board.move(task, to=done) if ending == "completed" else board.archive(task))
    await poll(board, watch)
    assert await board.column(work) == [admitted, waiting]

    await report(board, watch, source, item("a", revision="2", title="Again", description="New text"))

    assert await board.queued_for(work) == [waiting, task]
    task = await board.task(task)
    assert (task.title, task.description, task.completedAt, task.archivedAt) == (
        "Again",
        "New text",
        None,
        None,
    )


async def test_a_new_revision_leaves_a_live_task_where_it_is(board, source):
    _, later, done = await board.steps("Work", "Later", DONE)
    source.reports = [item("a")]
    watch = await polled_watch(board)
    task = await board.move(*await board.tasks(), to=later)

    await report(board, watch, source, item("a", revision="2"))

    assert await board.column(later) == [task]
    await board.move(task, to=done)
    await poll(board, watch)
    assert await board.column(done) == [task]


async def test_a_new_revision_starts_the_watchs_launch_again(agents, board, source):
    _, done = await board.steps("Work", DONE)
    source.reports = [item("a")]
    watch = await polled_watch(board, launch={"prompt": "Look", "planMode": True})
    (await agents.next_turn()).finish()
    task = await task_once(board, *await board.tasks(), "IDLE")
    await board.move(task, to=done)

    await report(board, watch, source, item("a", revision="2"))

    turn = await agents.next_turn()
    assert (turn.prompt, turn.mode) == ("Look", "plan")


async def test_two_watches_that_differ_on_a_revision_do_not_keep_bringing_a_task_back(board, source):
    _, done = await board.steps("Work", DONE)
    source.reports = [item("a", revision="one")]
    first, second = await polled_watch(board), await polled_watch(board)
    task = await board.move(*await board.tasks(), to=done)

    await report(board, second, source, item("a", revision="other"))
    await report(board, first, source, item("a", revision="one"))

    assert await board.column(done) == [task]


@pytest.mark.parametrize("cluster", ["postgres"], indirect=True)
async def test_a_poll_that_was_overtaken_does_not_undo_what_the_newer_one_reported(board, source, servers):
    _, done = await board.steps("Work", DONE)
    source.reports = [item("a", revision="1")]
    watch = await polled_watch(board)
    await source.polls_begun(len(source.contexts))
    newer = Source(item("a", revision="2"), Checkpoint("new"))
    other = board.through(await servers.start(Plugin(newer)))

    with Latch() as latch:
        slow = asyncio.create_task(
            report(board, watch, source, latch, item("a", revision="1"), Checkpoint("old"))
        )
        await source.polls_begun()
        await poll(other, watch)
        task = await board.move(*await board.tasks(), to=done)
    await slow
    await poll(other, watch)

    assert await board.column(done) == [task]
    assert newer.contexts[-1].place == "new"


async def test_an_item_that_is_no_longer_listed_stays_and_the_watcher_is_told_it_is_unfinished(board, source):
    _, done = await board.steps("Work", DONE)
    await board.create(externalId="by hand")
    source.reports = [item(name) for name in ("open", "completed", "archived", "deleted")]
    watch = await polled_watch(board)
    _, still_open, completed, archived, deleted = await board.tasks()
    await board.move(completed, to=done)
    await board.archive(archived)
    await board.delete(deleted)

    await report(board, watch, source)

    assert source.contexts[-1].unfinished == ["open"]
    assert vars(await board.task(still_open)) == vars(still_open)


async def test_closing_archives_what_never_started_marks_the_rest_and_creates_nothing(agents, board, source):
    work, done = await board.steps(step("Work", limit=1, auto_start=True), DONE)
    source.reports = [item("started"), item("waiting"), item("completed")]
    watch = await polled_watch(board)
    turn = await agents.next_turn()
    started, waiting, completed = await board.tasks()
    await board.move(completed, to=done)

    await report(board, watch, source, *map(Closed, ["started", "waiting", "completed", "unknown"]))

    assert [(task, task.sourceClosed) for task in await board.tasks()] == [(started, True), (completed, True)]
    assert await board.tasks(archived=True) == [waiting]
    turn.finish()
    await board.until_sessions(started, "IDLE")
    await report(board, watch, source)
    assert source.contexts[-1].unfinished == []
    assert await board.load(work) == (1, 0)


async def test_closing_an_admitted_task_gives_its_slot_to_the_next(board, source):
    (work,) = await board.steps(step("Work", limit=1))
    source.reports = [item("a"), item("b")]
    watch = await polled_watch(board)

    await report(board, watch, source, Closed("a"), item("c"))

    assert (titles(await board.admitted(work)), titles(await board.queued_for(work))) == (["b"], ["c"])


async def test_an_item_that_is_opened_again_comes_back(board, source):
    (work,) = await board.steps("Work")
    source.reports = [item("a")]
    watch = await polled_watch(board)
    (task,) = await board.tasks()
    await report(board, watch, source, Closed("a"))

    await report(board, watch, source, item("a"))

    assert [(each, each.sourceClosed) for each in await board.admitted(work)] == [(task, False)]


async def test_an_untrusted_item_takes_no_slot_and_is_passed_over_until_approved(agents, board, source):
    _, work, done = await board.steps(
        "Backlog", step("Work", limit=1, pull_from="Backlog", auto_start=True), DONE
    )
    source.reports = [item("outside", trusted=False), item("inside"), item("also outside", trusted=False)]
    await polled_watch(board, work)
    outside, inside, also_outside = await board.tasks()
    assert (await agents.next_turn()).prompt == "inside"
    await board.move(inside, to=done)
    assert [(task, task.waitReason, task.sessions) for task in await board.column(work)] == [
        (outside, "NEEDS_APPROVAL", []),
        (also_outside, "NEEDS_APPROVAL", []),
    ]
    assert await board.load(work) == (0, 2)

    assert (await board.approve(also_outside)).wipAdmitted
    assert (await board.approve(outside)).waitReason == "STEP_FULL"

    assert (await agents.next_turn()).prompt == "also outside"


@pytest.mark.parametrize("asker", ["step", "watch"])
async def test_in_an_unlimited_step_an_untrusted_item_starts_nothing_until_approved(
    agents, board, source, asker
):
    await board.steps(step("Work", auto_start=asker == "step"))
    source.reports = [item("outside", trusted=False), item("inside")]
    await polled_watch(board, launch={} if asker == "watch" else None)
    assert (await agents.next_turn()).prompt == "inside"
    task, _ = await board.tasks()
    assert (task.waitReason, task.sessions) == ("NEEDS_APPROVAL", [])
    with refused("INVALID", "id"):
        await board.start(task)
    with refused("FORBIDDEN"):
        await (await board.as_a("VIEWER")).approve(task)

    await (await board.as_a("MEMBER")).approve(task)
    await board.approve(task)

    (await agents.next_turn()).finish()
    assert (await task_once(board, task, "IDLE")).launch is None
    assert agents.prompts == ["inside", "outside"]


async def test_neither_a_pull_nor_a_move_stands_in_for_approval(agents, board, source):
    inbox, _, open_door = await board.steps(
        "Inbox", step("Work", limit=1, pull_from="Inbox", auto_start=True), step("Open", auto_start=True)
    )
    source.reports = [item("outside", trusted=False)]
    await polled_watch(board)
    (task,) = await board.column(inbox)

    task = await board.move(task, to=open_door)

    assert (task.waitReason, task.launch, task.sessions) == ("NEEDS_APPROVAL", None, [])


async def test_an_admin_can_trust_named_authors_and_then_a_whole_watch(board, source):
    await board.steps("Work")
    admin = await board.as_a("ADMIN")
    source.reports = [
        item(str(author), author=author, trusted=False) for author in ("Known", "unknown", None)
    ]

    watch = await polled_watch(admin, trustedAuthors=["KNOWN"])
    assert [task.waitReason for task in await board.tasks()] == [None, "NEEDS_APPROVAL", "NEEDS_APPROVAL"]
    with refused("FORBIDDEN"):
        await update_watch(await board.as_a("MEMBER"), watch, trustAll=True)
    await poll(admin, await update_watch(admin, watch, trustAll=True))

    assert [task.waitReason for task in await board.tasks()] == [None] * 3


async def test_an_approval_does_not_cover_a_revision_that_brings_the_task_back(board, source):
    _, done = await board.steps("Work", DONE)
    source.reports = [item("a", trusted=False)]
    watch = await polled_watch(board)
    task = await board.approve(*await board.tasks())
    await poll(board, watch)
    assert (await board.task(task)).waitReason is None
    await board.move(task, to=done)

    await report(board, watch, source, item("a", trusted=False, revision="2"))

    assert (await board.task(task)).waitReason == "NEEDS_APPROVAL"


async def test_an_approval_does_not_cover_a_revision_of_a_task_that_was_archived_while_queued(board, source):
    (work,) = await board.steps(step("Work", limit=1))
    await board.create()
    source.reports = [item("a", trusted=False)]
    watch = await polled_watch(board)
    await board.archive(await board.approve(*await board.queued_for(work)))

    await report(board, watch, source, item("a", trusted=False, revision="2"))

    assert [task.waitReason for task in await board.queued_for(work)] == ["NEEDS_APPROVAL"]


async def test_a_watch_whose_step_was_deleted_says_so_and_loses_nothing(board, source):
    work, gone = await board.steps("Work", "Gone")
    watch = await polled_watch(board, gone)
    await delete_unchecked(board, "Step", gone)
    assert "step was deleted" in (await poll(board, watch)).lastError

    polled = await report(board, watch, source, item("a"), Checkpoint(1))

    assert "step was deleted" in polled.lastError
    assert await saved_checkpoint(board, watch, source) is None
    await update_watch(board, watch, stepId=work)
    await report(board, watch, source, item("a"))
    assert titles(await board.column(work)) == ["a"]


async def test_an_executor_profile_cannot_be_deleted_while_a_watch_names_it(board):
    await board.steps("Work")
    executor = await executor_profile(board)
    watch = await polled_watch(board, launch={"executorProfileId": executor})

    with refused("INVALID", "id") as refusal:
        await board.client.mutate("executorProfileDelete", id=executor)

    assert "Watches use it: source." in refusal.value.message
    await update_watch(board, watch, launch=None)
    await board.client.mutate("executorProfileDelete", id=executor)


async def test_a_revision_that_brings_back_an_archived_task_begins_its_cycle_anew(board, source):
    await board.steps(step("Work", limit=1))
    source.reports = [item("a")]
    watch = await polled_watch(board)
    newcomer = await board.create()
    await board.archive((await board.tasks())[0])

    await report(board, watch, source, item("a", revision="2"))

    document = "query($id: ID!) { workflow(id: $id) { flow { workInProgress { task { id } } } } }"
    flow = (await board.client.query(document, id=board.workflow_id))["workflow"]["flow"]
    assert [each["task"]["id"] for each in flow["workInProgress"]] == [newcomer]
