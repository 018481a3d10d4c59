"""Which tasks an agent can change, and how its profile governs the board's tools."""

import asyncio
import pkgutil
from importlib import import_module

import pytest
from msgspec.structs import fields

from support.board import refused, step
from support.moves import NEXT, ended, waiting_for
from support.queues import Session
from support.sessions import transcript
from support.working_agents import WORK
from wipline.domain import commands
from wipline.domain.commands.agent_calls import run_for_agent
from wipline.domain.commands.agent_rights import MOST_IN_A_TURN
from wipline.domain.commands.tasks import UpdateTask
from wipline.domain.core.actors import hash_of
from wipline.domain.core.command import Command
from wipline.domain.core.dry_runs import WrappingCommand
from wipline.domain.core.refusals import Refusal
from wipline.mcp.calls import TOOLS
from wipline.runtime.acp.board_tools import ALWAYS_ALLOWED, CHANGING

OPEN_TO_AGENTS = """
    CreateTask CreateTasks UpdateTask MoveTask MoveTasks AddDependency RemoveDependency ArchiveTask StartTask
    EnqueueMessage RemoveMessage ClearQueue ReorderQueue SetAutoRun CancelSession
    SignalTask ToolQuestion PutQuestion AskPermission TakeAnswer
"""
ATTENDED = {"allowedTools": [], "otherTools": "ASK"}


def subclasses_of(kind):
    return {each for child in kind.__subclasses__() for each in (child, *subclasses_of(child))}


async def all_refused(*acts, code="FORBIDDEN"):
    for act in acts:
        with refused(code):
            await act()


@pytest.mark.usefixtures("servers")
async def test_every_command_is_refused_to_an_agent_unless_it_is_listed(board, working):
    class Tomorrows(Command, frozen=True):
        id: str

    class Unauthorized(Command, frozen=True):
        """Goes past the roles, so that it is the agent's rights alone that refuse."""

        id: str
        command: Command

        def authorize(self, tx):
            pass

        def run(self, tx):
            run_for_agent(tx, turn.task, self.command)

    turn = await working.begin(boardAccess="WORKSPACE")
    for module in pkgutil.iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}")
    kinds = {each for each in subclasses_of(Command) if each.__module__.startswith("wipline.")}
    installation = board.client.installation
    owner = await installation.credentials.actor_with(hash_of(board.client.token))

    assert set(OPEN_TO_AGENTS.split()) <= {kind.__name__ for kind in kinds}
    for kind in (*kinds, Tomorrows):
        if issubclass(kind, WrappingCommand) or kind.__name__ not in OPEN_TO_AGENTS.split():
            value = Tomorrows(turn.task) if issubclass(kind, WrappingCommand) else turn.task
            command = kind(**{field.name: value for field in fields(kind) if field.required})
            with pytest.raises(Refusal, match="An agent's token cannot do this"):
                await installation.writer.run(owner, Unauthorized(board.id, command))

    agent = await installation.credentials.actor_with(hash_of(turn.board.client.token))
    other = await board.create(into=working.steps[1])
    await board.client.mutate("agentProfileUpdate", id=working.default, input={"boardAccess": "OWN"})
    with pytest.raises(Refusal, match="not its own"):
        await installation.writer.dry_run(agent, UpdateTask(other, title="Taken"))


@pytest.mark.parametrize("access", ["OWN", "WORKSPACE"])
async def test_an_agents_token_deletes_no_task(board, working, access):
    turn = await working.begin(boardAccess=access)
    other, made = await board.create(into=working.steps[1]), await turn.board.create(into=working.steps[1])

    for task in (other, made, turn.task):
        with refused("FORBIDDEN"):
            await turn.board.delete(task)

    assert len(await board.tasks()) == 3


async def test_an_agent_changes_other_tasks_only_with_access_to_the_workspace(board, working):
    turn = await working.begin()
    first, later = working.steps
    other = await board.create()
    theirs, agent = (await working.next_turn()).session.through(turn.board), turn.board
    idle, made = await board.create(into=later), await agent.create(into=later)
    await board.create(into=later, parentId=made)
    acts = (
        lambda: agent.update(idle, title="Changed"),
        lambda: agent.create(into=later, parentId=other),
        lambda: agent.create(into=later, position=-1),
        lambda: agent.bulk_create([agent.task_input(later), agent.task_input(later, parentId=other)]),
        lambda: agent.move(made, to=later, before=idle),
        lambda: agent.depend(idle, on=made),
        lambda: agent.stop_depending(idle, on=made),
        lambda: agent.start(idle),
        lambda: agent.move(idle, to=first),
        lambda: agent.bulk_move([made, idle], to=later),
        lambda: theirs.enqueue("Hello"),
        lambda: theirs.change("messageQueueReorder", entryIds=[]),
        lambda: theirs.change("messageQueueClear"),
        lambda: theirs.set_auto_run(False),
        theirs.cancel,
        lambda: agent.archive(made, cascade=True),
        lambda: agent.archive(other),
    )
    cursor = await board.cursor()

    await all_refused(*acts)
    assert await board.cursor() == cursor
    assert (await agent.update(made, title="Mine")).title == "Mine"

    await board.client.mutate("agentProfileUpdate", id=working.default, input={"boardAccess": "WORKSPACE"})
    for act in (*acts[:11], *acts[12:]):
        await act()


async def test_an_agent_undoes_nothing_that_a_person_did(board, working):
    turn = await working.begin(boardAccess="WORKSPACE")
    agent, (first, later) = turn.board, working.steps
    held, blocked, archived, blocker = await agent.create(4, into=later)
    await board.update(held, held=True)
    await agent.update(held, held=True)
    await agent.depend(blocked, on=blocker)
    await board.depend(blocked, on=blocker)
    await board.archive(archived)
    await turn.session.through(board).enqueue("A person's")
    entries = await turn.session.enqueue("An agent's")

    await all_refused(
        lambda: agent.update(held, held=False),
        lambda: agent.move(held, to=first),
        lambda: agent.stop_depending(blocked, on=blocker),
        lambda: agent.unarchive(archived),
        lambda: turn.session.change("messageRemove", entryId=entries["A person's"]),
        lambda: turn.session.change("messageQueueClear"),
        lambda: turn.session.change("messageQueueReorder", entryIds=[*entries.values()][::-1]),
    )

    await agent.update(blocker, held=True)
    assert not (await agent.update(blocker, held=False)).held
    await agent.depend(held, on=blocker)
    assert (await agent.stop_depending(held, on=blocker)).blockedBy == []
    assert await turn.session.change("messageRemove", entryId=entries["An agent's"]) == ["A person's"]


async def test_an_agent_restarts_neither_itself_nor_what_was_cancelled(board, working):
    turn = await working.begin()
    made = await turn.board.create()
    its_session = (await working.next_turn()).session
    await its_session.through(board).cancel()
    await board.until_task(made, lambda now: now.waitReason == "TURN_CANCELLED")

    await all_refused(
        lambda: turn.board.start(turn.task),
        lambda: turn.board.start(made),
        lambda: turn.board.move(made, to=working.steps[1]),
        lambda: its_session.through(turn.board).enqueue("Go on"),
    )
    await ended(board, turn.task, turn)
    await all_refused(lambda: turn.session.enqueue("Go on"), turn.board.create, code="STALE")


@pytest.mark.parametrize("ending", ["cancelled", "moved"])
async def test_an_agent_gives_no_signal_once_its_turn_is_over(board, working, ending):
    signalled = {"requiresSignal": True, "on_complete": [NEXT]}
    turn = await working.begin(
        step("Work", auto_start=True, **signalled), step("Sign off", **signalled), "Done"
    )
    if ending == "cancelled":
        await turn.session.through(board).cancel()
        await waiting_for(board, turn.task, "TURN_CANCELLED")
    else:
        await turn.board.client.mutate("taskSignal", id=turn.task)
        await ended(board, turn.task, turn)

    with refused("STALE"):
        await turn.board.client.mutate("taskSignal", id=turn.task)


async def test_an_agent_gets_no_task_out_of_a_persons_hold_by_setting_it_to_work(board, working):
    turn = await working.begin(WORK)
    made = await turn.board.create()
    await ended(board, made, its_turn := await working.next_turn())
    for task in (made, turn.task):
        await board.update(task, held=True)

    await all_refused(
        lambda: turn.board.start(made),
        lambda: its_turn.session.through(turn.board).enqueue("Go on"),
        lambda: turn.board.archive(made),
    )
    await turn.session.enqueue("Its own work goes on")


async def test_an_agent_does_not_end_its_own_plan_mode(board, working):
    turn = await working.begin(step("Plan", auto_start=True, on_enter=["ENABLE_PLAN_MODE"]), WORK)

    await all_refused(
        lambda: turn.board.update(turn.task, planMode=False),
        lambda: turn.board.start(turn.task, {"planMode": False}),
    )
    await turn.board.move(turn.task, to=working.steps[1])
    task = await ended(board, turn.task, turn)

    assert (task.planMode, task.waitReason, task.workflowStepId) == (True, "NEEDS_APPROVAL", working.steps[0])


async def test_an_agent_makes_no_ephemeral_task(working):
    agent = (await working.begin(step("Work", limit=1, auto_start=True), boardAccess="WORKSPACE")).board

    await all_refused(
        lambda: agent.create(ephemeral=True), lambda: agent.bulk_create([agent.task_input(ephemeral=True)])
    )


async def test_an_agent_cannot_take_the_external_id_of_an_item_to_come(board, working):
    turn, (_, later) = await working.begin(), working.steps

    made = await turn.board.create(into=later, externalId="ticket:1")

    assert made.externalId == "agent:ticket:1"
    assert await turn.board.create(into=later, externalId="ticket:1") == made
    assert await board.create(into=later, externalId="ticket:1") != made


async def test_a_turn_makes_only_so_many_tasks_messages_and_changes(board, working):
    turn, (_, later) = await working.begin(), working.steps
    agent = turn.board
    made = await agent.bulk_create([agent.task_input(later)] * MOST_IN_A_TURN.tasks, "id")
    await turn.session.enqueue(*["Note"] * MOST_IN_A_TURN.messages)
    await all_refused(lambda: turn.session.enqueue("More"), code="QUEUE_FULL")
    await turn.session.change("messageQueueClear")

    await all_refused(
        lambda: agent.create(into=later),
        lambda: turn.session.enqueue("More"),
        lambda: agent.bulk_move(made * 9, to=later),
        code="LIMIT_EXCEEDED",
    )

    await turn.session.through(board).enqueue("Go on")
    turn.finish()
    await (await working.next_turn()).board.create(into=later)


async def test_the_server_denies_the_boards_tools_to_an_agent_that_does_not_ask(board, working):
    turn = await working.begin(step("Work", auto_start=True, requiresSignal=True), allowedTools=["EDIT"])

    assert (await turn.call("create_task", title="More"))["code"] == "FORBIDDEN"
    assert (await turn.call("update_task", title="Changed"))["code"] == "FORBIDDEN"
    await all_refused(turn.board.create, lambda: turn.session.enqueue("Again"))

    assert (await turn.call("get_task"))["title"] == "Task 01"
    assert not (await turn.call("signal_step_complete"))["awaits_signal"]
    assert len(await board.tasks()) == 1


async def test_a_person_is_asked_once_for_each_change_whether_or_not_the_agent_asks(board, working):
    turn, (_, later) = await working.begin(**ATTENDED), working.steps
    session, arguments = await Session.of(board, turn.task), {"title": "More", "step_id": later}

    ask = {"title": "mcp__wipline__create_task", "kind": "other", "rawInput": arguments}
    assert (await turn.answer_to(ask=ask))["optionId"] == "allow_once"
    turn.tell(tool="create_task", arguments=arguments)
    question = (await session.until_state("NEEDS_ANSWER")).question
    assert (question["kind"], question["text"]) == ("PERMISSION", "Create “More” in Later")
    assert await board.column(later) == []
    await session.answer(True)
    assert (await turn.next_answer())["title"] == "More"

    turn.tell(tool="create_task", arguments=arguments)
    await session.answer(False)
    assert "A person denied" in (await turn.next_answer())["message"]
    assert len(await board.column(later)) == 1
    await ended(board, turn.task, turn)
    assert ("PERMISSION", "Denied: Create “More” in Later") in await transcript(board, turn.task)


async def test_an_agents_change_over_graphql_waits_for_a_person_too(board, working):
    turn = await working.begin(**ATTENDED)
    session = await Session.of(board, turn.task)

    changing = asyncio.create_task(turn.board.update(turn.task, title="Changed"))
    await session.answer(True)
    assert (await changing).title == "Changed"

    changing = asyncio.create_task(turn.board.update(turn.task, title="Never"))
    await session.until_state("NEEDS_ANSWER")
    turn.finish()
    with refused("STALE"):
        await changing


@pytest.mark.usefixtures("servers")
async def test_the_tools_that_are_recognised_in_a_request_are_those_that_an_agent_is_offered(board, working):
    token = (await working.begin()).board.client.token
    agent = await board.client.installation.credentials.actor_with(hash_of(token))

    offered = {name: set(tool.__struct_fields__) for name, tool in TOOLS.items() if tool.is_offered_to(agent)}

    assert offered == {
        name: set(arguments.split()) for name, arguments in (ALWAYS_ALLOWED | CHANGING).items()
    }
