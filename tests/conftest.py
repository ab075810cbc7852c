import os

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from tests.support.browser import Visitor, chromium_path, launch, serving

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("NETASSAY_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def browser():
    if not chromium_path():
        give_up = pytest.fail if os.environ.get("NETASSAY_REQUIRE_BROWSER") else pytest.skip
        give_up("Chromium is not installed. Put it on PATH, or its path in CHROMIUM.")
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def visitor(browser, server):
    """The server and its runs are shared by all tests, so name the run to open: `robustness?run=sample:robustness`."""
    visitor = Visitor(browser, server.url)
    yield visitor
    try:
        visitor.assert_no_errors()
    finally:
        visitor.page.context.close()
