"""How quickly the installed command and the dashboard answer, measured in Chromium."""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.tables import print_table
from dashboard.shell.topics import TOPICS
from tests.support.browser import Server, Visitor, launch, serving

NETASSAY = str(Path(sys.executable).with_name("netassay"))

_OVERVIEW_IS_DRAWN = """() => {
    const charts = [...document.querySelectorAll("[data-testid=stPlotlyChart]")];
    return document.querySelector("[data-test-script-state=notRunning]") && charts.length
        && !document.querySelector("[data-testid=stSkeleton]") && charts.every(one => one.querySelector(".main-svg"));
}"""
_STOPWATCH = """() => {
    window.watch?.disconnect();
    window.began = window.changed = null;
    for (const kind of ["keydown", "click"])
        addEventListener(kind, () => window.began ??= performance.now(), {capture: true, once: true});
    window.watch = new MutationObserver(records => {
        const drawn = ".js-plotly-plot, .katex, .finding, .gallery, [data-testid=stMetric], [data-testid=stImage], h1";
        const inside = ({target}) => (target.closest ? target : target.parentElement)?.closest(drawn);
        const adds = ({addedNodes}) =>
            [...addedNodes].some(node => node.querySelector?.(drawn) || node.matches?.(drawn));
        if (records.some(record => inside(record) || adds(record))) window.changed = performance.now();
    });
    window.watch.observe(document.body, {subtree: true, childList: true, characterData: true, attributeFilter: ["d"]});
}"""


def until_drawn(visitor: Visitor, act: Callable[[], object]) -> float:
    """From the key or click to the last change in a chart, formula, figure or finding, by the browser's clock."""
    visitor.page.evaluate(_STOPWATCH)
    act()
    visitor.settle().page.wait_for_timeout(300)
    began, changed = visitor.page.evaluate("[window.began, window.changed]")
    return (changed - began) / 1000 if changed else float("nan")


def until_idle(server: Server) -> None:
    """Until the worker and the lessons have warmed up."""
    sleep(2)
    processes = [psutil.Process(server.process.pid), *psutil.Process(server.process.pid).children()]
    while any(process.cpu_percent(0.3) > 10 for process in processes):
        pass


def sliders(visitor: Visitor, name: str, count: int) -> dict[str, float]:
    """The median of so many moves of the first slider under each tab."""
    page: Page = visitor.page
    seconds = {}
    for index in range(max(1, page.get_by_role("tab").count())):
        tab = page.get_by_role("tab").nth(index)
        if tab.count():
            tab.click()
        if (slider := visitor.settle().page.get_by_role("slider").first).count():
            keys = islice(cycle(["ArrowLeft", "ArrowRight"]), count)
            moves = [until_drawn(visitor, partial(slider.press, key)) for key in keys]
            seconds[f"Slider: {name}{f', {tab.inner_text()}' if tab.count() else ''}"] = median(moves)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkout", type=Path, default=Path(__file__).parents[1], help="The version to measure.")
    parser.add_argument("--moves", type=int, default=5, help="Of each slider.")
    parser.add_argument("--lessons-only", action="store_true", help="Leave out the sliders beside results.")
    asked, seconds = parser.parse_args(), {}
    environment = {"PYTHONPATH": str(asked.checkout)}
    for words in (["--help"], ["robustness", "--help"]):
        start = perf_counter()
        subprocess.run([NETASSAY, *words], check=True, capture_output=True, env=os.environ | environment)
        seconds[f"netassay {' '.join(words)}"] = perf_counter() - start
    with sync_playwright() as playwright, TemporaryDirectory() as home:
        visitor = Visitor(launch(playwright), "")
        page, start = visitor.page, perf_counter()
        with serving(home, [NETASSAY], asked.checkout, **environment) as server:
            page.goto(server.url)
            page.wait_for_function(_OVERVIEW_IS_DRAWN)
            seconds["Start to the whole overview"] = perf_counter() - start
            until_idle(server)
            links = page.get_by_test_id("stSidebarNav").get_by_role("link")
            topics = [topic.title for topic in TOPICS if links.filter(has_text=topic.title).count()]
            for title in [*topics, "Guided demo", "History", "Overview", "Lessons"]:
                seconds[f"First switch to {title}"] = until_drawn(visitor, links.filter(has_text=title).click)
            for title in topics:
                seconds |= sliders(visitor.click(title, "radio"), f"{title} lesson", asked.moves)
            for title in [] if asked.lessons_only else topics:
                until_drawn(visitor, links.filter(has_text=title).click)
                seconds |= sliders(visitor, title, asked.moves)
    print_table([{"Action": name, "Seconds": f"{value:.2f}"} for name, value in seconds.items()])


if __name__ == "__main__":
    main()
