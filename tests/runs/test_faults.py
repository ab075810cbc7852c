"""Whatever ends a run, finished runs stay whole, the broken one says what happened, and the next one works."""

import errno
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from core import RobustnessConfig
from core.base.files import locate
from core.robustness import api
from core.robustness.request import RobustnessRequest
from core.runs.execute import execute
from core.runs.queue import JobQueue
from core.runs.run import Status
from core.runs.workspace import Workspace
from tests.support.command import QUICK, as_json, netassay
from tests.support.waiting import has_ended, wait_for


def request(limit=2, **settings):
    config = RobustnessConfig(**settings or {"batches": 8, "batch_size": 16})
    return RobustnessRequest(model="sample:mlp", data="sample:fashion-mnist", limit=limit, config=config)


ENDLESS = request(2000, preset="paper")


def workers():
    return [
        child for child in psutil.Process().children() if not has_ended(child) and "core.runs.worker" in child.cmdline()
    ]


def test_the_queue_survives_a_cancel_and_a_killed_worker(home):
    workspace, queue = Workspace(home), JobQueue()
    try:
        cancelled, skipped, killed, last = (workspace.new_run(each) for each in (ENDLESS, ENDLESS, ENDLESS, request()))
        for run in (cancelled, skipped, killed, last):
            queue.submit(run)
        wait_for(lambda: cancelled.status().seconds_left)
        assert [queue.ahead_of(run) for run in (cancelled, skipped, killed, last)] == [0, 1, 2, 3]
        queue.cancel(skipped)
        queue.cancel(cancelled)
        assert cancelled.status().state == skipped.status().state == "cancelled"

        wait_for(lambda: killed.status().state == "running")
        workers()[0].kill()
        wait_for(lambda: not last.status().active)
        assert "worker stopped" in killed.status().message
        assert len(last.result().inputs) == 2
        assert queue.device
    finally:
        queue.close()
    assert workers() == []


def test_ctrl_c_ends_the_command_cleanly_and_resume_gives_the_same_numbers(home, capsys, monkeypatch):
    words = [*QUICK[:3], "--limit", "100", "--preset", "quick", "--proof", "never"]
    command = subprocess.Popen(
        [sys.executable, "-m", "dashboard.cli.main", *words],
        stderr=subprocess.PIPE,
        text=True,
        # A test suite that runs in the background ignores Ctrl-C, and its children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_for(lambda: list(home.glob("runs/*/pieces/*.json")))
    command.send_signal(signal.SIGINT)
    said = command.communicate()[1]
    (run,) = Workspace(home).runs()
    assert (command.returncode, run.status().state) == (130, "cancelled")
    assert f"netassay resume {run.id}" in said
    assert "Traceback" not in said

    uninterrupted = as_json(capsys, *words)
    scored, score_group = [], api.score_group
    monkeypatch.setattr(api, "score_group", lambda *given: scored.append(len(given[1][0])) or score_group(*given))
    assert as_json(capsys, "resume", run.id)["inputs"] == uninterrupted["inputs"]
    assert 0 < sum(scored) < 100


def test_a_full_disk_breaks_only_the_run_that_met_it(home, capsys, monkeypatch):
    earlier = as_json(capsys, *QUICK)["run"]
    write = Path.write_bytes

    def nearly_full(path, content):
        if "pieces" in path.parts or (full and any(home.glob("runs/*/reserve"))):
            full.append(write(path, content[:10]))
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    full = []
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", nearly_full)
        assert netassay(capsys, *QUICK) == (1, "", "netassay: No space left on device.\n")
    broken = Workspace(home).runs()[0]
    assert (broken.status().state, broken.status().message) == ("failed", "No space left on device.")
    assert list(home.rglob("*.part")) == []
    assert execute(broken).details() == Workspace(home).find(earlier).result().details()


def test_running_out_of_memory_is_explained(home, monkeypatch):
    import torch

    monkeypatch.setattr(api, "score_group", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    run = Workspace(home).new_run(request())
    with pytest.raises(RuntimeError):
        execute(run)
    assert "ran out of memory" in run.status().message


def test_a_run_resumes_with_the_files_of_the_folder_it_was_started_in(home, tmp_path, capsys):
    (tmp_path / "mine.safetensors").write_bytes(locate("sample:mlp").read_bytes())
    run = Workspace(home).new_run(request().model_copy(update={"model": "mine.safetensors"}), tmp_path)
    run.report(Status(state="cancelled"))
    assert len(as_json(capsys, "resume", run.id)["inputs"]) == 2


@pytest.mark.parametrize(
    ("content", "message"), [('{"format": 1, "comm', "damaged"), ("[]", "damaged"), ('{"format": 99}', "newer")]
)
def test_a_run_that_cannot_be_opened_is_named_and_hides_no_other(home, capsys, content, message):
    sound, broken = (Workspace(home).new_run(request()) for _ in range(2))
    (broken.folder / "request.json").write_text(content)
    listed = as_json(capsys, "runs")
    assert [row["run"] for row in listed["runs"]] == [sound.id]
    assert broken.id in listed["problems"][0]
    for words in (["resume", broken.id], ["report", str(broken.folder), "-o", str(home / "report.html")]):
        code, _, said = netassay(capsys, *words)
        assert code == 2 and message in said
    assert (broken.folder / "request.json").read_text() == content
