"""A run goes on with the inputs that it started with, in one process, or says why it cannot."""

import errno
import io
import os
import shutil
import threading
import time
from pathlib import Path

import pytest

from core import InputError
from core.anomaly.request import AnomalyRequest
from core.base import files
from core.base.result import Result
from core.runs import worker
from core.runs.execute import execute
from core.runs.queue import JobQueue
from core.runs.run import Run, Status
from core.runs.workspace import Workspace
from tests.support.command import as_json, netassay
from tests.support.waiting import wait_for


@pytest.fixture
def after_reading(tmp_path, monkeypatch):
    """Makes `anomaly` a method that only reads its file, and then takes the next of these steps."""
    steps = []

    def run(request, job):
        path = files.locate(request.data)
        finding = path.read_text() if path.is_file() else "a folder"
        if steps:
            steps.pop()()
        return Result(finding=finding, fingerprints={}, seconds={}, device="CPU")

    monkeypatch.setattr(AnomalyRequest, "run", run)
    monkeypatch.setattr(AnomalyRequest, "result_type", Result)
    for folder in ("first", "other"):
        files.write_whole(tmp_path / folder / "t.csv", folder.encode())
    monkeypatch.chdir(tmp_path / "other")
    return steps


@pytest.fixture
def run(home, tmp_path, after_reading):
    return Workspace(home).new_run(AnomalyRequest(data="t.csv"), tmp_path / "first")


def interrupt(run, steps):
    steps.append(lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        execute(run)


def refusal(capsys, run):
    status, _, said = netassay(capsys, "resume", run.id)
    assert status == 2
    return said


def test_a_changed_or_missing_file_is_refused_until_it_is_put_back(run, after_reading, capsys):
    interrupt(run, after_reading)
    (run.started_in / "t.csv").write_text("First")
    assert "t.csv has changed" in refusal(capsys, run)
    (run.started_in / "t.csv").unlink()
    assert "t.csv is gone" in refusal(capsys, run)
    (run.started_in / "t.csv").write_text("first")
    assert (execute(run).finding, run.result().notes) == ("first", [])


def test_a_moved_folder_is_resumed_from_its_new_place_alone(run, after_reading, tmp_path, capsys, monkeypatch):
    interrupt(run, after_reading)
    run.started_in.rename(tmp_path / "moved")
    assert "first is gone" in refusal(capsys, run)
    monkeypatch.chdir(tmp_path / "moved")
    assert as_json(capsys, "resume", run.id)["finding"] == "first"


def test_a_run_with_no_record_of_its_inputs_takes_no_other_folders_and_names_a_later_save(run, capsys):
    run.report(Status(state="cancelled"))
    shutil.rmtree(run.started_in)
    assert "first, which held t.csv, is gone" in refusal(capsys, run)
    files.write_whole(run.started_in / "t.csv", b"later")
    os.utime(run.started_in / "t.csv", (time.time(), time.time()))
    assert "t.csv was saved after" in as_json(capsys, "resume", run.id)["notes"][0]


def test_a_folder_changes_with_its_files_but_not_with_hidden_ones(home, tmp_path, after_reading, capsys):
    (tmp_path / "first/loop").symlink_to(tmp_path / "first")
    run = Workspace(home).new_run(AnomalyRequest(data=str(tmp_path / "first")))
    interrupt(run, after_reading)
    files.write_whole(tmp_path / "first/cats/new.png", b"1")
    assert "first has changed" in refusal(capsys, run)
    (tmp_path / "first/cats/new.png").rename(tmp_path / "first/.DS_Store")
    assert execute(run).finding == "a folder"


def test_a_second_resume_is_refused_and_leaves_the_first_alone(run, after_reading):
    def second():
        with pytest.raises(InputError, match="still in progress"):
            execute(Run(run.folder))
        assert run.status().state == "running"

    after_reading.append(second)
    assert execute(run).finding == "first"
    assert after_reading == []


@pytest.mark.parametrize("name", ["result.json", "result.safetensors"])
def test_a_truncated_result_is_named_and_computed_again(run, capsys, name):
    execute(run)
    os.truncate(run.folder / name, (run.folder / name).stat().st_size - 2)
    assert as_json(capsys, "runs")["runs"][0]["state"] == "failed"
    assert name in run.status().message
    assert as_json(capsys, "resume", run.id)["finding"] == run.result().finding == "first"


def test_no_run_stays_active_on_a_disk_where_nothing_can_be_written(run, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(OSError):
        execute(run)
    assert "disk was full" in run.status().message


def test_the_queue_ends_a_run_that_its_worker_left_as_queued(run, monkeypatch):
    monkeypatch.setattr(JobQueue, "_answer", lambda queue: "finished")
    queue = JobQueue()
    try:
        queue.submit(run)
        wait_for(lambda: "disk may be full" in run.status().message)
    finally:
        queue.close()


@pytest.mark.parametrize(("method", "refusals"), [("replace", 2), ("replace", 99), ("read_bytes", 2), ("unlink", 99)])
def test_a_status_file_that_windows_holds_open_fails_no_run(run, monkeypatch, method, refusals):
    real, left = getattr(Path, method), list(range(refusals))

    def in_use(path, *more, **named):
        if run.folder / "status.json" in (path, *more) and left:
            left.pop()
            raise PermissionError(errno.EACCES, "Access is denied")
        return real(path, *more, **named)

    monkeypatch.setattr(files, "sleep", lambda seconds: None)
    monkeypatch.setattr(Path, method, in_use)
    assert run.status().state == "queued"
    execute(run)
    assert run.status().state == "done"


def test_the_worker_never_waits_on_its_input_while_it_imports(monkeypatch):
    events = []

    def lines():
        for name in ("a", "b"):
            events.append(threading.current_thread())
            yield f'["import", "{name}"]'

    with monkeypatch.context() as patch:
        patch.setattr("sys.stdin", lines())
        patch.setattr(worker, "import_module", events.append)
        patch.setattr("os.fdopen", lambda descriptor, *_, **__: os.close(descriptor) or io.StringIO())
        for name in ("os.dup2", "signal.signal", "core.runs.worker.end_with_parent"):
            patch.setattr(name, lambda *_: None)
        worker.main(os.getpid())
    assert events == [threading.current_thread(), "a", threading.current_thread(), "b"]
