import shutil

import pytest

from support.browser import DESK, PHONE, Screen, chromium


@pytest.fixture
def cluster():
    """What a browser does is the same on both databases. `test_pages` reads every page from each."""


@pytest.fixture(scope="session")
async def shared_browser():
    """The headless shell if it is there: the whole browser also loads an address bar for each context."""
    if not (program := shutil.which("chromium-headless-shell") or shutil.which("chromium")):
        pytest.skip("Install Chromium, as `chromium` on PATH, to run this test.")
    async with chromium(program) as browser:
        yield browser


@pytest.fixture
async def browser(shared_browser):
    """Cookies, storage and pages belong to a context, and no context outlasts its test."""
    yield shared_browser
    for context in shared_browser.contexts:
        await context.close()


@pytest.fixture(params=["desk", "phone"])
def device(request):
    """Runs a test at both sizes. Parametrize it indirectly to choose one."""
    return PHONE if request.param == "phone" else DESK


@pytest.fixture
async def screen(client, browser, device):
    screen = await Screen.new(browser, device)
    await screen.sign_in(client)
    yield screen
    assert screen.errors == []
    assert await screen.misfits() == []
