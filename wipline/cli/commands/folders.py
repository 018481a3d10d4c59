"""`wipline folder` lists the folders of deleted tasks, and removes or forgets them."""

import time
from typing import Annotated

from typer import Argument

from wipline.cli.client.api import Json
from wipline.cli.client.invocation import Group, Invocation
from wipline.cli.client.names import pick

app = Group("See to the folders that were kept when their tasks were deleted.")

Folder = Annotated[str, Argument(help="Its path, or the id that its task had.")]

PATIENCE_SECONDS = 30
POLL_SECONDS = 0.25

_KEPT = "query($id: ID) { keptFolders(workspaceId: $id) { id folder host keptBecause isBeingRemoved } }"


@app.client_command("list")
def list_folders(cli: Invocation) -> None:
    """List the kept folders, with the reason for each."""
    folders = _listed(cli)
    cli.show(folders, [*map(describe, folders)] or ["No folder is kept."])


@app.client_command()
def remove(cli: Invocation, folder: Folder) -> None:
    """Check a folder again, and remove it if all its work is somewhere else too."""
    found = pick("kept folder", _listed(cli), folder, "folder")
    cli.api.mutate("folderRemove(id: ID!)", id=found["id"])
    kept = [each for each in after_clean_up(cli, None) if each["id"] == found["id"]]
    cli.show(kept, [*map(describe, kept)] or [f"Removed {found['folder']}."])


@app.client_command()
def forget(cli: Invocation, folder: Folder) -> None:
    """Take a folder off the list. No file is deleted."""
    found = pick("kept folder", _listed(cli), folder, "folder")
    cli.api.mutate("folderForget(id: ID!)", id=found["id"])
    cli.show({"id": found["id"]}, [f"Forgot {found['folder']}."])


def after_clean_up(cli: Invocation, workspace_id: str | None) -> list[Json]:
    """Waits a while for the clean-ups that are under way, and returns the folders that are still there."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        folders: list[Json] = cli.api.query(_KEPT, id=workspace_id)
        if time.monotonic() > deadline or not any(each["isBeingRemoved"] for each in folders):
            return folders
        time.sleep(POLL_SECONDS)


def describe(folder: Json) -> str:
    state = "is being removed" if folder["isBeingRemoved"] else "waits for its host to be online"
    reason = folder["keptBecause"] or f"It {state}."
    where = "" if folder["folder"] in reason else f"{folder['folder']}: "
    return f"On {folder['host']}, {where}{reason}"


def _listed(cli: Invocation) -> list[Json]:
    workspace_id = cli.names.workspace()["id"] if cli.names.wanted_workspace else None
    return list(cli.api.query(_KEPT, id=workspace_id))
