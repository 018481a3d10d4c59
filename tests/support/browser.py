"""The board in the installed Chromium, at a desk or on a phone."""

import asyncio
import shutil
from contextlib import asynccontextmanager, nullcontext

from playwright.async_api import async_playwright, expect

DESK = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
OFFLINE = ("--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
FEWER_PROCESSES = ("--in-process-gpu", "--enable-features=NetworkServiceInProcess2")
"""A page asks for some sixty files, and each would pass through one more process."""

expect.set_options(timeout=20_000)

# A link inside a sentence is exempt, as in WCAG. A box inside its label is as large as the label.
_TOO_SMALL = """() => [...document.querySelectorAll("a[href], button, input, select, textarea, summary")]
    .filter((each) => each.checkVisibility() && !each.closest(".prose"))
    .map((each) => (each.matches("[type=checkbox], [type=radio]") ? each.closest("label") : each))
    .filter((each) => Math.min(each.offsetWidth, each.offsetHeight) < 44)
    .map((each) => `${each.offsetWidth}x${each.offsetHeight} ${each.outerHTML.slice(0, 120)}`)"""

# The page clips what overflows it, so that is looked for too.
_TOO_WIDE = """() => [document.documentElement, ...document.querySelectorAll(
        "#page, #bar, main, .scroller, .areas, #messages, #sidebar, dialog, .menu")]
    .filter((each) => each.checkVisibility() && each.scrollWidth > each.clientWidth)
    .concat([...document.querySelectorAll(":popover-open, dialog[open]")].filter((each) => {
        const { left, right } = each.getBoundingClientRect();
        return left < 0 || right > document.documentElement.clientWidth;
    }))
    .map((each) => each.outerHTML.slice(0, 80))"""


@asynccontextmanager
async def chromium(program="chromium"):
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(
            executable_path=shutil.which(program), args=(*OFFLINE, *FEWER_PROCESSES)
        ) as browser,
    ):
        yield browser


class HeldRequest:
    """A request that the page has sent and the server has not seen. The test says what becomes of it."""

    def __init__(self, route):
        self._route, self._answer = route, None
        self.variables = route.request.post_data_json["variables"]

    async def commit(self):
        """Lets the server carry it out, and keeps the answer from the page."""
        self._answer = self._answer or await self._route.fetch()

    async def release(self):
        """Lets it reach the server, and the answer reach the page."""
        await self.commit()
        await self._route.fulfill(response=self._answer)

    async def cut(self):
        """Breaks its connection. After `commit`, that loses only the answer."""
        await self._route.abort("connectionreset")


class SlowLink:
    """Holds a page's calls of some mutations, across reloads, until `restore`."""

    def __init__(self, mutations):
        self._mutations, self._held, self._is_slow = mutations, asyncio.Queue(), True

    async def take(self, route):
        query = route.request.post_data_json["query"]
        if self._is_slow and any(f"{name}(" in query for name in self._mutations):
            self._held.put_nowait(HeldRequest(route))
        else:
            await route.fallback()

    async def next(self):
        """Waits for the next held request."""
        return await asyncio.wait_for(self._held.get(), 20)

    async def restore(self):
        """Holds no more, and releases what `next` has not yet returned."""
        self._is_slow = False
        while not self._held.empty():
            await self._held.get_nowait().release()


class Screen:
    """One person's browser. `errors` has what its console and its scripts have complained of."""

    def __init__(self, page, is_phone):
        self.page, self.is_phone, self.errors = page, is_phone, []
        page.on("console", self._note_error)
        page.on("pageerror", lambda error: self.errors.append(f"{error} {error.stack}"))

    def _note_error(self, message):
        was_cut_by_the_test = "ERR_CONNECTION_RESET" in message.text
        if message.type == "error" and not was_cut_by_the_test:
            self.errors.append(message.text)

    @classmethod
    async def new(cls, browser, device, **options):
        # A running task's chip would otherwise have the page drawn sixty times a second.
        context = await browser.new_context(**device, reduced_motion="reduce", **options)
        context.set_default_timeout(20_000)
        return cls(await context.new_page(), device is PHONE)

    async def sign_in(self, client):
        self.url = client.url
        await self.page.context.request.post(
            f"{client.url}/sign-in",
            form={"token": client.token},
            headers={"Origin": client.url},
            max_redirects=0,
        )

    async def open(self, path):
        return await self.page.goto(f"{self.url}{path}")

    async def press(self, target):
        leaves = await target.evaluate("each => each.matches('a:not([data-in-place])')")
        async with self.page.expect_navigation() if leaves else nullcontext():
            await (target.tap() if self.is_phone else target.click())

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def link(self, name, within=None):
        return (within or self.page).get_by_role("link", name=name, exact=True)

    def column(self, step):
        return self.page.locator(f"#step-{step}")

    def titles(self, step, area="active"):
        return self.column(step).locator(f".{area} > .card .title")

    def card(self, task):
        return self.page.locator(f"#card-{task}")

    async def scroll(self, step, to):
        """Scrolls a column to the "start" or the "end" of what is drawn."""
        scroller = self.column(step).locator(".areas")
        await scroller.evaluate("(each, to) => each.scroll(0, to === 'end' ? each.scrollHeight : 0)", to)

    async def choose(self, task, item):
        await self.press(self.card(task).locator(".more"))
        await self.press(self.page.locator("#card-menu").get_by_role("button", name=item).first)

    async def hold(self, *mutations):
        """Holds the page's calls of these mutations, and returns the `SlowLink` that has them."""
        link = SlowLink(mutations)
        await self.page.route("**/graphql", link.take)
        return link

    def forgive(self, *causes):
        """For what a browser logs by itself when a request fails."""
        self.errors[:] = [error for error in self.errors if not any(cause in error for cause in causes)]

    async def misfits(self):
        """What scrolls sideways, and on a phone what is too small for a finger."""
        return await self.page.evaluate(_TOO_WIDE) + (
            await self.page.evaluate(_TOO_SMALL) if self.is_phone else []
        )
