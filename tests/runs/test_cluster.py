import os
from threading import Thread

import psutil
import pytest
from distributed import LocalCluster

from tests.support.command import QUICK, as_json, netassay
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def cluster():
    threads = {"OMP_NUM_THREADS": "1"}
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, env=threads
    ) as local:
        yield local


def test_a_cluster_gives_the_local_numbers_though_a_worker_is_killed(cluster, home, capsys, monkeypatch):
    monkeypatch.setattr("core.robustness.api._group_size", lambda *_: 3)
    words = [*QUICK[:3], "--limit", "24", "--preset", "quick", "--proof", "never"]
    killed = []

    def kill_one_in_mid_run():
        wait_for(lambda: list(home.glob("runs/*/pieces/*.json")))
        victim = next(iter(cluster.workers.values())).pid
        assert victim != os.getpid()
        psutil.Process(victim).kill()
        killed.append(len(list(home.glob("runs/*/pieces/*.json"))))

    saboteur = Thread(target=kill_one_in_mid_run)
    saboteur.start()
    spread = as_json(capsys, *words, "--scheduler", cluster.scheduler_address)
    saboteur.join()
    assert 0 < killed[0] < 8
    for there, here in zip(spread["inputs"], as_json(capsys, *words)["inputs"], strict=True):
        assert there["raw_score"] == pytest.approx(here["raw_score"], rel=1e-3)
        assert there["attack_distance"] == pytest.approx(here["attack_distance"], rel=1e-2)


def test_a_bad_scheduler_address_is_bad_input(capsys):
    status, _, said = netassay(capsys, *QUICK, "--scheduler", "nonsense://127.0.0.1")
    assert (status, said) == (2, "netassay: No Dask scheduler answers at nonsense://127.0.0.1.\n")
