"""Takes a task's commits from its mirror to the source, and from there to the remote."""

from wipline.plugins import Checkout, Failed
from wipline.plugins.local import lfs
from wipline.plugins.local.branches import show_branch
from wipline.plugins.local.copied_files import refuse_committed_copies
from wipline.plugins.local.gitmodules import place_of, resolve_url
from wipline.plugins.local.repositories import State, TaskRepository
from wipline.plugins.local.sources import Source, checkout_for, names_under, open_source
from wipline.plugins.local.submodules import checked_out_in


async def save_commits(
    repository: TaskRepository, checkout: Checkout | None, *, restoring: bool = True
) -> State:
    """Brings the commits of a task and its submodules out, and shows them in the user's repositories.

    Unless it is `restoring`, a branch that the user has deleted stays so until it has new commits.
    """
    for each in (*await checked_out_in(repository), repository):
        if isinstance(each, TaskRepository):
            await each.fetch_branch(state := await each.state())
            is_wanted = restoring or each.record.tip != each.record.shown
            if is_wanted and (each is repository or await each.has_own_commits()):
                async with open_source(each.folder, checkout_for(each.record, checkout)) as source:
                    if source.is_the_users:
                        await show(each, source)
    return state


async def show(repository: TaskRepository, source: Source) -> str | None:
    """Puts the task's branch in the source. If that cannot be, it notes why on the task, and returns that."""
    own = repository.record
    try:
        if source.refs.get(f"refs/heads/{own.branch}") != own.tip:
            await refuse_committed_copies(repository)
            await lfs.copy_to_source(source, repository.mirror, own)
        obstacle = await show_branch(source, repository.mirror, own)
    except Failed as failure:
        obstacle = f"The branch {own.branch} could not be put in {source.git.folder}. {failure}"
    repository.folder_record.note(f"branch {own.key}", obstacle)
    return obstacle


async def check_destination(
    repository: TaskRepository, checkout: Checkout, parents_address: str = ""
) -> bool:
    """Returns whether there is a remote to push to.

    It raises `Failed` if a push would publish more than the task's work, or go where no clone would look.
    """
    own = repository.record
    await refuse_committed_copies(repository)
    async with open_source(repository.folder, checkout_for(own, checkout)) as source:
        if not source.remote:
            return False
        declared = place_of(resolve_url(own.declared_url or "", parents_address))
        if own.key and declared not in await _places(source):
            raise Failed(
                f"The changes in {repository.name} would be pushed to {source.address}, which is not the "
                "address in .gitmodules. Make the two the same, or undo those changes."
            )
        # The base may have been a local one, or have lost commits since. Either way they are in no diff.
        start = await repository.fork_point(own.tip)
        base_is_the_remotes = not (own.is_local or own.key)
        is_in_base = base_is_the_remotes and await repository.reader.is_ancestor(start, own.base_tip)
        if not (is_in_base or await _is_on_remote(source, start)):
            raise Failed(
                f"The work in {repository.name} is on top of {start[:12]}, which {source.remote_name} "
                "lacks, and a push would publish that too. Push it, or have the agent rebase onto the base."
            )
    return True


async def publish(repository: TaskRepository, checkout: Checkout) -> None:
    """Pushes the task's branch with its LFS files, or with no remote puts it in the user's repository."""
    own = repository.record
    async with open_source(repository.folder, checkout_for(own, checkout)) as source:
        # The agent may only have moved a submodule to a newer commit of its own project's.
        if own.key and source.remote and await _is_on_remote(source, own.tip):
            return
        obstacle = await show(repository, source) if source.is_the_users else None
        if not source.remote:
            if obstacle:
                raise Failed(obstacle)
            await lfs.upload(source, repository.mirror, own)
            return
        landing = f"refs/wipline/{repository.folder.task_id}"
        await source.take(repository.mirror, own.tip, landing)
        try:
            await lfs.upload(source, repository.mirror, own)
            await source.remote.push(source.git, own.tip, own.branch)
            own.pushed = own.tip
            await source.git.attempt("update-ref", source.tracking_ref(own.branch), own.tip)
        finally:
            await source.git.attempt("update-ref", "-d", landing)
    await repository.git.attempt("update-ref", "--no-deref", f"refs/remotes/origin/{own.branch}", own.tip)


async def _is_on_remote(source: Source, commit: str) -> bool:
    await source.ask_remote(with_default=False)
    await source.fetch_branches()
    if not await source.git.commit_at(commit):
        return False
    listed, having_it = source.remote_refs or {}, await source.list_refs(f"--contains={commit}")
    branches = [f"refs/heads/{name}" for name in names_under(source.tracking_ref(""), having_it)]
    tags = [
        name for name, tag in having_it.items() if name.startswith("refs/tags/") and listed.get(name) == tag
    ]
    return any(name in listed for name in (*branches, *tags))


async def _places(source: Source) -> set[str]:
    """Returns where the source pushes to, before and after the user's rules for rewriting addresses."""
    named = source.config.get(f"remote.{source.remote_name}.pushurl", source.address)
    return {place_of(named), place_of(await source.push_address())}
