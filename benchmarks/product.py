"""Every analysis through the API, the command line and the page, on a small input and on ten times the usual one.

API: a warm process, from files to result. Command: a whole new process. Page: from the click until the result is drawn
in Chromium, with the files already uploaded. Memory is the peak of the process that computes.
"""

import argparse
import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from time import perf_counter

import psutil
from playwright.sync_api import Browser, sync_playwright

from benchmarks.pages import until_idle
from benchmarks.product_cases import CASES, Case
from benchmarks.tables import print_table
from core.runs.execute import execute
from core.runs.request import Request
from core.runs.run import Status
from core.runs.workspace import Workspace
from dashboard.shared.command_line import command_line
from dashboard.shared.session import PRELOAD
from dashboard.shell.topics import topic_of
from tests.support.browser import Visitor, launch, serving


def measured(process: psutil.Process, work: Callable[[], object]) -> str:
    peak, done = 0, Event()

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.05):
            try:
                peak = max(peak, process.memory_info().rss)
            except psutil.Error:
                return

    Thread(target=watch).start()
    start = perf_counter()
    try:
        work()
    finally:
        done.set()
    return f"{perf_counter() - start:.1f} s, {peak / 1e9:.1f} GB"


def through_api(request: Request, home: Path) -> str:
    os.environ["NETASSAY_HOME"] = str(home)
    for module in PRELOAD:
        import_module(module)
    return measured(psutil.Process(), lambda: execute(Workspace(home).new_run(request)))


def through_command(request: Request, home: Path) -> str:
    words = [sys.executable, "-m", "dashboard.cli.main", *shlex.split(command_line(request))[1:]]
    process = psutil.Popen(words, env=os.environ | {"NETASSAY_HOME": str(home)}, stdout=subprocess.DEVNULL)
    figures = measured(process, process.wait)
    return "failed" if process.returncode else figures


def through_page(request: Request, home: Path, browser: Browser) -> str:
    """A stopped run's Resume button starts any request, by the same path as a form's Run button."""
    run = Workspace(home).new_run(request)
    run.report(Status(state="cancelled"))
    with serving(home) as server:
        visitor = Visitor(browser, server.url).open(f"{topic_of(run.command).name}?run={run.id}")
        (worker,) = psutil.Process(server.process.pid).children()
        until_idle(server)

        def click_and_wait() -> None:
            visitor.press("Resume")
            visitor.page.get_by_text(f"Run {run.id}").wait_for(state="attached", timeout=0)

        figures = measured(worker, click_and_wait)
        visitor.page.context.close()
    return figures


def row(name: str, case: Case, folder: Path, browser: Browser) -> dict[str, str]:
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        api = fresh.submit(through_api, case.request, folder / "api").result()
    return {
        "Analysis": name,
        "Input": case.size,
        "API": api,
        "Command": through_command(case.request, folder / "command"),
        "Page": through_page(case.request, folder / "page", browser),
        "Peer": case.peer() if case.peer else "none",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--analyses", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--sizes", nargs="+", choices=["small", "large"], default=["small", "large"])
    asked = parser.parse_args()
    rows = []
    with sync_playwright() as playwright:
        browser = launch(playwright)
        for name in asked.analyses:
            for size in asked.sizes:
                with TemporaryDirectory() as folder:
                    rows.append(row(name, CASES[name](Path(folder), size == "large"), Path(folder), browser))
                    print(rows[-1], file=sys.stderr)
    print_table(rows)


if __name__ == "__main__":
    main()
