"""Headless Chromium, for tests that use the pages as a person would."""

import contextlib
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from support import program

expect.set_options(timeout=90_000)
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
_QUIET = ["--disable-quic", "--disable-gpu", "--no-proxy-server"]


@contextlib.contextmanager
def chromium():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


@contextlib.contextmanager
def tab(browser, allowed=(), **options):
    """Fails on a console error that holds none of `allowed`, and on any request to elsewhere."""
    with browser.new_context(**options) as context:
        page, errors, hosts = context.new_page(), [], set()
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        yield page
        assert [error for error in errors if not any(words in error for words in allowed)] == []
        assert hosts <= {"127.0.0.1", None}


def plot(page, title):
    return page.get_by_role("group", name=title, exact=True)


def lines(page, title):
    """Each trace of a plot as its unbroken runs, and each run as its points in pixels."""
    paths = plot(page, title).locator(".trace > path:first-child")
    expect(paths.first).to_be_attached()
    return [
        [[tuple(map(float, point.split(","))) for point in run.split()] for run in d.split("M")[1:]]
        for d in paths.evaluate_all("paths => paths.map(path => path.getAttribute('d'))")
    ]


def fits(page):
    """Whether nothing needs scrolling sideways."""
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
