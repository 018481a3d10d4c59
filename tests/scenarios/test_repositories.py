"""From a repository and a workflow to finished branches."""

import asyncio
import shutil
import socket
from pathlib import Path

import pytest

from support.agents import in_time
from support.board import Board, refused, step
from support.git import PrivateRemote, add_submodule, commit, git, new_repository, sh
from support.queues import Session
from support.sandboxes import confined_profile
from support.sessions import launch_failed, task_once
from support.sshd import Sshd
from support.watches import Plugin, Source, connect, item, listed, poll, polled_watch
from support.workplaces import (
    COMMIT_AND_PUSH,
    add_repository,
    cleaned_up,
    diff_of,
    executor_profile,
    task_folders,
    work_in,
    workplace_of,
)
from wipline.plugins import Repository, hookimpl
from wipline.plugins.local.executor import LocalExecutor
from wipline.runtime.roles import ProcessRoles

pytestmark = pytest.mark.one_database

WORK = step("Work", auto_start=True)
PUSHING = step("Work", auto_start=True, on_complete=[COMMIT_AND_PUSH, "MOVE_TO_NEXT"])
DONE = step("Done", completesTask=True)


class Announcing(LocalExecutor):
    """A deleted task has no events, so this is how a test learns that its clean-up has ended."""

    kind = "announcing"

    def __init__(self):
        self.cleaned = asyncio.Queue()

    @hookimpl
    def wipline_executors(self):
        return [self]

    async def clean_up(self, place, checkout):
        try:
            await super().clean_up(place, checkout)
        finally:
            self.cleaned.put_nowait(place.folder)


@pytest.fixture
async def source():
    return Source()


@pytest.fixture
def announcing():
    return Announcing()


@pytest.fixture
async def client(servers, source, announcing):
    return await servers.start(Plugin(source), announcing)


@pytest.fixture
def project(tmp_path):
    return new_repository(tmp_path / "project")


@pytest.fixture
async def local(board, project):
    return await add_repository(board, path=str(project))


@pytest.fixture
def remote(tmp_path, monkeypatch):
    monkeypatch.setenv("REMOTE_PASSWORD", PrivateRemote.password)
    with PrivateRemote(tmp_path / "remote") as remote:
        yield remote


@pytest.fixture
async def connection(board, remote):
    return await connect(board, remote.url.rpartition("/")[0], "REMOTE_PASSWORD")


@pytest.fixture
async def private(board, remote, connection):
    return await add_repository(board, url=remote.url, connectionId=connection)


async def finish(board, task, turn, **files):
    for name, text in files.items():
        Path(turn.cwd, name).write_text(text)
    turn.finish()
    return await task_once(board, task, "IDLE")


async def completed(board, task):
    return await board.until_task(task, lambda now: now.completedAt)


async def test_a_task_gets_its_folder_and_branch_at_admission_from_the_base_as_it_is_then(
    agents, board, servers, remote, private
):
    _, done = await board.steps(step("Work", limit=1, auto_start=True), DONE)
    await work_in(board, private)
    first, second = await board.create(2)
    await agents.next_turn()
    assert task_folders(servers.settings.agents_folder()) == [first]
    assert await workplace_of(board, second) is None
    newest = remote.publish("news.txt")

    await board.move(first, to=done)

    turn, place = await agents.next_turn(), await workplace_of(board, second)
    assert (place["folder"], place["repositoryId"], place["baseCommit"]) == (turn.cwd, private, newest)
    assert git(turn.cwd, "branch", "--show-current") == place["branch"]
    assert place["branch"] != (await workplace_of(board, first))["branch"]
    assert remote.password not in str(turn.environment) + git(turn.cwd, "config", "--list")


async def test_a_task_can_name_another_repository_and_base_than_its_workflows(
    agents, board, project, local, tmp_path
):
    git(project, "branch", "release")
    await board.steps(WORK)
    await work_in(board, await add_repository(board, "Other", path=str(new_repository(tmp_path / "other"))))
    git(project, "commit", "--allow-empty", "-m", "Only on main")

    task = await board.create(repositoryId=local, baseBranch="release")

    turn = await agents.next_turn()
    assert git(turn.cwd, "rev-parse", "HEAD") == git(project, "rev-parse", "release")
    assert (await workplace_of(board, task))["repositoryId"] == local
    assert (git(project, "branch", "--show-current"), git(project, "status", "--short")) == ("main", "")


async def test_each_turn_keeps_the_diff_that_it_left_and_the_task_has_the_latest(agents, board, local):
    await board.steps(WORK)
    task = await board.create(repositoryId=local)
    assert await diff_of(board, task) is None
    await finish(board, task, await agents.next_turn(), one="first line\n")
    session = await Session.of(board, task)

    await session.enqueue("Replace it")
    turn = await agents.next_turn()
    Path(turn.cwd, "one").unlink()
    await finish(board, task, turn, two="second line\n")

    first, second = [each["diff"] for each in (await session.now()).turns]
    assert "+first line" in first and "second line" not in first
    assert "+second line" in second and "first line" not in second
    assert await diff_of(board, task) == second

    await session.enqueue("Take it back")
    Path(turn.cwd, "two").unlink()
    await finish(board, task, await agents.next_turn())
    assert await diff_of(board, task) == ""


async def test_the_branch_is_pushed_before_the_task_moves_on_and_outlasts_the_folder(
    agents, board, remote, private
):
    await board.steps(PUSHING, DONE)
    task = await board.create(repositoryId=private, title="--force $(touch oops)")
    turn = await agents.next_turn()

    await finish(board, task, turn, answer="42\n")
    await completed(board, task)

    branch = (await workplace_of(board, task))["branch"]
    assert remote.read(branch, "answer") == "42"
    assert git(remote.bare, "log", "-1", "--format=%s", branch) == task.title
    await board.archive(task)
    assert await cleaned_up(board, task) is None
    assert not Path(turn.cwd).exists()

    await board.unarchive(task)
    await board.start(task)
    assert Path((await agents.next_turn()).cwd, "answer").read_text() == "42\n"


async def test_a_push_that_fails_keeps_the_task_where_it_is_until_it_is_started_again(
    agents, board, remote, private
):
    working, _ = await board.steps(PUSHING, DONE)
    task = await board.create(repositoryId=private)
    turn = await agents.next_turn()
    remote.password = "changed"

    await finish(board, task, turn, answer="42\n")
    stopped = await board.until_task(task, lambda now: now.waitReason == "ACTION_FAILED")
    assert stopped.workflowStepId == working and PrivateRemote.password not in stopped.error

    del remote.password
    await board.start(task)
    await completed(board, task)
    assert remote.read((await workplace_of(board, task))["branch"], "answer") == "42"


async def test_a_repository_that_cannot_be_had_fails_the_launch_and_says_why(
    agents, board, remote, private, tmp_path, monkeypatch
):
    await board.steps(WORK)

    async def failure(repository, **fields):
        task = await board.create(repositoryId=repository, **fields)
        return (await launch_failed(board, task)).launch["error"]

    gone = await add_repository(board, "Gone", path=str(new_repository(tmp_path / "gone")))
    shutil.rmtree(tmp_path / "gone")
    assert "no folder" in await failure(gone)
    assert "connection" in await failure(await add_repository(board, "Unconnected", url=remote.url))
    assert "no branch nowhere" in await failure(private, baseBranch="nowhere")
    monkeypatch.delenv("REMOTE_PASSWORD")
    assert "REMOTE_PASSWORD is not set" in await failure(private)
    assert agents.started == []


@pytest.mark.parametrize("unsaved", ["uncommitted", "not pushed"])
async def test_archive_keeps_a_folder_with_unsaved_work_and_says_why(agents, board, private, unsaved):
    await board.steps(WORK)
    task = await board.create(repositoryId=private)
    turn = await agents.next_turn()
    Path(turn.cwd, "README.md").write_text("changed\n")
    if unsaved == "not pushed":
        git(turn.cwd, "commit", "-am", "Change it")

    await board.archive(task)

    assert unsaved in await cleaned_up(board, task)
    await board.unarchive(task)
    assert Path((await agents.next_turn()).cwd, "README.md").read_text() == "changed\n"
    assert (await workplace_of(board, task))["keptBecause"] is None


async def test_delete_removes_only_the_folders_that_hold_no_work(scripted, board, project, local, announcing):
    await board.profile(scripted.command, executorProfileId=await executor_profile(board, "announcing"))
    await board.steps(WORK)
    tasks = await board.create(2, repositoryId=local)
    clean, changed = await scripted.next_turns(2)
    Path(changed.cwd, "draft").write_text("unsaved")

    for task in tasks:
        await board.delete(task)
        await in_time(announcing.cleaned.get())

    assert not Path(clean.cwd).exists()
    assert Path(changed.cwd, "draft").read_text() == "unsaved"
    assert len(git(project, "branch", "--list", "wipline/*").splitlines()) == 1


async def test_a_place_whose_executor_is_gone_is_kept_and_says_so(scripted, servers, board, local):
    await board.profile(scripted.command, executorProfileId=await executor_profile(board, "announcing"))
    await board.steps(WORK)
    task = await board.create(repositoryId=local)
    await finish(board, task, await scripted.next_turn())
    await board.client.stop()
    board = board.through(await servers.start())

    await board.archive(task)

    assert await cleaned_up(board, task) == "No plugin on this server provides the executor announcing."


async def test_a_watched_items_repository_is_adopted_if_it_is_on_the_connections_host(
    agents, board, source, remote, connection
):
    await board.steps(WORK)
    source.reports = [item(name, repository=Repository(name="team/project", url=remote.url)) for name in "ab"]

    await polled_watch(board, connectionId=connection)

    assert [Path(turn.cwd, "README.md").read_text() for turn in await agents.next_turns(2)] == ["first\n"] * 2
    (adopted,) = await listed(board, "repositories", "id name url connectionId")
    assert (adopted.name, adopted.url, adopted.connectionId) == ("team/project", remote.url, connection)


async def test_a_watched_items_repository_on_another_host_waits_for_the_owner_to_add_it(
    agents, board, source, connection, project, tmp_path
):
    await board.steps(WORK)
    with PrivateRemote(tmp_path / "elsewhere") as elsewhere:
        source.reports = [item("a", repository=Repository(name="team/project", url=elsewhere.url))]
        await polled_watch(board, connectionId=connection)
        task = await launch_failed(board, *await board.tasks())

    assert "no repository named team/project" in task.launch["error"]
    assert (elsewhere.passwords_seen, await listed(board, "repositories")) == ([], [])
    await add_repository(board, "Team/Project", path=str(project))
    await board.start(task)
    assert Path((await agents.next_turn()).cwd, "README.md").exists()


async def test_a_watched_item_that_names_no_repository_gets_its_workflows(agents, board, source, local):
    await board.steps(WORK)
    await work_in(board, local)
    source.reports = [item("a")]

    await polled_watch(board)

    assert Path((await agents.next_turn()).cwd, "README.md").exists()


async def test_a_new_revision_is_told_once_to_a_live_session_without_the_items_text(agents, board, source):
    await board.steps(WORK)
    source.reports = [item("a")]
    watch = await polled_watch(board)
    first, session = await agents.next_turn(), await Session.of(board, *await board.tasks())
    source.reports = [item("a", revision="2", description="Unapproved words")]

    for _ in range(2):
        await poll(board, watch)

    (message,) = (await session.now()).messageQueue["entries"]
    assert message["origin"] == "AUTOMATION" and "Unapproved" not in message["text"]
    first.finish()
    assert (await agents.next_turn()).prompt == message["text"]


async def test_an_agent_that_is_still_running_gets_the_new_head_with_the_new_revision(
    agents, board, source, remote, private
):
    await board.steps(WORK)
    pull = Repository(name=private.name, ref="refs/pull/1/head")
    remote.publish(text="as first pushed", ref=pull.ref, onto="refs/heads/main")
    source.reports = [item("a", repository=pull, revision="1")]
    watch = await polled_watch(board)
    first = await agents.next_turn()
    remote.publish(text="as corrected", ref=pull.ref)
    source.reports = [item("a", repository=pull, revision="2")]

    await poll(board, watch)
    first.finish()

    assert Path((await agents.next_turn()).cwd, "file.txt").read_text() == "as corrected"


@pytest.mark.parametrize(("limit", "code"), [(0, "SESSION_NOT_PROMPTABLE"), (1, "TASK_QUEUED")])
async def test_no_message_is_taken_while_the_task_is_unapproved(agents, board, source, local, limit, code):
    await board.steps(step("Work", limit=limit, auto_start=True))
    source.reports = [item("a", repository=Repository(name=local.name))]
    watch = await polled_watch(board)
    turn, (task,) = await agents.next_turn(), await board.tasks()
    session = await Session.of(board, task)
    entries = await session.enqueue("A")
    source.reports = [item("a", repository=Repository(name=local.name), revision="2", trusted=False)]
    await poll(board, watch)

    turn.finish()

    await session.until(lambda now: now.turns[0]["state"] == "DONE")
    assert await session.set_auto_run(True) is False
    with refused(code):
        await session.send_now(entries["A"])
    assert ((await session.now()).state, (await session.waiting())[0]) == ("IDLE", "A")
    assert ((await board.task(task)).waitReason, await session.auto_run()) == ("NEEDS_APPROVAL", True)
    await board.approve(task)
    assert (await agents.next_turn()).prompt == "A"


@pytest.mark.slow
async def test_an_agent_works_over_ssh_in_a_folder_that_the_setup_script_prepared(
    scripted, board, local, tmp_path
):
    await board.steps(WORK)
    with Sshd(tmp_path / "sshd") as sshd:
        wrapper = [*sshd.command, "cd {{folder}} && exec {{command}}"]
        script = 'echo "set up from ${SSH_CONNECTION%% *}" >> ready'
        over_ssh = await executor_profile(board, wrapper=wrapper, setup_script=script)
        await board.profile([*scripted.command, "it's $HOME"], executorProfileId=over_ssh)
        task = await board.create(repositoryId=local)

        turn = await scripted.next_turn()
        assert turn.environment["SSH_CONNECTION"].startswith("127.0.0.1 ")
        assert (turn.cwd, turn.arguments) == ((await workplace_of(board, task))["folder"], ["it's $HOME"])
        await finish(board, task, turn)
        assert "+set up from 127.0.0.1\n" in await diff_of(board, task)

        await board.archive(task)
        await turn.process_ended()


async def test_a_setup_script_that_fails_starts_no_agent_until_it_is_corrected(agents, board):
    await board.steps("Work")
    executor = await executor_profile(board, setup_script="echo 'No compiler'; exit 3")
    task = await board.create(launch={"executorProfileId": executor})

    assert "No compiler" in (await launch_failed(board, task)).launch["error"]
    assert agents.started == []

    corrected = {"settings": {"setup_script": "touch ready"}}
    await board.client.mutate("executorProfileUpdate", id=executor, input=corrected)
    await board.start(task)
    assert Path((await agents.next_turn()).cwd, "ready").exists()


async def test_a_setup_script_that_fails_leaves_no_folder_or_branch(agents, board, servers, project, local):
    await board.steps("Work")
    executor = await executor_profile(board, setup_script="touch half-built; exit 3")
    before = git(project, "for-each-ref")

    await launch_failed(board, await board.create(repositoryId=local, launch={"executorProfileId": executor}))

    assert task_folders(servers.settings.agents_folder()) == []
    assert git(project, "for-each-ref") == before


async def test_only_the_owner_sets_repositories_and_executors_and_members_see_no_settings(
    board, project, local
):
    executor = await executor_profile(board, wrapper=["nice"])
    wrapped = await board.profile(["agent"], executorProfileId=executor)
    admin = await board.as_a("ADMIN")
    mutate = admin.client.mutate

    for act in (
        lambda: add_repository(admin, "Mine", path=str(project)),
        lambda: mutate("repositoryUpdate", id=local, input={"path": str(project.parent)}),
        lambda: mutate("repositoryDelete", id=local),
        lambda: executor_profile(admin),
        lambda: mutate("executorProfileUpdate", id=executor, input={"settings": {}}),
        lambda: mutate("executorProfileDelete", id=executor),
        lambda: mutate("agentProfileUpdate", id=wrapped, input={"executorProfileId": None}),
    ):
        with refused("FORBIDDEN"):
            await act()
    member = await board.as_a("MEMBER")
    assert [each.settings for each in await listed(member, "executorProfiles", "id settings")] == [None]


async def test_a_bad_repository_or_executor_is_refused_with_its_field(
    board, project, local, remote, connection
):
    for field, fields in [
        ("name", {"name": " project ", "path": str(project)}),
        ("path", {}),
        ("path", {"path": "project"}),
        ("path", {"path": str(project), "url": remote.url}),
        ("path", {"path": str(project / "missing")}),
        ("path", {"path": str(project.parent)}),
        ("path", {"path": "/a\0"}),
        ("localBase", {"url": remote.url, "localBase": True}),
        ("copyFiles", {"url": remote.url, "copyFiles": [".env"]}),
        ("copyFiles", {"path": str(project), "copyFiles": ["/etc/passwd"]}),
        *(
            ("branchTemplate", {"path": str(project), "branchTemplate": template})
            for template in (
                "{{title}}",
                "a{{id}}",
                "-a/{{id}}",
                "a b/{{id}}",
                "a..b/{{id}}",
                "{{id}}.lock",
                "{{who}}/{{id}}",
            )
        ),
        ("url", {"url": "--mirror"}),
        ("url", {"url": remote.url.replace("//", "//me:secret@")}),
        ("connectionId", {"url": project.as_uri(), "connectionId": connection}),
    ]:
        with refused("INVALID", f"input.{field}"):
            await add_repository(board, **{"name": "New"} | fields)
    with refused("INVALID", "input.connectionId") as refusal:
        await add_repository(board, "New", path=str(project), connectionId=connection)
    assert "with a path" in refusal.value.message
    for field, fields in [("kind", {"kind": "unheard-of"}), ("settings.wrapper", {"wrapper": "ssh"})]:
        with refused("INVALID", f"input.{field}"):
            await executor_profile(board, **fields)


async def test_a_repositorys_settings_are_kept_without_the_space_around_them(board, project):
    typed = {"baseBranch": "main ", "copyFiles": [" .env"], "branchTemplate": " a/{{id}} "}

    await add_repository(board, path=str(project), **typed)

    (kept,) = await listed(board, "repositories", "id baseBranch copyFiles branchTemplate")
    assert (kept.baseBranch, kept.copyFiles, kept.branchTemplate) == ("main", [".env"], "a/{{id}}")


async def test_another_workspaces_repository_and_executor_are_not_found(board, local):
    executor, other = await executor_profile(board), await Board.new(board.client)
    await other.steps("Work")

    with refused("NOT_FOUND", "input.repositoryId"):
        await other.create(repositoryId=local)
    with refused("NOT_FOUND", "input.launch.executorProfileId"):
        await other.create(launch={"executorProfileId": executor})


async def test_a_repository_is_deleted_only_when_no_workflow_or_folder_uses_it(agents, board, project, local):
    await board.steps(WORK)
    await work_in(board, local)
    with refused("INVALID", "id"):
        await board.client.mutate("repositoryDelete", id=local)
    task = await board.create()
    await agents.next_turn()
    await work_in(board, None)
    with refused("INVALID", "id"):
        await board.client.mutate("repositoryDelete", id=local)

    await board.archive(task)
    await cleaned_up(board, task)
    await board.client.mutate("repositoryDelete", id=local)

    assert await listed(board, "repositories") == []
    assert (project / "README.md").exists()


async def test_a_folder_that_is_deleted_while_the_agent_is_idle_is_made_again_for_the_next_turn(
    agents, board, local
):
    await board.steps(WORK)
    task = await board.create(repositoryId=local)
    first = await agents.next_turn()
    await finish(board, task, first, draft="draft")
    shutil.rmtree(first.cwd)

    await (await Session.of(board, task)).enqueue("Go on")

    second = await agents.next_turn()
    assert second.pid != first.pid and Path(second.cwd, "draft").read_text() == "draft"
    assert "had been deleted" in (await workplace_of(board, task))["notes"][0]


@pytest.mark.slow
async def test_a_task_says_that_the_local_base_is_ahead_and_local_base_starts_from_it(agents, board, remote):
    await board.steps(PUSHING, DONE)
    private = commit(remote.author, "private.txt")
    repository = await add_repository(board, path=str(remote.author))
    behind = await board.create(repositoryId=repository)
    assert not Path((await agents.next_turn()).cwd, "private.txt").exists()
    (note,) = (await workplace_of(board, behind))["notes"]
    assert "main is ahead of origin's by 1" in note and "start from the local branch" in note

    await board.client.mutate("repositoryUpdate", id=repository, input={"localBase": True})
    shutil.rmtree(remote.bare)
    task = await board.create(repositoryId=repository)
    await finish(board, task, await agents.next_turn(), answer="42\n")
    await completed(board, task)

    place = await workplace_of(board, task)
    assert (place["baseCommit"], place["notes"]) == (private, [])
    assert git(remote.author, "diff", "--name-only", "main", place["branch"]) == "answer"


@pytest.mark.slow
async def test_a_turn_updates_the_base_commit_and_notes_a_diff_that_could_not_be_made(
    agents, board, project, local
):
    await board.steps(WORK)
    task = await board.create(repositoryId=local)
    turn, newer = await agents.next_turn(), commit(project)
    git(turn.cwd, "pull", "origin", "main")
    await finish(board, task, turn)
    assert ((await workplace_of(board, task))["baseCommit"], await diff_of(board, task)) == (newer, "")
    assert git(project, "rev-parse", (await workplace_of(board, task))["branch"]) == newer

    await (await Session.of(board, task)).enqueue("Go on")
    turn = await agents.next_turn()
    shutil.rmtree(Path(turn.cwd, ".git"))
    await finish(board, task, turn)

    assert "The diff does not show the last turn" in (await workplace_of(board, task))["notes"][-1]
    await (await Session.of(board, task)).enqueue("Go on")
    assert git((await agents.next_turn()).cwd, "rev-parse", "HEAD") == newer


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["OFF", "ON"])
async def test_an_agent_starts_in_the_subfolder_with_the_copied_files_on_a_branch_by_the_template(
    scripted, board, project, sandbox
):
    (project / "apps/web").mkdir(parents=True)
    commit(project, "apps/web/.gitignore", ".env\n")
    (project / "apps/web/.env").write_text("KEY=1\n")
    settings = {"copyFiles": [".env"], "branchTemplate": "agent/{{id}}/{{title}}"}
    repository = await add_repository(board, path=str(project / "apps/web"), **settings)
    executor = await executor_profile(board, setup_script="cut -c1-3 .env > set-up")
    await confined_profile(board, scripted, executorProfileId=executor, sandbox=sandbox)
    await board.steps(PUSHING, DONE)
    task = await board.create(repositoryId=repository, title="Add it")

    turn, place = await scripted.next_turn(), await workplace_of(board, task)

    assert (turn.cwd, place["subfolder"]) == (f"{place['folder']}/apps/web", "apps/web")
    assert place["branch"] == f"agent/{task[-12:]}/add-it"
    await finish(board, task, turn)
    await completed(board, task)
    assert git(project, "diff", "--name-only", "main", place["branch"]) == "apps/web/set-up"
    assert "+KEY\n" in await diff_of(board, task) and "KEY=1" not in await diff_of(board, task)


@pytest.mark.slow
async def test_a_submodule_is_fetched_and_pushed_with_the_secret_of_its_own_repository(
    agents, board, remote, private, tmp_path
):
    with PrivateRemote(tmp_path / "library") as library:
        add_submodule(remote.author, "lib", library.bare)
        sh(
            remote.author,
            f"git submodule set-url lib {library.url}; git commit -am Move; git push origin main",
        )
        connection = await board.client.mutate(
            "connectionCreate",
            "connection { id }",
            input={
                "workspaceId": board.id,
                "name": "Library",
                "url": library.url,
                "secretVariable": "REMOTE_PASSWORD",
            },
        )
        await add_repository(board, "Library", url=library.url, connectionId=connection["connection"]["id"])
        await board.steps(PUSHING, DONE)
        task = await board.create(repositoryId=private)

        await finish(board, task, await agents.next_turn(), **{"lib/new.txt": "new"})
        await completed(board, task)

    assert library.read((await workplace_of(board, task))["branch"], "new.txt") == "new"


async def test_a_server_that_runs_no_agents_takes_a_path_that_only_a_worker_has(board, servers):
    await board.client.stop()
    board = board.through(await servers.start(roles=ProcessRoles.BOARD))

    assert await add_repository(board, path="/on/a/worker")


class TestWhileAFoldersHostIsAway:
    @pytest.fixture
    async def stranded(self, agents, board, servers, private, tmp_path):
        """A board on another host, and a task with a message that waits for the first."""
        await board.steps(step("Work", auto_start=True, on_complete=[COMMIT_AND_PUSH, "MOVE_TO_NEXT"]), DONE)
        task = await board.create(repositoryId=private)
        self.first = await agents.next_turn()
        await finish(board, task, self.first, pushed="yes")
        await completed(board, task)
        Path(self.first.cwd, "draft").write_text("unsaved")
        await board.client.stop()

        board = board.through(await servers.start(work_dir=tmp_path / "other-host"))
        await (await Session.of(board, task)).enqueue("Go on")
        # Turns are taken in order, so this one shows that the other was passed over.
        await board.create(title="Later")
        assert (await agents.next_turn()).prompt == "Later"
        return board, task

    async def test_its_turns_wait_for_it(self, agents, servers, stranded):
        board, _ = stranded
        if not servers.is_postgres:
            await board.client.stop()

        await servers.start()

        turns = [await agents.next_turn() for _ in range(1 if servers.is_postgres else 2)]
        assert [turn.cwd for turn in turns if turn.prompt.endswith("Go on")] == [self.first.cwd]

    async def test_it_says_which_host_it_waits_for(self, stranded):
        board, task = stranded

        waiting = await board.task(task)

        assert waiting.waitReason == "HOST_OFFLINE"
        assert waiting.waitMessage.startswith(f"Its folder is on {socket.gethostname()}, where no server")

    async def test_giving_it_up_goes_on_from_what_was_pushed(self, agents, stranded, tmp_path):
        board, task = stranded
        with refused("FORBIDDEN"):
            await (await board.as_a("MEMBER")).client.mutate("taskGiveUpWorktree", id=task)

        await board.client.mutate("taskGiveUpWorktree", id=task)

        folder = Path((await agents.next_turn()).cwd)
        assert folder.parent == tmp_path / "other-host"
        assert [(folder / name).exists() for name in ("pushed", "draft")] == [True, False]
        assert Path(self.first.cwd, "draft").exists()


async def test_giving_up_a_folder_whose_host_is_there_after_all_loses_nothing(agents, board, remote, private):
    await board.steps(PUSHING, DONE)
    task = await board.create(repositoryId=private)
    turn = await agents.next_turn()
    Path(turn.cwd, "answer").write_text("42\n")

    await board.client.mutate("taskGiveUpWorktree", id=task)

    await turn.process_ended()
    (await agents.next_turn()).finish()
    await completed(board, task)
    assert remote.read((await workplace_of(board, task))["branch"], "answer") == "42"
