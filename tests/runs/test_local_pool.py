import multiprocessing
import os
import subprocess
import sys
import time

import psutil
import pytest
import torch

from core.base.errors import InputError, explain
from core.base.progress import SILENT, Progress
from core.runs.local_pool import LocalPool, pool_size
from tests.support.waiting import has_ended, wait_for

ENDLESS = """
import os, time
from core.base.progress import SILENT
from core.runs.local_pool import LocalPool
with LocalPool(1) as pool:
    list(pool.run(lambda *_: (print(os.getpid(), flush=True), time.sleep(600)), None, {"endless": None}, SILENT))
"""


def test_pieces_run_on_one_thread_and_report_back():
    def work(shared, piece, progress):
        progress(0.5, "half-way")
        progress.point("curve", piece)
        time.sleep(0.6)
        return shared * piece, torch.get_num_threads()

    steps, points = [], []
    progress = Progress(lambda *step: steps.append(step), lambda *point: points.append(point))
    with LocalPool(2) as pool:
        assert dict(pool.run(work, 10, {"a": 1, "b": 2, "c": 3}, progress)) == {
            "a": (10, 1),
            "b": (20, 1),
            "c": (30, 1),
        }
    fractions, messages = zip(*steps, strict=True)
    assert list(fractions) == sorted(fractions) and fractions[-1] == 1 and "half-way" in messages
    assert sorted(points) == [("curve", 1), ("curve", 2), ("curve", 3)]


def test_a_pool_fits_the_memory_and_never_starts_inside_a_pool():
    assert pool_size(64, psutil.virtual_memory().total) == 0
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(pool_size, (64, 0)) == 1


def test_an_error_or_a_death_in_a_worker_is_explained():
    def refuse(*_):
        raise InputError("Training diverged.")

    with LocalPool(1) as pool:
        with pytest.raises(InputError, match="diverged"):
            list(pool.run(refuse, None, {"a": None}, SILENT))
        with pytest.raises(OSError) as raised:
            list(pool.run(lambda *_: os._exit(1), None, {"a": None}, SILENT))
    assert "lack of memory" in explain(raised.value)


def test_cancelling_ends_the_members_at_once():
    members = []

    def work(shared, piece, progress):
        progress(0, str(os.getpid()))
        time.sleep(600)

    def cancel(fraction, message):
        if message:
            members.append(psutil.Process(int(message)))
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), LocalPool(1) as pool:
        list(pool.run(work, None, dict.fromkeys("abcdef"), Progress(cancel)))
    assert has_ended(members[0])


def test_members_do_not_outlive_a_killed_leader():
    with subprocess.Popen([sys.executable, "-c", ENDLESS], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
        wait_for(lambda: has_ended(worker))
