"""One browser for all the tests of the report."""

import pytest
from playwright.sync_api import sync_playwright

import polars_prevalence as pp
from tests.report.pages import TABLES, program


@pytest.fixture(scope="package")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), args=quiet)


@pytest.fixture(scope="package")
def tab(browser):
    """One tab, since opening another takes longer than most tests; and the problems that it had."""
    page = browser.new_page()
    problems = []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", lambda asked: asked.is_navigation_request() or problems.append(asked.url))
    return page, problems


@pytest.fixture(scope="package")
def usual_page(tmp_path_factory):
    """The HTML of `TABLES` with no options, which most tests open."""
    path = tmp_path_factory.mktemp("report") / "r.html"
    pp.report(TABLES, path)
    return path.read_bytes()


@pytest.fixture
def visit(tab, usual_page, tmp_path):
    """Open a page, and fail afterwards if it logged an error or asked for anything.

    Without a frame, it opens the r.html that is in the test's folder.
    """
    page, problems = tab
    page.set_viewport_size({"width": 1280, "height": 720})
    path = tmp_path / "r.html"

    def visit(frame=None, address="", **options):
        if frame is TABLES and not options:
            path.write_bytes(usual_page)
        elif frame is not None:
            pp.report(frame, path, **options)
        page.goto("about:blank")  # or a new address of the same file would not load it again
        page.goto(path.as_uri() + address)
        page.wait_for_selector("body[data-ready]")
        return page

    problems.clear()
    yield visit
    assert problems == []
