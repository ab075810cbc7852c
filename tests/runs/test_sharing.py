"""Several people on one worker and one disk."""

import os
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core import InputError, RobustnessConfig
from core.base.cache import cache_folder, cache_in, read_cached, write_cached
from core.base.files import folder_bytes, write_whole
from core.robustness.request import RobustnessRequest
from core.runs import worker
from core.runs.helpers import HelperPool
from core.runs.limits import VisitorLimits
from core.runs.queue import JobQueue
from core.runs.run import Run
from core.runs.turns import Entry, Turns
from core.runs.workspace import Workspace
from tests.support.waiting import wait_for


def request(limit, **settings):
    config = RobustnessConfig(proof="never", **settings)
    return RobustnessRequest(model="sample:mlp", data="sample:fashion-mnist", limit=limit, config=config)


SHORT, ENDLESS = request(1, batches=4, batch_size=4), request(2000, preset="paper")


def entry(person, number, **more):
    return Entry(Run(Path(person, "runs", str(number))), **more)


def person(entry):
    return entry.workspace.folder.name


@given(st.text("abcd", min_size=1, max_size=12))
def test_people_take_turns_in_the_order_that_they_are_shown(people):
    turns = Turns()
    turns.waiting += [entry(name, number) for number, name in enumerate(people)]
    shown = turns.in_order()
    taken = [turns.take() for _ in people]
    assert taken == shown
    everybody = list(dict.fromkeys(people))
    assert list(map(person, taken[: len(everybody)])) == everybody
    for name in everybody:
        numbers = [int(one.run.id) for one in taken if person(one) == name]
        assert numbers == sorted(numbers)


def test_a_run_makes_way_only_for_another_persons_new_run():
    turns, current = Turns(), entry("a", 0)
    turns.waiting += [entry("a", 1), entry("b", 2, made_way=True), entry("b", 3)]
    assert not turns.holds_up_a_new_run(current)
    turns.waiting.append(entry("c", 4))
    assert turns.holds_up_a_new_run(current)


def test_a_long_run_makes_way_comes_back_and_meets_its_limits(home):
    ada, ben = (Workspace(home / "visitors" / name) for name in ("ada", "ben"))
    queue = JobQueue(limits=VisitorLimits(turn_minutes=0.005, run_minutes=1, disk_gb=0.01))
    try:
        long, later, short = ada.new_run(ENDLESS), ada.new_run(ENDLESS), ben.new_run(SHORT)
        for run in (long, later):
            queue.submit(run)
        wait_for(lambda: queue.line()[0].seconds >= 1)
        assert long.status().state == "running"
        queue.submit(short)
        wait_for(lambda: short.status().state == "done" and long.status().state == "running")
        assert [one.run for one in queue.line()] == [long, later]
        queue.cancel(later)

        write_whole(ada.cache / "large", bytes(11_000_000))
        wait_for(lambda: not (ada.cache / "large").exists())
        assert long.status().active
        queue.line()[0].seconds += 60
        wait_for(lambda: "stops a visitor's run after 1 min" in long.status().message)

        write_whole(long.folder / "files" / "large", bytes(11_000_000))
        queue.submit(long)
        wait_for(lambda: "gives each visitor 10 MB" in long.status().message)
    finally:
        queue.close()


def test_a_full_workspace_gives_up_its_cache_and_then_refuses(home):
    own = Workspace(home / "visitors" / "ada", 10_000)
    write_whole(own.cache / "features", bytes(6000))
    first = own.store("data", {"a.csv": bytes(6000)})
    assert folder_bytes(own.folder) == 6000
    assert own.store("data", {"a.csv": bytes(6000)}) == first
    with pytest.raises(InputError, match="Delete some"):
        own.store("data", {"b.csv": bytes(6000)})
    own.forget(first)
    own.store("data", {"b.csv": bytes(6000)})


def test_each_visitor_has_a_cache_that_goes_with_what_they_delete(home, monkeypatch):
    monkeypatch.setattr(worker, "execute", lambda run: write_cached("kind", "key", {"x": np.ones(3)}))
    ada, ben = (Workspace(home / "visitors" / name) for name in ("ada", "ben"))

    def is_cached(workspace):
        with cache_in(workspace.cache):
            return read_cached("kind", "key") is not None

    run, upload = ada.new_run(SHORT), ada.store("data", {"a.csv": b"1"})
    for delete in (partial(ada.forget, upload), partial(ada.delete, run)):
        worker._do("execute", str(run.folder))
        assert list(map(is_cached, (ada, ben, Workspace(home)))) == [True, False, False]
        delete()
        assert not is_cached(ada)


def test_work_for_a_page_is_done_elsewhere_and_within_limits(home):
    pool, ada = HelperPool(), Workspace(home / "visitors" / "ada")

    def call(work, seconds=60):
        return pool.call(work, ada, most_seconds=seconds, most_bytes=3e8)

    helper = call(os.getpid)
    assert call(cache_folder) == ada.cache
    with pytest.raises(InputError, match="ZeroDivisionError"):
        call(partial(divmod, 1, 0))
    assert call(os.getpid) == helper != os.getpid()
    with pytest.raises(InputError, match=r"over 0\.3 GB of memory"):
        call(partial(exec, "import time; held = b'x' * 400_000_000; time.sleep(60)"))
    assert not psutil.pid_exists(helper)
    with pytest.raises(ChildProcessError, match="stopped abruptly"):
        call(partial(os._exit, 1))
    with pytest.raises(TimeoutError):
        call(partial(time.sleep, 60), seconds=0.1)
