"""What every watch has: a prompt template, a priority, a pause, a preview and its health."""

import pytest

from support.board import Board, refused, step
from support.watches import (
    Latch,
    Plugin,
    Source,
    create_watch,
    item,
    listed,
    poll,
    polled_watch,
    recording_service,
    seconds_between_polls,
    titles,
    update_watch,
)
from wipline.domain.commands.previews import MOST_SHOWN
from wipline.plugins import Checkpoint, Closed, Failed, PollAgain, Service

pytestmark = pytest.mark.one_database

PREVIEW = """preview { known heldBack isCut problems
    tasks { externalId title description workflowStepId queuedForStepId needsApproval } }"""


@pytest.fixture
async def source():
    source = Source()
    source.facts = ("ticket.team",)
    return source


@pytest.fixture
async def client(servers, source):
    return await servers.start(Plugin(source))


async def preview(board, id=None, **fields):
    input = None if id else {"workflowId": board.workflow_id, "kind": "source", "settings": {}, **fields}
    return (await board.client.mutate("watchPreview", PREVIEW, id=id, input=input))["preview"]


async def test_the_template_makes_the_prompt_and_an_items_own_placeholders_stay_text(board, agents, source):
    await board.steps(step("Work", auto_start=True))
    source.reports = [
        item("Refund", description=r"{{author}} \1", author="clerk", facts={"ticket.team": "billing"})
    ]

    await polled_watch(
        board,
        promptTemplate="For {{ ticket.team }}, from {{author}}{{url}}: {{description}}",
        priority="HIGH",
    )

    assert (await agents.next_turn()).prompt == "Refund\n\nFor billing, from clerk: {{author}} \\1"
    assert (await board.tasks())[0].priority == "HIGH"


async def test_an_unknown_placeholder_is_refused_with_the_known_ones(board):
    await board.steps("Work")

    with refused("INVALID", "input.promptTemplate") as caught:
        await create_watch(board, promptTemplate="{{ticket.teem}}")

    assert "{{ticket.teem}}" in caught.value.message and "ticket.team" in caught.value.message


async def test_a_paused_watch_takes_nothing_not_even_from_a_poll_under_way_until_it_is_resumed(board, source):
    await board.steps("Work")
    with Latch() as latch:
        source.reports = [latch, item("A"), Checkpoint(1)]
        watch = await create_watch(board)
        await source.polls_begun()
        paused = await update_watch(board, watch, paused=True)
    with refused("INVALID", "id"):
        await poll(board, watch)
    assert (paused.nextPollAt, (await preview(board, watch))["known"], await board.tasks()) == (None, 0, [])

    await update_watch(board, watch, paused=False)

    assert titles(await board.until(board.tasks)) == ["A"]


async def test_a_preview_says_what_a_poll_then_does_and_changes_nothing(board, source):
    (work,) = await board.steps(step("Work", limit=1))
    await board.create(externalId="Known")
    source.reports = [
        item("Known"),
        Closed("Gone"),
        item("A"),
        item("B", trusted=False),
        item("C"),
        item("D"),
        item("E", url="no"),
    ]
    cursor = await board.cursor()

    foreseen = await preview(board, maxInflight=3, promptTemplate="Do {{title}}")

    assert (await board.cursor(), await listed(board, "watches"), len(await board.tasks())) == (cursor, [], 1)
    assert [tuple(each.values()) for each in foreseen["tasks"]] == [
        ("A", "A", "Do A", work, work, False),
        ("B", "B", "Do B", work, work, True),
    ]
    assert (foreseen["known"], foreseen["heldBack"], foreseen["problems"]) == (2, 3, [])
    watch = await polled_watch(board, maxInflight=3)
    assert titles(await board.tasks())[1:] == ["A", "B"]
    assert (await preview(board, watch))["tasks"] == []


async def test_a_preview_starts_no_agent_saves_no_place_and_makes_no_connection(board, agents, source):
    await board.steps(step("Work", auto_start=True))
    source.reports = [item("A"), item("B", url="no"), Checkpoint("there"), Failed("It broke.")]
    with recording_service() as service:
        source.default_service = Service(url=service.url)
        foreseen = await preview(board)
        assert await listed(board, "connections") == []
        watch = await create_watch(board, paused=True)
        await preview(board, watch)
        await preview(board, watch)

    assert [problem[:9] for problem in foreseen["problems"]] == ["It broke.", "Item 'B':"]
    assert ([each.place for each in source.contexts], agents.started) == ([None] * 3, [])


async def test_a_long_preview_is_cut_and_says_so(board, source):
    await board.steps("Work")
    source.reports = [item(f"Item {number}") for number in range(MOST_SHOWN + 1)]

    foreseen = await preview(board)

    assert (len(foreseen["tasks"]), foreseen["isCut"], await board.tasks()) == (MOST_SHOWN, True, [])


async def test_a_preview_has_the_checks_and_rights_of_a_create(board, source):
    await board.steps("Work")
    watch, stranger = (
        await create_watch(board, paused=True),
        await (await Board.new(board.client)).as_a("ADMIN"),
    )

    with refused("INVALID", "input.settings.teem"):
        await preview(board, settings={"teem": "x"})
    with refused("FORBIDDEN"):
        await preview(await board.as_a("MEMBER"), watch)
    with refused("NOT_FOUND"):
        await preview(stranger, watch)
    with refused("INVALID"):
        await board.client.mutate("watchPreview", id=None)
    assert source.contexts == []


async def test_health_has_the_counts_the_failures_and_the_next_try(board, source):
    await board.steps("Work")
    watch = await polled_watch(board, maxInflight=2, intervalSeconds=100)
    source.reports = [
        item("Bad", url="no"),
        "no report",
        item("A"),
        item("A"),
        item("B"),
        item("C"),
        Failed("Down."),
    ]

    failed = await poll(board, watch)

    assert failed.lastCounts == {"seen": 6, "created": 2, "heldBack": 1, "invalid": 2}
    assert (failed.failures, await seconds_between_polls(board, watch)) == (1, 200)


async def test_a_watcher_can_ask_for_an_earlier_poll_but_not_a_later_one(board, source):
    await board.steps("Work")
    for asked, wait in ((50, 50), (5000, 100)):
        source.reports = [PollAgain(asked)]

        assert await seconds_between_polls(board, await polled_watch(board, intervalSeconds=100)) == wait
