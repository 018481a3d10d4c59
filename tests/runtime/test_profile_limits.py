"""A profile's cap on turns, and its pause when its account is out of service."""

from datetime import UTC, datetime

import pytest

from support.board import refused, step
from support.turns import (
    WORK,
    as_its_agent,
    at_rest,
    board_with,
    busy_session,
    finish_turns,
    idle_session,
    picture,
    pictures_in,
    turn_states,
    update_profile,
)
from support.watches import listed

QUOTA = "You exceeded your current quota"


async def wait_reasons(board):
    return [task.waitReason for task in await board.tasks()]


async def until_paused(board):
    async def paused():
        profiles = await listed(board, "agentProfiles", "id pausedBecause resumesAt")
        return next((profile for profile in profiles if profile.pausedBecause), None)

    return await board.until(paused)


async def resume(board, profile):
    payload = await board.client.mutate(
        "agentProfileResume", "agentProfile { pausedBecause resumesAt }", id=profile
    )
    assert payload["agentProfile"] == {"pausedBecause": None, "resumesAt": None}


async def test_a_cap_holds_admitted_tasks_back_across_servers_and_serves_them_in_order(
    scripted, board, servers
):
    await board.profile(scripted.command, maxConcurrentSessions=2)
    (work,) = await board.steps(WORK)
    elsewhere = board.through(await servers.beside(board.client))

    tasks = [*await board.create(2), *await elsewhere.create(2)]

    first, second = await scripted.next_turns(2)
    assert await wait_reasons(board) == [None, None, "PROFILE_FULL", "PROFILE_FULL"]
    assert await board.load(work) == (4, 0)
    first.finish()
    assert (await scripted.next_turn()).prompt == tasks[2].title
    assert await wait_reasons(board) == [None, None, None, "PROFILE_FULL"]
    second.tell(exit=1)
    assert (await scripted.next_turn()).prompt == tasks[3].title


async def test_sessions_with_backlogs_take_turns_under_a_cap(scripted, board):
    await board.profile(scripted.command, maxConcurrentSessions=1)
    waiting = await idle_session(scripted, board)
    running, turn = await busy_session(scripted, board)
    await running.enqueue("A1", "A2")
    await waiting.enqueue("B1", "B2")
    assert await waiting.set_auto_run(True) is False

    turn.finish()

    assert await finish_turns(scripted, 4) == ["B1", "A1", "B2", "A2"]


@pytest.mark.parametrize("act", ["archive", "delete", "cancel", "raise the cap"])
async def test_whatever_makes_room_under_a_cap_starts_the_first_waiter(scripted, board, act):
    profile = await board.profile(scripted.command, maxConcurrentSessions=1)
    session, _ = await busy_session(scripted, board)
    gone, waiter, last = await board.create(3)
    await board.delete(gone)

    if act == "raise the cap":
        await update_profile(board, profile, maxConcurrentSessions=2)
    else:
        await (session.cancel() if act == "cancel" else getattr(board, act)(session.task))

    assert (await scripted.next_turn()).prompt == waiter.title
    assert (await board.task(last)).waitReason == "PROFILE_FULL"


async def test_a_launch_that_fails_for_good_gives_up_its_place_under_the_cap(board):
    await board.profile(["no-such-agent"], maxConcurrentSessions=1)
    await board.steps(WORK)

    _, second = await board.create(2)

    await board.until_task(second, lambda now: now.waitReason == "LAUNCH_FAILED")
    assert await wait_reasons(board) == ["LAUNCH_FAILED"] * 2


@pytest.mark.parametrize("error", [QUOTA, "Invalid API key"], ids=["quota", "sign-in"])
async def test_an_account_out_of_service_pauses_the_profile_and_keeps_all_eight_messages(
    agents, board, error
):
    session, turn = await busy_session(agents, board)
    texts = [f"Message {number}" for number in range(8)]
    await session.enqueue(texts[0], attachments=[picture(b"kept")])
    entries = await session.enqueue(*texts[1:])
    before = (await session.now()).messageQueue
    turn.finish()

    (await agents.next_turn()).tell(error=error)

    profile = await until_paused(board)
    assert error in profile.pausedBecause
    assert (
        14 * 60 < (datetime.fromisoformat(profile.resumesAt) - datetime.now(UTC)).total_seconds() <= 15 * 60
    )
    assert (await session.until_state("IDLE")).messageQueue == before
    assert await wait_reasons(board) == ["PROFILE_PAUSED"]
    assert await session.set_auto_run(True) is False
    with refused("SESSION_NOT_PROMPTABLE"):
        await session.send_now(entries[texts[3]])
    await resume(board, profile)
    again, *rest = await finish_turns(agents, 8)
    assert (again.endswith(texts[0]), pictures_in(agents.turns[2]), rest) == (True, [b"kept"], texts[1:])


async def test_a_pause_keeps_a_launch_from_failing_and_holds_only_its_own_profile(agents, board):
    other = await board.profile(agents.command)
    work, _ = await board.steps(step("Work", auto_start=True, failureStep="Failed"), "Failed")
    session, turn = await busy_session(agents, board, launch={"prompt": "As first asked"})

    turn.tell(error=QUOTA)

    profile = await until_paused(board)
    later = await board.create()
    await busy_session(agents, board, launch={"agentProfileId": other})
    assert await wait_reasons(board) == ["PROFILE_PAUSED", "PROFILE_PAUSED", None]
    task = await board.task(session.task)
    assert (task.workflowStepId, task.launch["state"]) == (work, "READY")
    await resume(board, profile)
    new, again = await agents.next_turns(2)
    assert (new.prompt, again.prompt.endswith("\n\nAs first asked")) == (later.title, True)


@pytest.mark.parametrize("source", ["launch", "message"])
async def test_a_pause_ends_by_itself_at_the_time_that_the_agent_names(agents, board, source):
    session, turn = await busy_session(agents, board)
    if source == "message":
        await session.enqueue("A")
        turn.finish()
        turn = await agents.next_turn()
    failed_at = datetime.now(UTC)

    turn.tell(error="Rate limit reached. Try again in 1s.")

    assert (await agents.next_turn()).prompt.endswith(f"\n\n{turn.prompt}")
    assert (datetime.now(UTC) - failed_at).total_seconds() >= 1
    assert (await turn_states(session))[-2:] == ["INTERRUPTED", "RUNNING"]


async def test_a_pause_outlasts_a_restart_and_still_ends_by_itself(scripted, servers):
    board = await board_with(servers, scripted.command, pause=2)
    session, turn = await busy_session(scripted, board)
    turn.tell(error=QUOTA)
    resumes_at = datetime.fromisoformat((await until_paused(board)).resumesAt)

    await board.client.stop()
    await servers.start()

    assert (await scripted.next_turn()).prompt.endswith(session.task.title)
    assert datetime.now(UTC) >= resumes_at


async def test_an_agent_that_is_signed_out_before_any_prompt_uses_up_no_try(board):
    answer = '{"jsonrpc": "2.0", "id": 0, "error": {"code": -32000, "message": "Authentication required"}}'
    await board.profile(["sh", "-c", 'read -r _; echo "$0"; sleep 60', answer])
    await board.steps(WORK)

    task = await board.create()

    assert "needs to be signed in" in (await until_paused(board)).pausedBecause
    task = await board.task(task)
    assert (task.waitReason, task.launch["state"], task.launch["attempts"]) == ("PROFILE_PAUSED", "READY", 0)


async def test_a_later_error_does_not_shorten_a_pause(agents, board):
    (_, first), (second_session, second) = (
        await busy_session(agents, board),
        await busy_session(agents, board),
    )
    first.tell(error="Usage limit reached. Try again in 5 hours.")
    profile = await until_paused(board)

    second.tell(error=QUOTA)

    await second_session.until_state("IDLE")
    assert (await until_paused(board)).resumesAt == profile.resumesAt


async def test_only_a_person_who_can_change_tasks_resumes_a_profile(agents, board):
    session, working = await busy_session(agents, board)
    _, turn = await busy_session(agents, board)
    turn.tell(error=QUOTA)
    profile = await until_paused(board)

    for caller in (await board.as_a("VIEWER"), as_its_agent(session, working).board):
        with refused("FORBIDDEN"):
            await resume(caller, profile)

    await resume(await board.as_a("MEMBER"), profile)
    await finish_turns(agents, 1)
    assert await at_rest(session, "RUNNING") == (True, [])


async def test_a_short_pause_grows_while_it_repeats_and_is_short_again_after_a_good_turn(scripted, servers):
    board = await board_with(servers, scripted.command, short_pause=20)
    session, turn = await busy_session(scripted, board)

    async def pause_after(turn, error):
        turn.tell(error=error)
        profile = await until_paused(board)
        await resume(board, profile)
        seconds = (datetime.fromisoformat(profile.resumesAt) - failed_at).total_seconds()
        return max(each for each in (0, 20, 60, 180, 540, 900) if each <= seconds), await scripted.next_turn()

    lengths = []
    for number in range(8):
        failed_at = datetime.now(UTC)
        length, turn = await pause_after(turn, "Rate limit reached.")
        lengths.append(length)
        if number == 6:
            await session.enqueue("Next")
            turn.finish()
            turn = await scripted.next_turn()

    assert lengths == [20, 60, 180, 540, 900, 900, 900, 20]


@pytest.mark.parametrize("as_text", [False, True])
async def test_an_error_that_may_be_the_prompts_fails_the_turn_after_six_pauses(agents, board, as_text):
    def fail(turn):
        if as_text:
            turn.say("Rate limit exceeded. Please try again later.")
            turn.finish()
        else:
            turn.tell(error="API Error: 500 Please try again later.")

    session, turn = await busy_session(agents, board)

    for _ in range(6):
        fail(turn)
        await resume(board, await until_paused(board))
        turn = await agents.next_turn()
    fail(turn)

    assert "try again later" in (await session.until_state("FAILED")).error
    assert await turn_states(session) == [*["INTERRUPTED"] * 6, "FAILED"]


async def test_a_full_context_fails_one_turn_and_the_next_begins_a_new_conversation(scripted, board):
    await board.profile([*scripted.command, "--resumes"])
    session, turn = await busy_session(scripted, board)
    turn.tell(error="Prompt is too long")
    await session.until_state("FAILED")

    await session.enqueue("Go on")

    again = await scripted.next_turn()
    assert again.resumed is None and session.task.title in again.prompt


async def test_a_new_conversation_does_not_take_up_what_failed_in_another_step(agents, board):
    session, turn = await busy_session(agents, board)
    (elsewhere,) = await board.steps("Elsewhere")
    turn.tell(error="It broke")
    await session.until_state("FAILED")
    await board.move(session.task, to=elsewhere)

    await session.mutate("sessionReset")

    assert (await turn_states(session), await session.waiting()) == (["FAILED"], [])
