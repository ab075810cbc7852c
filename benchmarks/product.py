"""Every analysis through the API, the command line and the page, on a small input and on one ten times as large.

API: a warm process, from files to result. Command: a whole new process. Page: from the click until the result is drawn
in Chromium, with the files already uploaded. Each starts with an empty cache. Memory is the peak of the command and its
child processes together.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from string import Formatter
from tempfile import TemporaryDirectory
from time import perf_counter

import psutil
from playwright.sync_api import sync_playwright

from benchmarks.pages import until_idle
from benchmarks.product_cases import CASES, Case, Inputs
from benchmarks.tables import print_table
from core.runs.execute import execute
from core.runs.request import Request, request_type
from core.runs.run import Status
from core.runs.workspace import Workspace
from dashboard.cli.flags import add_flags
from dashboard.shared.options import build
from dashboard.shared.session import PRELOAD
from dashboard.shell.topics import topic_of
from tests.support.browser import Visitor, launch, serving

Way = Callable[[list[str]], dict[str, str]]
"""From a command's words to its cells of the table."""

WAYS = ("API", "Command", "Page")
SIZES = {"small": 1, "large": 10}


def words_of(case: Case, inputs: Inputs) -> list[str]:
    names = [name for _, name, _, _ in Formatter().parse(case.command) if name]
    paths = {name: getattr(inputs, name)() for name in names}
    return [word.format(**paths) for word in case.command.split()]


def request_of(words: list[str]) -> Request:
    parser, kind = argparse.ArgumentParser(allow_abbrev=False), request_type(words[0])
    add_flags(parser, kind)
    return build(kind, vars(parser.parse_args(words[1:])))


def through_api(words: list[str], workspace: Workspace) -> dict[str, str]:
    run, start = workspace.new_run(request_of(words)), perf_counter()
    execute(run)
    return {"API": f"{perf_counter() - start:.1f} s"}


def through_command(words: list[str]) -> dict[str, str]:
    start, peak = perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "dashboard.cli.main", *words], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(one.memory_info().rss for one in (process, *process.children(recursive=True))))
            process.wait(0.25)
    if process.returncode:
        raise ChildProcessError(f"netassay {' '.join(words)} failed.")
    return {"Command": f"{perf_counter() - start:.1f} s", "Memory": f"{peak / 1e9:.1f} GB"}


def through_page(words: list[str], workspace: Workspace, visitor: Visitor) -> dict[str, str]:
    """A stopped run's Resume button starts any request, by the same path as a form's Run button."""
    run = workspace.new_run(request_of(words))
    run.report(Status(state="cancelled"))
    visitor.open(f"{topic_of(run.command).name}?run={run.id}")
    start = perf_counter()
    visitor.press("Resume")
    visitor.page.get_by_text(f"Run {run.id}").wait_for(state="attached", timeout=900_000)
    seconds = perf_counter() - start
    # An open page would take processor time from the next measurement.
    visitor.leave()
    return {"Page": f"{seconds:.1f} s"}


@contextmanager
def warm_dashboard(home: Path) -> Iterator[Visitor]:
    with serving(home) as server, sync_playwright() as playwright:
        visitor = Visitor(launch(playwright), server.url).open("history")
        until_idle(server)
        yield visitor


def row(name: str, count: int, flowers: Path, ways: list[Way], workspace: Workspace) -> dict[str, str]:
    figures = {"Analysis": name, "Input": f"{count:,} {CASES[name].unit}"}
    with TemporaryDirectory() as folder:
        words = words_of(CASES[name], Inputs(Path(folder), count, flowers))
        for way in ways:
            shutil.rmtree(workspace.cache, ignore_errors=True)
            figures |= way(words)
    print(figures, file=sys.stderr)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="A folder with photos/flowers.")
    parser.add_argument("--analyses", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--sizes", nargs="+", choices=list(SIZES), default=list(SIZES))
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    asked = parser.parse_args()
    with TemporaryDirectory() as home, ExitStack() as stack:
        os.environ["NETASSAY_HOME"], workspace = home, Workspace(Path(home))
        ways: list[Way] = []
        if "API" in asked.ways:
            for module in PRELOAD:
                import_module(module)
            ways.append(partial(through_api, workspace=workspace))
        if "Command" in asked.ways:
            ways.append(through_command)
        if "Page" in asked.ways:
            visitor = stack.enter_context(warm_dashboard(workspace.folder))
            ways.append(partial(through_page, workspace=workspace, visitor=visitor))
        flowers = asked.data / "photos" / "flowers"
        counts = [(name, CASES[name].small * SIZES[size]) for name in asked.analyses for size in asked.sizes]
        print_table([row(name, count, flowers, ways, workspace) for name, count in counts])


if __name__ == "__main__":
    main()
