"""Drives the dashboard in a real Chromium. The `browser` and `visit` fixtures are built on this.

The page's content security policy forbids eval, which Playwright's wait_for_function needs: wait
with `expect`, or with harness.wait_until around page.evaluate.
"""

import contextlib
import os
import shutil
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from harness import PATIENCE_S, missing

expect.set_options(timeout=PATIENCE_S * 1000)


def chromium():
    names = [os.environ.get("CHROMIUM"), "chromium", "chromium-browser", "google-chrome"]
    found = next(filter(None, (shutil.which(name) for name in names if name)), None)
    return found or missing("chromium is not installed: run `make setup`, or name one in CHROMIUM")


@contextlib.contextmanager
def launched_browser():
    program = chromium()
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        yield browser
        browser.close()


@contextlib.contextmanager
def visited(browser, url, **options):
    """A page at `url`, in a profile of its own. `options` are those of Browser.new_context.

    Leaving fails if the page threw, broke its security policy, or asked another host for anything.
    """
    context = browser.new_context(**{"viewport": {"width": 1360, "height": 1000}, **options})
    context.set_default_timeout(PATIENCE_S * 1000)
    page = context.new_page()
    faults = []

    def check_request(request):
        if urlsplit(request.url).netloc not in ("", urlsplit(url).netloc):
            faults.append(f"it asked for {request.url}")

    def check_message(message):
        if message.type == "error" and "Content Security Policy" in message.text:
            faults.append(message.text)

    page.on("pageerror", lambda error: faults.append(error.stack or error.message))
    page.on("request", check_request)
    page.on("console", check_message)
    try:
        page.goto(url)
        yield page
    finally:
        context.close()
        assert not faults, "\n".join(faults)


class Profiling:
    """The profiling page, as a user points at it. Times are seconds from the recording's start."""

    def __init__(self, page):
        self.page = page
        self.state = page.get_by_test_id("state")
        self.details = page.get_by_role("complementary", name="Details")
        self.heading = self.details.get_by_role("heading", level=2)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def track(self, title):
        return self.page.locator(".tracks").get_by_role("region", name=title, exact=True)

    def model(self, name):
        return self.page.get_by_role("article", name=name, exact=True)

    def view(self):
        """The range that is drawn, once all that has happened so far is."""
        self.page.locator(".timeline[data-from]").wait_for()
        # The findings push the timeline down when they come.
        self.page.locator(".findings[aria-busy=false]").wait_for(state="attached")
        return self.page.evaluate(
            """async () => {
                await new Promise(requestAnimationFrame);
                const { from, to } = document.querySelector(".timeline").dataset;
                return [Number(from), Number(to)];
            }"""
        )

    def point(self, title, time):
        """Where that time lies in a track, halfway up."""
        start, end = self.view()
        self.track(title).scroll_into_view_if_needed()
        box = self.track(title).locator(".track-body").bounding_box()
        return box["x"] + box["width"] * (time - start) / (end - start), box["y"] + box[
            "height"
        ] / 2

    def drag(self, source, target):
        self.page.mouse.move(*source)
        self.page.mouse.down()
        self.page.mouse.move(*target, steps=2)
        self.page.mouse.up()


def figure(within, name):
    """The value that goes with a name, in a list of figures."""
    return within.locator(f"dt:text-is('{name}') + dd")
