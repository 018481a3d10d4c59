"""The page that lists the folders of deleted tasks, workflows and workspaces."""

from starlette.responses import RedirectResponse, Response

from wipline.domain.core.workspaces import Workspace
from wipline.web.page_requests import PageRequest

REFRESH_SECONDS = 2


async def kept_folders(page: PageRequest) -> Response:
    """Shows the folders. After a delete in the workspace `after`, it goes on once none of those is left."""
    after = page.query.get("after")
    folders = await page.context.kept_folders(after)
    workspace = await page.context.find(Workspace, after) if after else None
    onwards = f"/workspaces/{workspace.id}/settings/workflows" if workspace else "/"
    if after and not folders:
        return RedirectResponse(onwards, 303)
    response = await page.show("folders.html", folders=folders, onwards=onwards)
    if any(folder.is_being_removed for folder in folders):
        # A deleted workspace has no events to follow.
        response.headers["Refresh"] = str(REFRESH_SECONDS)
    return response
