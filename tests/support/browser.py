"""The board in the installed Chromium, at a desk or on a phone."""

import shutil
from contextlib import asynccontextmanager, nullcontext

from playwright.async_api import async_playwright, expect

DESK = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
OFFLINE = ("--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")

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
        await playwright.chromium.launch(executable_path=shutil.which(program), args=OFFLINE) as browser,
    ):
        yield browser


class Screen:
    """One person's browser. `errors` has what its console and its scripts have complained of."""

    def __init__(self, page, is_phone):
        self.page, self.is_phone, self.errors = page, is_phone, []
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("pageerror", lambda error: self.errors.append(f"{error} {error.stack}"))

    @classmethod
    async def new(cls, browser, device, **options):
        context = await browser.new_context(**device, **options)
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

    async def choose(self, task, item):
        await self.press(self.card(task).locator(".more"))
        await self.press(self.page.locator("#card-menu").get_by_role("button", name=item).first)

    def forgive(self, *causes):
        """For what a browser logs by itself when a request fails."""
        self.errors[:] = [error for error in self.errors if not any(cause in error for cause in causes)]

    async def misfits(self):
        """What scrolls sideways, and on a phone what is too small for a finger."""
        return await self.page.evaluate(_TOO_WIDE) + (
            await self.page.evaluate(_TOO_SMALL) if self.is_phone else []
        )
