"""A real server on loopback, and a real Chromium in front of it."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

PATIENCE_MS = 90_000
expect.set_options(timeout=PATIENCE_MS)


def chromium_path():
    return os.environ.get("CHROMIUM") or next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )


def launch(playwright):
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-gpu"]
    return playwright.chromium.launch(executable_path=chromium_path(), args=quiet)


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    home: Path

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"


@contextmanager
def serving(home, command=(sys.executable, "-m", "dashboard.cli.main"), cwd=None, **environment):
    port = free_port()
    environment = {**os.environ, "NETASSAY_HOME": str(home), **environment}
    process = subprocess.Popen([*command, "--port", str(port), "--no-browser"], env=environment, cwd=cwd)
    try:
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while not listens(port):
            assert process.poll() is None and time.monotonic() < deadline, "the server did not start"
            time.sleep(0.02)
        yield Server(process, port, Path(home))
    finally:
        process.terminate()
        process.wait(30)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Visitor:
    """One browser profile. `page` is Playwright's, and `errors` collects what the console complained of."""

    def __init__(self, browser, url, theme="light", height=720, **options):
        # Without a GPU, animations take much of the processor.
        context = browser.new_context(
            viewport={"width": 1280, "height": height}, color_scheme=theme, reduced_motion="reduce", **options
        )
        context.set_default_timeout(PATIENCE_MS)
        self.url, self.page, self.errors = url, context.new_page(), []
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("console", self._heard)

    def _heard(self, message):
        # Opened at /robustness, Streamlit looks for its server under that path before it tries the root.
        if message.type == "error" and "/_stcore/" not in message.location["url"]:
            self.errors.append(f"{message.text} ({message.location['url']})")

    def open(self, path=""):
        self.page.goto(f"{self.url}/{path}")
        expect(self.page.get_by_role("heading").first).to_be_visible()
        return self.settle()

    def leave(self):
        """The next `open` starts a new session. A file of the same site keeps the browser's process and its caches."""
        self.page.goto(f"{self.url}/_stcore/health")
        self.page.evaluate("localStorage.clear(); sessionStorage.clear()")

    def settle(self):
        """Wait until the script has finished and all that it sent is drawn."""
        for _ in range(2):
            self.page.wait_for_timeout(150)
            expect(self.page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
            expect(self.page.get_by_test_id("stSkeleton")).to_have_count(0)
        return self

    def click(self, name, role="button"):
        """Material icons are part of a control's accessible name, so the name is matched at its end."""
        self.page.get_by_role(role, name=_ending(name)).first.click()
        return self.settle()

    def press(self, name):
        """Click a button without waiting for what follows."""
        self.page.get_by_role("button", name=_ending(name)).first.click()

    def toggle(self, label):
        self.page.get_by_test_id("stMain").locator("label").filter(has_text=label).first.click()
        return self.settle()

    def choose(self, label, option):
        box = self.page.get_by_role("combobox", name=label).first
        # A fold that is still opening, or a rerun, closes the list again.
        for patience in (5_000, 10_000, PATIENCE_MS):
            box.click()
            box.fill(option)
            with suppress(PlaywrightTimeout):
                self.page.get_by_role("option", name=option).first.click(timeout=patience)
                break
            self.page.keyboard.press("Escape")
            box.blur()
        else:
            raise AssertionError(f"{label} does not offer {option}")
        self.page.keyboard.press("Escape")
        return self.settle()

    def fill(self, label, value):
        box = self.page.locator(f'input[aria-label="{label}"]').first
        box.fill(str(value))
        box.press("Enter")
        return self.settle()

    def upload(self, label, *paths):
        uploader = self.page.get_by_test_id("stFileUploader").filter(has_text=label).first
        with self.page.expect_response(lambda response: "upload_file" in response.url):
            uploader.locator("input[type=file]").set_input_files(paths)
        expect(uploader.get_by_text(Path(paths[0]).name)).to_have_count(0)
        return self.settle()

    def run(self, label="Run"):
        """Press the button, and wait for the new run's finding or failure."""
        before = _run_in(self.page.url)
        self.press(label)
        self.page.wait_for_url(lambda url: _run_in(url) != before)
        run_id = _run_in(self.page.url)
        done = self.page.get_by_text(f"Run {run_id}").or_(self.page.get_by_text("See the evidence"))
        expect(done.or_(self.page.locator(".problem")).first).to_be_attached()
        return self.settle()

    def download(self, name):
        with self.page.expect_download() as started:
            self.press(name)
        return Path(started.value.path())

    @property
    def finding(self):
        return self.page.locator(".finding").first.inner_text()

    @property
    def text(self):
        return self.page.get_by_test_id("stMain").inner_text()

    def assert_no_errors(self):
        assert self.page.get_by_test_id("stException").count() == 0
        assert self.errors == []


def _run_in(url):
    return parse_qs(urlsplit(url).query).get("run", [""])[0]


def _ending(name):
    return re.compile(rf"(^|\s){re.escape(name)}$")
