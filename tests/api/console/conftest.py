"""Each module shares one served shop and one browser. Playwright holds the thread's event loop, so not for longer."""

from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.api.console.site import Site
from tests.support.servers import program

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def _site(tmp_path_factory):
    with closing(Site(tmp_path_factory.mktemp("shop"))) as site:
        yield site


@pytest.fixture
def site(_site):
    yield _site
    _site.delete_rules()


@pytest.fixture(scope="module")
def browser():
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def visitor(browser, site):
    """A page that is not signed in. A script error, a dialog or a breach of the security policy fails the test."""
    faults = []
    with browser.new_context(base_url=site.url, locale="en-US", timezone_id="Europe/Berlin") as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        yield page
    assert faults == []


@pytest.fixture
def page(visitor, site):
    """Signed in as the merchandiser."""
    visitor.request.post("/console/sign-in", form={"key": site.merchandiser_key}, max_redirects=0)
    return visitor
