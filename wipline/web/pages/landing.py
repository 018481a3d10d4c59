"""The pages that a person lands on: signing in and out, the home page and the first run."""

import re
import shutil
from typing import Any
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from wipline.domain.commands.first_boards import workspace_id_for
from wipline.domain.commands.sign_outs import EndSignIn
from wipline.domain.core.actors import SERVER, hash_of
from wipline.domain.core.workspaces import Workspace
from wipline.http.bodies import body_of
from wipline.http.keys import clear_cookie, is_from_our_page
from wipline.runtime.credentials import TokenPaused
from wipline.runtime.presets import PRESETS
from wipline.web.page_requests import Endpoints, PageRequest, html

LARGEST_FORM = 2**20


async def sign_in(endpoints: Endpoints, request: Request) -> Response:
    form, secret_hash, problem = {}, None, None
    if request.method == "POST":
        if not is_from_our_page(request):
            return await html(request, "sign_in.html", 403, problem="origin", destination="/")
        form = dict(parse_qsl((await body_of(request, LARGEST_FORM)).decode(errors="replace")))
        secret_hash, problem = hash_of(form.get("token", "").strip()), "token"
    elif ticket := request.query_params.get("ticket"):
        secret_hash, problem = endpoints.keys.in_ticket(ticket), "ticket"
    destination = form.get("destination", "")
    destination = destination if re.fullmatch(r"/[a-z][!-~]*", destination) else "/"
    try:
        context = await endpoints.contexts.of(secret_hash)
    except TokenPaused:
        return await html(request, "sign_in.html", 403, problem="paused", destination=destination)
    if secret_hash and context:
        response = RedirectResponse(destination, 303)
        await endpoints.sign_in(request, response, secret_hash)
        return response
    return await html(
        request, "sign_in.html", 401 if problem else 200, problem=problem, destination=destination
    )


async def sign_out(endpoints: Endpoints, request: Request) -> Response:
    response = RedirectResponse("/sign-in", 303)
    if is_from_our_page(request):
        sign_in_id, installation = (
            endpoints.keys.in_cookie(request).sign_in_id,
            endpoints.contexts.installation,
        )
        if sign_in_id and not await installation.credentials.has_signed_out(sign_in_id):
            await installation.writer.run(SERVER, EndSignIn(sign_in_id))
        clear_cookie(request, response)
    return response


async def home(page: PageRequest) -> Response:
    """Redirects to the first workspace, or to the first run if there is none."""
    workspaces = await page.context.workspaces()
    return RedirectResponse(f"/workspaces/{workspaces[0].id}" if workspaces else "/start", 303)


async def workspace_home(page: PageRequest) -> Response:
    """Redirects to a workspace's first workflow, or offers an admin the form that makes one."""
    frame = await page.frame()
    if frame.workflows:
        return RedirectResponse(f"/workflows/{frame.workflows[0].id}", 303)
    if not page.is_admin:
        return await page.show("no_workflows.html", frame=frame)
    return await page.show("start.html", frame=frame, **await _agents(page))


async def first_run(page: PageRequest) -> Response:
    """Shows the owner the form that makes a workspace, an agent profile and a workflow.

    If the form was sent from this address and has made them, it redirects there.
    """
    page.actor.require_owner("create a workspace")
    key = page.query.get("key")
    if key and (made := await page.context.find(Workspace, workspace_id_for(key))):
        return RedirectResponse(f"/workspaces/{made.id}", 303)
    return await page.show("start.html", **await _agents(page))


async def _agents(page: PageRequest) -> dict[str, Any]:
    installed = [preset for preset in PRESETS.values() if shutil.which(preset.command[0])]
    missing = [preset.command[0] for preset in PRESETS.values() if preset not in installed]
    problem = await page.context.installation.profiles.sandbox_problem()
    return {"installed": installed, "missing": missing, "sandbox_problem": problem}
