"""--output and report -o replace netassay's own files, and none of the user's."""

import pytest

from core.anomaly.request import AnomalyRequest
from core.runs.run import SAMPLE_RUNS, runs_in
from dashboard.cli import destination
from tests.support.command import QUICK, as_json, netassay


def test_a_command_can_be_repeated_into_a_folder_that_holds_other_files(capsys, tmp_path):
    tmp_path.chmod(0o751)
    (tmp_path / "mine.csv").write_text("mine")
    first = as_json(capsys, *QUICK, "-o", tmp_path)
    scores = (tmp_path / "scores.csv").read_bytes()
    as_json(capsys, *QUICK, "--skip", "5", "-o", tmp_path)
    assert (tmp_path / "scores.csv").read_bytes() != scores
    as_json(capsys, "resume", first["run"], "-o", tmp_path)
    assert (tmp_path / "scores.csv").read_bytes() == scores
    assert (tmp_path / "scores.csv").stat().st_mode == (tmp_path / "mine.csv").stat().st_mode
    assert tmp_path.stat().st_mode & 0o777 == 0o751


@pytest.mark.parametrize(("output", "cause"), [(".", "--overwrite"), ("scores.csv/new", "a folder is needed")])
def test_a_file_in_the_way_is_refused_before_the_work(capsys, tmp_path, home, output, cause):
    (tmp_path / "scores.csv").write_text("mine")
    status, _, said = netassay(capsys, *QUICK, "-o", tmp_path / output)
    assert (status, cause in said, (tmp_path / "scores.csv").read_text()) == (2, True, "mine")
    assert list(home.iterdir()) == []


def test_an_unforeseen_file_is_kept_and_so_is_the_run(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(destination, "may_write", lambda *_: False)
    (tmp_path / "scores.csv").write_text("mine")
    said = netassay(capsys, *QUICK, "-o", tmp_path)[2]
    (saved,) = as_json(capsys, "runs")["runs"]
    assert f"resume {saved['run']}" in said and (tmp_path / "scores.csv").read_text() == "mine"
    as_json(capsys, "resume", saved["run"], "-o", tmp_path, "--overwrite")
    assert (tmp_path / "scores.csv").read_text() != "mine"


def test_the_names_of_a_runs_files_are_foreseen():
    for run in runs_in(SAMPLE_RUNS):
        assert [path.name for path in run.files if not destination.may_write(run.request(), path.name)] == []
    assert not destination.may_write(AnomalyRequest(data="a.csv", detector="anomaly.detector"), "anomaly.detector")


def test_a_report_replaces_only_an_untouched_report(capsys, tmp_path):
    path = tmp_path / "report.html"
    words = ["report", "sample:ownership", "-o", path]
    as_json(capsys, *words)
    as_json(capsys, *words)
    for mine in (path.read_bytes().replace(b"<h2", b"<p>My remark</p><h2"), b"<p>My page</p>"):
        path.write_bytes(mine)
        assert (netassay(capsys, *words)[0], path.read_bytes() == mine) == (2, True)
    as_json(capsys, *words, "--overwrite")
    assert b"netassay report" in path.read_bytes()


def test_scored_rows_are_those_that_were_read_and_anomaly_uses_its_scheduler(capsys, tmp_path, monkeypatch):
    from core.runs.spread import Spread

    rows = [f"{number % 7}.5,{number % 11}.25" for number in range(120)]
    (tmp_path / "t.csv").write_text("\n".join(["a,b", *rows]))
    addresses = []

    def save_again_then_work_here(spread, *given):
        addresses.append(spread.scheduler)
        (tmp_path / "t.csv").write_text("\n".join(["a,b", *reversed(rows)]))
        return spread._here(*given)

    monkeypatch.setattr(Spread, "_on_cluster", save_again_then_work_here)
    as_json(capsys, "anomaly", tmp_path / "t.csv", "--steps", "5", "--no-baselines", "--scheduler", "x", "-o", tmp_path)
    scored = (tmp_path / "scored.csv").read_text("utf-8-sig").replace('"', "").splitlines()[1:]
    assert [",".join(line.split(",")[:2]) for line in scored] == rows
    assert set(addresses) == {"x"}
