import os

import numpy as np

from core.base.cache import LIMIT_VARIABLE, cache_in, read_cached, write_cached


def test_the_cache_keeps_to_its_limit_and_drops_what_was_used_longest_ago(home, monkeypatch):
    monkeypatch.setenv(LIMIT_VARIABLE, "0.00001")
    for number in range(30):
        write_cached("test", str(number), {"x": np.full(1000, number, np.uint8)})
        for path in (home / "cache/test").iterdir():
            os.utime(path, (0, path.stat().st_mtime - 1))
        assert read_cached("test", "0")["x"][0] == 0
        assert sum(path.stat().st_size for path in (home / "cache/test").iterdir()) <= 10_000
    assert read_cached("test", "29")["x"][0] == 29
    assert read_cached("test", "1") is None


def test_one_persons_cache_is_not_anothers(tmp_path):
    with cache_in(tmp_path):
        write_cached("test", "key", {"x": np.arange(6).reshape(2, 3).T})
        assert read_cached("test", "key")["x"].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert read_cached("test", "key") is None
