"""netassay works from outside the checkout. Its dependencies are borrowed from this environment, to save gigabytes."""

import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from playwright.sync_api import expect

from dashboard.shell.topics import TOPICS
from tests.support.browser import Visitor, serving
from tests.support.command import SMALL_ANALYSES

ROOT = Path(__file__).parents[2]


def from_wheel(folder):
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "-o", folder, ROOT], check=True, capture_output=True
    )
    return next(folder.glob("*.whl"))


def from_git(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("This is not a git checkout.")
    return f"git+{ROOT.as_uri()}"


@pytest.fixture(scope="module", params=[from_wheel, from_git], ids=["wheel", "git"])
def installed(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    venv.create(folder, symlinks=True)
    next(folder.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(sysconfig.get_path("purelib"))
    alone = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed", "--no-compile"]
    subprocess.run([folder / "bin/python", "-m", "pip", "install", *alone, request.param(folder / "dist")], check=True)
    return folder / "bin/netassay"


def test_each_analysis_runs_and_is_reported(installed, tmp_path):
    # A user's own package of the same name must not get in the way.
    (tmp_path / "core").mkdir()
    (tmp_path / "core/__init__.py").write_text("raise SystemExit('not netassay')")
    runs = [
        json.loads(subprocess.check_output([installed, *words, "--json"], cwd=tmp_path))
        for words in SMALL_ANALYSES.values()
    ]
    subprocess.run([installed, "report", *(run["run"] for run in runs)], cwd=tmp_path, check=True)
    assert all(run["run"] in (tmp_path / "netassay-report.html").read_text("utf-8") for run in runs)


def test_the_dashboard_opens_with_its_samples(installed, browser, home, tmp_path):
    with serving(home, [installed], cwd=tmp_path) as server:
        visitor = Visitor(browser, server.url).open()
        expect(visitor.page.locator(".finding")).to_have_count(len(TOPICS))
        expect(visitor.page.locator(".js-plotly-plot, .gallery").first).to_be_visible()
        visitor.assert_no_errors()
        visitor.page.context.close()


def test_the_samples_stay_under_45_mb():
    assert sum(path.stat().st_size for path in (ROOT / "sample_models").rglob("*") if path.is_file()) <= 45e6
