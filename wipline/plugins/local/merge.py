"""The `merge` action: it joins a task's work to its base, checks exactly that, and moves the base."""

import asyncio
from contextlib import suppress

from pydantic import BaseModel

from wipline.plugins import ActionContext, Failed, Merged, SendBack, StepAction
from wipline.plugins.local.base_moves import BaseMoved, move_base
from wipline.plugins.local.candidates import Candidate, Checked, build_candidate, check_candidate
from wipline.plugins.local.catching_up import catch_up, conclude, write_files
from wipline.plugins.local.checking import NOT_FOUND, Verdict, fenced, ignored_in, markers_message
from wipline.plugins.local.checkouts import update_base
from wipline.plugins.local.committing import checkout_in, commit_folder, open_work, subject_for
from wipline.plugins.local.files import named
from wipline.plugins.local.fresh_checkouts import remove_fresh_checkouts
from wipline.plugins.local.git import lines, printable
from wipline.plugins.local.merge_queues import POLL_SECONDS, MergeQueue
from wipline.plugins.local.publishing import publish
from wipline.plugins.local.records import SendBackRecord
from wipline.plugins.local.repositories import TaskRepository
from wipline.plugins.local.snapshots import take_snapshot, version_of
from wipline.plugins.local.submodules import update_submodules

LONGEST_POLL_SECONDS = 0.5
USER_POLL_SECONDS = 2
CONFLICTS_NAMED = 100


class MergeSettings(BaseModel, frozen=True):
    """There are no settings."""


class Merge(StepAction[MergeSettings]):
    kind = "merge"
    settings_type = MergeSettings
    is_long = True

    async def run(self, settings: MergeSettings, context: ActionContext) -> Merged | None:
        try:
            repository, version = await _commit(context)
            return await _Merging(context, repository, version).run()
        except (SendBack, _Unseen):
            await context.runner.show_changes()
            raise


class _Unseen(Failed):
    """Raised for files that are not those of the task's diff, and so cannot have been approved."""


async def _commit(context: ActionContext) -> tuple[TaskRepository, str]:
    """Commits the task's folder, and returns its repository and the version of its files."""
    checkout = checkout_in(context)
    async with open_work(context) as repository:
        own, record = repository.record, repository.folder_record
        await remove_fresh_checkouts(repository.folder)
        earlier = record.send_back
        # A person who moves a task back here after crashes have failed it begins another run.
        if earlier and (
            earlier.version == context.version or (earlier.run_id == context.run_id and record.catch_up)
        ):
            raise SendBack(await _bring_up(context, repository, earlier.failure))
        if marked := await conclude(repository):
            raise SendBack(markers_message(marked))
        *submodules, whole = await commit_folder(repository, checkout, subject_for(context))
        if context.version not in (None, version := await version_of(whole.snapshot)):
            raise _Unseen(
                "The folder has changed since its diff was shown. Look at the changes, and merge it again.",
                is_final=True,
            )
        if not (own.base_name or "").startswith("refs/heads/"):
            raise Failed("The task's base is not a branch, so it cannot be moved.", is_final=True)
        await _require_start_in_base(repository)
        for push in submodules:
            await publish(push.repository, checkout)
    return repository, version


async def _require_start_in_base(repository: TaskRepository) -> None:
    """Raises `Failed` if the base has lost a commit that the work is on top of, which is in no diff."""
    own = repository.record
    if not await repository.reader.is_ancestor(start := await repository.fork_point(own.tip), own.base_tip):
        raise Failed(
            f"The work is on top of {start[:12]}, which the base no longer has, and a merge would bring "
            "that back. Have the agent rebase onto the base.",
            is_final=True,
        )


class _Merging:
    """One task's way through the queue. It holds no lock while it checks or waits."""

    def __init__(self, context: ActionContext, repository: TaskRepository, version: str) -> None:
        self._context = context
        self._runner = context.runner
        self._checkout = checkout_in(context)
        self._repository = repository
        self._work = repository.record.tip
        self._version = version
        self._queue = MergeQueue(context.runner, repository.folder, str(repository.record.base_name))

    async def run(self) -> Merged | None:
        try:
            self._queue.offer(None)
            while not await self._repository.reader.is_ancestor(self._work, self._repository.record.base_tip):
                with suppress(BaseMoved):
                    await self._try()
            return await self._record_merge()
        finally:
            self._queue.leave()

    async def _try(self) -> None:
        """Builds on the task ahead, or on the base. It raises `BaseMoved` if that was the wrong commit."""
        if ahead := await self._queue.ahead():
            onto, own = ahead.head, self._repository
            await own.mirror.copy_since(own.record.base_tip, ahead.folder.mirror(), onto)
        elif await self._repository.reader.is_ancestor(self._work, onto := await self._fetch_base()):
            return
        candidate = await build_candidate(self._context, self._repository, self._checkout, onto)
        self._queue.offer(candidate.commit if candidate else onto)
        checking = asyncio.ensure_future(self._check(candidate, onto))
        try:
            if ahead:
                await self._wait_for_front(onto, checking)
            checked = await checking
        finally:
            checking.cancel()
            await asyncio.gather(checking, return_exceptions=True)
        if candidate and checked and not checked.verdict.failure:
            await self._move_base(onto, candidate, checked.verdict)
        elif await self._fetch_base() == onto and not (ahead and checked and not checked.was_whole):
            await self._send_back(checked.verdict if checked else None)

    async def _check(self, candidate: Candidate | None, onto: str) -> Checked | None:
        if candidate is None:
            return None
        checked = await check_candidate(
            self._context, self._repository, self._checkout, candidate, self._version
        )
        if checked.verdict.failure:
            self._queue.offer(onto)
        return checked

    async def _wait_for_front(self, onto: str, checking: asyncio.Future[Checked | None]) -> None:
        """Waits until the base is `onto`, so that a task is judged only on what has really been merged."""
        pause = POLL_SECONDS
        while ahead := await self._queue.ahead():
            if ahead.head != onto:
                raise BaseMoved
            if checking.done():
                checking.result()
                await asyncio.sleep(pause := min(1.05 * pause, LONGEST_POLL_SECONDS))
            else:
                await asyncio.wait([checking], timeout=LONGEST_POLL_SECONDS)
        if await self._fetch_base() != onto:
            raise BaseMoved

    async def _fetch_base(self) -> str:
        async with open_work(self._context) as self._repository:
            await update_base(self._repository, self._checkout)
        if self._repository.record.tip != self._work:
            raise _Unseen("The task's branch has changed during the merge. Merge it again.", is_final=True)
        await _require_start_in_base(self._repository)
        return self._repository.record.base_tip

    async def _move_base(self, onto: str, candidate: Candidate, verdict: Verdict) -> None:
        if self._checkout.check_command:
            await self._runner.show_check("PASSED", self._version, verdict.shown)
        obstacle = None
        try:
            while True:
                # The server refuses this once the task has been taken out of the step.
                await self._runner.show_wait(obstacle)
                if not (
                    obstacle := await move_base(self._repository, self._checkout, onto, candidate.commit)
                ):
                    break
                self._queue.step_aside()
                await self._runner.show_wait(obstacle)
                await asyncio.sleep(USER_POLL_SECONDS)
        except BaseMoved:
            await self._runner.show_wait(None)
        if await self._fetch_base() == onto:
            raise Failed(self._repository.folder_record.notes.get("base", "The base could not be fetched."))

    async def _record_merge(self) -> Merged | None:
        """Returns the commit that brought the work in. There is none if the task changed nothing."""
        async with open_work(self._context) as repository:
            repository.record.merged = self._work
        span = f"{self._work}..{repository.record.base_tip}"
        for line in (
            await repository.reader.run("rev-list", "--first-parent", "--parents", span)
        ).splitlines():
            commit, *parents = line.split(" ")
            if self._work in parents[1:]:
                return Merged(commit)
        return None

    async def _send_back(self, verdict: Verdict | None) -> None:
        await self._runner.show_wait(None)
        if verdict and verdict.status == NOT_FOUND:
            await self._runner.show_check("FAILED", self._version, verdict.shown)
            raise Failed(
                "The check found no such command in a fresh checkout, which has none of the files that git "
                "ignores. Install what it needs in the check command, or in the executor's set-up script. "
                + verdict.output[-500:],
                is_final=True,
            )
        async with open_work(self._context) as repository:
            failure = await self._describe(verdict, repository) if verdict else ""
            if not await repository.reader.is_ancestor(repository.record.base_tip, self._work):
                repository.folder_record.send_back = SendBackRecord(
                    run_id=self._context.run_id, version=self._context.version, failure=failure
                )
            text = await _bring_up(self._context, repository, failure)
            version = await version_of(await take_snapshot(repository, is_strict=False))
        if verdict:
            await self._runner.show_check("FAILED", version, verdict.shown)
        raise SendBack(text)

    async def _describe(self, verdict: Verdict, repository: TaskRepository) -> str:
        text = verdict.message(self._checkout, " on your work joined to the newest base")
        if ignored := await ignored_in(repository):
            text += f"\n\nIt ran in a fresh checkout, without ignored files such as {named(ignored)}."
        others = await repository.git.listed(
            "ls-files", "-z", "--others", "--exclude-standard", "--directory"
        )
        if empty := [path for path in others if path.endswith("/") and path not in ignored]:
            text += f"\n\nGit keeps no empty folder, so the checkout lacked {named(empty)}."
        return text


async def _bring_up(context: ActionContext, repository: TaskRepository, failure: str) -> str:
    """Brings the task's folder up to the base, and returns what its agent is told."""
    checkout, plan = checkout_in(context), repository.folder_record.catch_up
    if plan:
        await write_files(repository)
        conflicts = plan.conflicts
    else:
        # A person may have edited the folder meanwhile.
        await commit_folder(repository, checkout, subject_for(context))
        conflicts = await catch_up(repository)
    await update_submodules(repository, checkout)
    text = "Your work was not merged. Your folder has been brought up to the base."
    if conflicts:
        text += (
            f" These files conflict with it:\n\n{fenced(printable(lines(conflicts[:CONFLICTS_NAMED])))}\n\n"
            "Edit each so that it has what both sides meant, and no conflict marker. One without markers is "
            "binary, or was deleted or moved on one side, and is kept as you leave it. You need not run git: "
            "the merge is concluded for you."
        )
    return f"{text}\n\n{failure}".strip()
