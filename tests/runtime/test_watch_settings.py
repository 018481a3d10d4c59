"""Creating, changing and deleting watches and connections, and where a connection's secret may go."""

import pytest

from support.board import Board, refused
from support.watches import (
    CONNECTION,
    Plugin,
    Source,
    connect,
    create_watch,
    item,
    listed,
    poll,
    polled_watch,
    recording_service,
    titles,
    update_watch,
)
from wipline.plugins import Checkpoint, Service

pytestmark = pytest.mark.one_database

SECRET = "s3cret-of-the-tracker"


@pytest.fixture(autouse=True)
def secrets(monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", SECRET)
    # With no token, a poll ends before its first request, so nothing here can reach GitHub.
    monkeypatch.delenv("GITHUB_TOKEN", raising=False)


@pytest.fixture
def service():
    with recording_service() as service:
        yield service


@pytest.fixture
async def source():
    return Source()


@pytest.fixture
async def board(servers, source):
    board = await Board.new(await servers.start(Plugin(source)))
    await board.steps("Work")
    return board


def get(url, **options):
    return lambda context: context.http.get(url, **options)


async def update_connection(board, connection, **changes):
    await board.client.mutate("connectionUpdate", id=connection, input=changes)


async def test_a_bad_watch_is_refused_with_the_field_at_fault(board, service):
    elsewhere = await Board.new(board.client)
    (foreign_step,) = await elsewhere.steps("Work")
    on_github = {"kind": "github-review", "connectionId": await connect(board, service.url)}

    for code, field, fields in [
        ("INVALID", "kind", {"kind": "no-such-kind"}),
        ("INVALID", "settings", {"settings": ["team"]}),
        ("INVALID", "settings", {"settings": {"team": "a\0"}}),
        ("INVALID", "settings.team", {"settings": {"team": 7}}),
        ("INVALID", "settings.team_name", {"settings": {"team_name": "a"}}),
        ("INVALID", "settings.repositories.1", {"settings": {"repositories": ["a/b", "c"]}, **on_github}),
        ("INVALID", "intervalSeconds", {"intervalSeconds": 0}),
        ("INVALID", "maxInflight", {"maxInflight": -1}),
        ("INVALID", "trustedAuthors", {"trustedAuthors": [" "]}),
        ("NOT_FOUND", "stepId", {"stepId": foreign_step}),
        ("NOT_FOUND", "connectionId", {"connectionId": await connect(elsewhere, service.url)}),
        ("NOT_FOUND", "launch.agentProfileId", {"launch": {"agentProfileId": "none"}}),
    ]:
        with refused(code, f"input.{field}"):
            await create_watch(board, **fields)

    assert await listed(board, "watches") == []


async def test_a_misspelt_setting_is_answered_with_those_that_exist(board):
    watch = await create_watch(board, settings={"team": "a"})

    with refused("INVALID", "input.settings.taem") as refusal:
        await update_watch(board, watch, settings={"taem": "b"})

    assert refusal.value.message == "taem: there is no such setting. The settings of source are: team."
    assert (await poll(board, watch)).settings == {"team": "a"}


async def test_an_update_changes_what_it_names_and_null_restores_the_default(board):
    watch = await create_watch(
        board, settings={"team": "a"}, maxInflight=3, trustedAuthors=["x"], trustAll=True
    )

    changed = await update_watch(board, watch, maxInflight=5)
    assert (changed.maxInflight, changed.settings, changed.trustedAuthors) == (5, {"team": "a"}, ["x"])
    cleared = await update_watch(
        board, watch, **dict.fromkeys(["settings", "maxInflight", "trustedAuthors", "trustAll"])
    )
    assert (cleared.settings, cleared.maxInflight, cleared.trustedAuthors) == ({}, 0, [])
    assert cleared.trustAll is False


async def test_the_place_is_forgotten_only_when_the_watch_reads_another_list(board, source, service):
    connection, another = await connect(board, service.url), await connect(board, service.url)
    watch = await polled_watch(board, connectionId=connection)

    for change, place in [
        (lambda: update_watch(board, watch, maxInflight=3), "saved"),
        (lambda: update_connection(board, connection, name="Renamed"), "saved"),
        (lambda: update_connection(board, connection, url=f"{service.url}/other"), None),
        (lambda: update_watch(board, watch, settings={"team": "other"}), None),
        (lambda: update_watch(board, watch, connectionId=another), None),
    ]:
        source.reports = [Checkpoint("saved")]
        await poll(board, watch)
        source.reports = []
        await change()
        await poll(board, watch)
        assert source.contexts[-1].place == place


async def test_deleting_a_watch_keeps_its_tasks_and_a_new_watch_follows_them(board, source):
    source.reports = [item("a")]
    watch = await polled_watch(board)

    await board.client.mutate("watchDelete", id=watch)

    assert await listed(board, "watches") == []
    with refused("NOT_FOUND", "id"):
        await poll(board, watch)
    await poll(board, await polled_watch(board))
    assert (titles(await board.tasks()), source.contexts[-1].unfinished) == (["a"], ["a"])


async def test_a_member_cannot_create_change_poll_or_delete_a_watch(board):
    watch, member = await create_watch(board), await board.as_a("MEMBER")

    for act in (
        lambda: create_watch(member),
        lambda: update_watch(member, watch, maxInflight=1),
        lambda: poll(member, watch),
        lambda: member.client.mutate("watchDelete", id=watch),
    ):
        with refused("FORBIDDEN"):
            await act()


async def test_only_the_owner_sets_connections_and_an_admin_can_use_them(board, source, service):
    connection, admin = await connect(board, service.url, "TRACKER_TOKEN"), await board.as_a("ADMIN")

    for act in (
        lambda: connect(admin, service.url),
        lambda: update_connection(admin, connection, url=f"{service.url}/other"),
        lambda: update_connection(admin, connection, secretVariable="WIPLINE_TOKEN"),
        lambda: admin.client.mutate("connectionDelete", id=connection),
    ):
        with refused("FORBIDDEN"):
            await act()

    assert [vars(each) for each in await listed(board, "connections", CONNECTION)] == [vars(connection)]
    source.reports = [get("/tickets")]
    await polled_watch(admin, connectionId=connection)
    assert set(service.requests) == {("/tickets", f"Bearer {SECRET}")}


async def test_an_admin_cannot_obtain_the_default_github_connection(board, service):
    admin = await board.as_a("ADMIN")
    watch = await create_watch(admin, kind="github-review", connectionId=await connect(board, service.url))

    with refused("FORBIDDEN", "input.connectionId"):
        await create_watch(admin, kind="github-review")
    with refused("FORBIDDEN", "input.connectionId"):
        await update_watch(admin, watch, connectionId=None)

    assert [each.url for each in await listed(board, "connections", CONNECTION)] == [service.url]


async def test_the_owners_first_watch_makes_the_default_connection_for_later_ones(board, source, service):
    source.default_service = Service(url=service.url, secret_variable="TRACKER_TOKEN")

    owners = await create_watch(board)
    admins = await create_watch(await board.as_a("ADMIN"))

    (connection,) = await listed(board, "connections", CONNECTION)
    assert owners.connectionId == admins.connectionId == connection
    assert (connection.url, connection.secretVariable) == (service.url, "TRACKER_TOKEN")


async def test_a_bad_connection_is_refused_without_repeating_what_may_be_a_secret(board, service):
    address = service.url.removeprefix("http://")

    for field, url, variable in [
        ("url", address, None),
        ("url", f"ftp://{address}", None),
        ("url", f"http://user:{SECRET}@{address}", None),
        ("url", f"http://{address}/?token={SECRET}", None),
        ("url", "http://127.0.0.1:port", None),
        ("url", "http://[::1", None),
        ("url", "http://127.0.0.1:99999", None),
        ("secretVariable", service.url, SECRET),
        ("secretVariable", service.url, f"ghp_{'aB3' * 12}"),
        ("secretVariable", service.url, "abc123" * 6),
    ]:
        with refused("INVALID", f"input.{field}") as refusal:
            await connect(board, url, variable)
        assert SECRET not in refusal.value.message


async def test_a_changed_connection_is_polled_at_once(board, source, service):
    connection = await connect(board, service.url, "NOT_SET_ANYWHERE")
    source.reports = [get("/tickets"), item("a")]
    watch = await polled_watch(board, connectionId=connection)
    assert watch.lastError.startswith("NOT_SET_ANYWHERE is not set for the server.")

    await update_connection(board, connection, url=f"{service.url}/v2", secretVariable=None)

    await board.until(board.tasks)
    assert service.requests == [("/v2/tickets", None)]


async def test_a_connection_can_be_deleted_once_no_watch_uses_it(board, service):
    connection = await connect(board, service.url)
    watch = await create_watch(board, connectionId=connection)
    with refused("INVALID", "id"):
        await board.client.mutate("connectionDelete", id=connection)

    await update_watch(board, watch, connectionId=None)
    await board.client.mutate("connectionDelete", id=connection)

    assert await listed(board, "connections") == []


async def test_the_secret_follows_neither_a_link_nor_a_redirect_to_another_origin(board, source, service):
    with recording_service(redirect_to=f"{service.url}/redirected") as own:
        source.reports = [get(f"{service.url}/linked"), get("/moved", follow_redirects=True)]

        watch = await polled_watch(board, connectionId=await connect(board, own.url, "TRACKER_TOKEN"))

    assert f"redirected to {service.url}" in watch.lastError
    assert set(own.requests) == {("/moved", f"Bearer {SECRET}")}
    assert set(service.requests) == {("/linked", None)}


async def test_the_secret_is_in_neither_the_error_nor_the_log(board, source, service, capfd):
    async def raise_the_header(context):
        raise RuntimeError((await context.http.get("/")).request.headers["authorization"])

    source.reports = [item(SECRET, title=""), raise_the_header]

    watch = await polled_watch(board, connectionId=await connect(board, service.url, "TRACKER_TOKEN"))

    assert watch.lastError.startswith("RuntimeError: Bearer [secret] Item '[secret]'")
    log = capfd.readouterr().err
    assert "A poll failed" in log and SECRET not in log


async def test_a_secret_that_cannot_go_in_a_header_is_not_shown_either(board, source, service, monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", f"{SECRET}\nsecond line")
    source.reports = [get("/")]

    watch = await polled_watch(board, connectionId=await connect(board, service.url, "TRACKER_TOKEN"))

    assert SECRET not in watch.lastError
    assert watch.lastError.startswith("TRACKER_TOKEN holds")


async def test_a_watch_that_needs_a_connection_and_has_none_says_so(board, source):
    source.reports = [get("/tickets")]

    assert (await polled_watch(board)).lastError.startswith("The watch has no connection")
