"""What the server sends, with no browser, on both databases."""

import re

import pytest
from markupsafe import Markup

from support.board import Board, step
from support.full_board import HOUR, Spend, fill, set_clock
from support.statements import statements
from support.turns import busy_session
from wipline.domain.core.actors import SERVER
from wipline.domain.core.ids import wall_clock
from wipline.domain.model.sessions import Usage


@pytest.fixture(params=["sqlite", "postgres"])
def cluster(request):
    return request.getfixturevalue("postgres") if request.param == "postgres" else None


async def get(board, path, **headers):
    headers |= {"Authorization": f"Bearer {board.client.token}"}
    return await board.client.http.get(f"{board.client.url}{path}", headers=headers)


def text_of(response):
    return Markup(response.text.partition("<body>")[2]).striptags()


async def test_the_first_paint_has_the_counts_and_the_queue(board):
    await board.steps(step("Review", limit=2))
    await board.create(4)

    page = await get(board, f"/workflows/{board.workflow_id}")

    assert "Review 2/2 Active Task 01 Task 02 Queued 2 Task 03 Queued for Review 1 of 2 Task 04" in text_of(
        page
    )
    assert f'data-cursor="{await board.cursor()}"' in page.text
    assert page.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")


@pytest.mark.usefixtures("servers")
@pytest.mark.slow
async def test_every_page_that_is_linked_to_opens_in_each_language_for_each_role(board, agents, tmp_path):
    await fill(board, agents, tmp_path)
    for visitor, language in (
        (board, "de"),
        (await board.as_a("ADMIN"), "en"),
        (await board.as_a("VIEWER"), "de"),
    ):
        unseen, seen = {f"/workflows/{board.workflow_id}"}, set()
        while unseen:
            seen.add(path := unseen.pop())
            page = await get(visitor, path, **{"Accept-Language": language})
            assert page.status_code in (200, 303), path
            links = (page.url.join(link) for link in re.findall(r'<a [^>]*href="([^"#]+)', page.text))
            unseen |= {link.raw_path.decode() for link in links if link.host == "127.0.0.1"} - seen
        assert len(seen) > 40


async def test_what_a_token_may_not_see_looks_like_what_does_not_exist(board, agents):
    session, _ = await busy_session(agents, board)
    stranger = await (await Board.new(board.client)).as_a("ADMIN")
    nothing = await get(stranger, "/tasks/nothing")

    for path in (
        *(f"/workspaces/{board.id}{rest}" for rest in ("", "/search", "/needs-you", "/settings/tokens")),
        *(f"/workflows/{board.workflow_id}", f"/tasks/{session.task}", f"/tasks/{session.task}/diff"),
        f"/workflows/{board.workflow_id}/insights",
        f"/steps/{(await board.task(session.task)).workflowStepId}/cards",
        f"/tasks/{session.task}/changes?files_after=",
        *(
            f"/sessions/{session.id}/transcript",
            f"/sessions/{session.id}/request",
            f"/workspaces/{stranger.id}/settings/steps?edit={session.task}",
        ),
    ):
        page = await get(stranger, path)
        assert (page.status_code, page.text) == (404, nothing.text), path
        assert (await get(board.through(board.client.with_token("wrong")), path)).status_code == 401


async def test_settings_are_for_admins(board):
    member = await board.as_a("MEMBER")

    for path in (f"/workspaces/{board.id}/settings/profiles", "/start"):
        assert (await get(member, path)).status_code == 403


async def test_a_mangled_address_is_never_a_crash(board, agents):
    session, _ = await busy_session(agents, board)
    junk, step_id = "%00%ff'", (await board.task(session.task)).workflowStepId

    for path, status in (
        (f"/workflows/{board.workflow_id}?{step_id}.ACTIVE={junk}&{junk}.QUEUED=1", 200),
        (f"/steps/{step_id}/cards?after={junk}&until={junk}", 200),
        (f"/workspaces/{board.id}/search?q={junk}{'a+' * 2000}&after={junk}", 200),
        (f"/workspaces/{board.id}/needs-you?RESULT={junk}", 200),
        (f"/workflows/{board.workflow_id}/insights?days={junk}", 200),
        (f"/tasks/{session.task}?view={junk}", 200),
        (f"/tasks/{session.task}?view=details&q={junk}{'a+' * 2000}", 200),
        (f"/tasks/{session.task}?session={junk}", 404),
        (f"/sessions/{session.id}/transcript?after={junk}", 400),
        (f"/workspaces/{board.id}/settings/{junk}", 404),
        (f"/workflows/{junk}", 404),
        (f"/workspaces/{session.task}x", 404),
    ):
        assert (await get(board, path)).status_code == status, path


@pytest.mark.usefixtures("servers")
async def test_a_page_takes_no_more_statements_as_the_board_fills(board):
    async def counts():
        found = []
        workflow, task = f"/workflows/{board.workflow_id}", f"/tasks/{first}"
        for path in (
            workflow,
            f"{workflow}/insights",
            task,
            f"{task}?view=details&q=task",
            f"/workspaces/{board.id}/search",
        ):
            with statements(board.client) as seen:
                await get(board, path)
            found.append(len(seen))
        return found

    steps = await board.steps(*(step(f"Step {number}", limit=1) for number in range(6)))
    first, _ = await board.create(2)
    # The first page sets a cookie, which is looked up once.
    await counts()
    few = await counts()

    await board.bulk_create([board.task_input(each) for each in steps for _ in range(200)], "id")

    assert await counts() == few


async def test_an_absurd_cost_is_never_a_crash(board, agents):
    session, turn = await busy_session(agents, board)
    cost = {"amount": 1e30, "currency": "USD"}
    turn.tell(update={"sessionUpdate": "usage_update", "used": 1, "size": 2, "cost": cost})
    turn.finish()
    await session.until_state("IDLE")

    assert "1e+30 USD" in text_of(await get(board, f"/tasks/{session.task}?view=details"))
    assert "1e+30 USD" in text_of(await get(board, f"/workflows/{board.workflow_id}/insights"))


@pytest.fixture
async def hourly(client):
    """Twelve tasks had the one slot for an hour each, ten days ago."""
    began = wall_clock() - 240 * HOUR
    set_clock(client, began)
    board = await Board.new(client)
    _, done = await board.steps(step("<b>Work</b>", limit=1), step("Done", completesTask=True))
    for hour in range(12):
        task = await board.create(title=f"<i>Hour {hour}</i>")
        await client.installation.writer.run(SERVER, Spend(str(task), Usage(1_000, 100, hour / 2, "USD")))
        set_clock(client, began + (hour + 1) * HOUR)
        await board.move(task, to=done)
    set_clock(client)
    return board


async def test_insights_give_the_figures_of_the_chosen_period(hourly):
    month = await get(hourly, f"/workflows/{hourly.workflow_id}/insights")
    week = await get(hourly, f"/workflows/{hourly.workflow_id}/insights?days=7")

    for text in (
        "Throughput 1.2 a day Completed: 12",
        "Cycle time 1 hr Median. 85th percentile: 1 hr",
        "Bottleneck <b>Work</b> At its limit 5% of the time",
        "<i>Hour 11</i> $5.50 1,000 100",
        "All tasks $33.00 12,000 1,200",
    ):
        assert text.replace(" ", "") in text_of(month).replace(" ", "")
    assert month.text.count('r="3"') == 12
    assert not any(markup in month.text for markup in ("<b>", "<i>", "style="))
    assert "Nothing has flowed in this period" in text_of(week)


async def test_a_queued_task_says_when_it_starts_in_the_readers_language(hourly):
    *_, second = await hourly.create(3)

    for path in (f"/workflows/{hourly.workflow_id}", f"/tasks/{second}"):
        page, german = await get(hourly, path), await get(hourly, path, **{"Accept-Language": "de"})
        assert "2 of 2 starts in ~2 hr" in text_of(page)
        assert "likely within 2 hr (85th percentile)" in page.text
        assert "2 von 2 startet in ~2 Std." in " ".join(text_of(german).split())
        assert "wo das Limit von 1 erreicht ist" in german.text
        assert "<b>" not in page.text + german.text


async def test_without_history_there_is_no_estimate(board):
    await board.steps(step("Review", limit=1))
    _, queued = await board.create(2)

    text = text_of(await get(board, f"/tasks/{queued}"))

    assert "Queued for Review, which is at its limit of 1." in text
    assert "starts in" not in text


async def test_a_whole_title_finds_its_task_among_many_that_contain_it(board):
    todo, done = await board.steps("To do", step("Done", completesTask=True))
    waiting, wanted = await board.create(title="Fix"), await board.create(title="Fix it")
    await board.create(into=done, title="Fix")
    await board.bulk_create([board.task_input(todo, title=f"Fix item {n}") for n in range(20)], "id")

    page = await get(board, f"/tasks/{waiting}?view=details&q=fix")

    offered = re.findall(r'id="candidate-([^"]+)', page.text)
    assert (offered[0], len(offered)) == (wanted, 8)
    assert "More tasks match" in page.text


@pytest.mark.one_database
async def test_a_browser_may_keep_only_the_static_files_of_this_servers_version(client):
    page = await client.http.get(f"{client.url}/sign-in")
    version = re.search(r'"/static/(\w+)/base\.css"', page.text)[1]

    ours, another, missing = [
        await client.http.get(f"{client.url}/static/{path}")
        for path in (f"{version}/base.css", "older/base.css", f"{version}/assets.py")
    ]

    assert (ours.headers["content-type"], ours.text) == ("text/css; charset=utf-8", another.text)
    assert "immutable" in ours.headers["cache-control"]
    assert another.headers["cache-control"] == "no-cache"
    assert missing.status_code == 404
