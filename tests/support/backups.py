"""Backs up and restores the installation of a `Servers`."""

from wipline.ops.backups import restoring, saving


def unwatched(*_):
    """Nobody is shown the progress."""


async def back_up(servers, file, progress=unwatched):
    await saving.back_up(servers.settings.database(), file, progress)
    return file


async def restore(servers, file, progress=unwatched, **options):
    _, paused = await restoring.restore(file, servers.settings.database(), progress, **options)
    return paused


async def resume(board):
    await board.client.mutate("workspaceResume", id=board.id)
