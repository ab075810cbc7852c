"""Files are whole or absent, and private where netassay keeps them."""

import errno
import os
import stat
from pathlib import Path

import numpy as np
import pytest

from core import InputError, Spread
from core.base.errors import explain
from core.base.files import replacing, write_whole
from core.base.records import Array, Record
from core.robustness.request import RobustnessRequest
from core.runs.workspace import Workspace

REQUEST = RobustnessRequest(model="sample:mlp", data="sample:fashion-mnist")


class Numbers(Record):
    values: Array


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def test_a_streamed_write_that_fails_leaves_the_old_file(tmp_path):
    write_whole(tmp_path / "a.csv", b"old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "a.csv") as draft, draft.open("wb") as file:
        file.write(b"ne")
        raise KeyboardInterrupt
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("a.csv", b"old")]


def test_a_replaced_file_keeps_its_permissions(tmp_path, usual_umask):
    (tmp_path / "a.csv").touch(0o600)
    write_whole(tmp_path / "a.csv", b"new")
    assert mode(tmp_path / "a.csv") == 0o600


def test_a_full_disk_does_not_pair_a_records_old_fields_with_new_arrays(tmp_path, monkeypatch):
    Numbers(values=np.zeros(2)).save(tmp_path / "a.json")
    write = Path.write_bytes

    def no_room_for_json(path, content):
        if content.startswith(b'{"format"'):
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content)

    monkeypatch.setattr(Path, "write_bytes", no_room_for_json)
    with pytest.raises(OSError):
        Numbers(values=np.ones(2)).save(tmp_path / "a.json")
    assert Numbers.load(tmp_path / "a.json").values.tolist() == [0, 0]


@pytest.mark.parametrize("name", ["b.json", "b.safetensors"])
def test_a_truncated_piece_is_named_and_computed_again(tmp_path, name):
    computed = []

    def work(shared, piece, progress):
        computed.append(piece)
        return Numbers(values=np.full(9, piece))

    spread = Spread(checkpoints=tmp_path)
    spread.map(work, None, {"a": 1, "b": 2}, Numbers)
    os.truncate(tmp_path / name, (tmp_path / name).stat().st_size - 3)
    with pytest.raises(InputError, match=f"^{name}"):
        Numbers.load(tmp_path / "b.json")
    assert spread.map(work, None, {"a": 1, "b": 2}, Numbers)["b"].values.tolist() == [2] * 9
    assert computed == [1, 2, 2]


def test_what_is_kept_in_the_home_is_private_and_the_users_own_folders_are_left_alone(home, usual_umask):
    home.chmod(0o755)
    (home / "runs").mkdir()
    run = Workspace(home).new_run(REQUEST)
    upload = Workspace(home).store("data", {"a.csv": b"1"})
    Workspace(home / "visitors" / "ann").new_run(REQUEST)
    for folder in ("cache/ownership", "datasets", "mine"):
        write_whole(home / folder / "file", b"1")
    private = [run.folder, upload.parent, *(path for path in home.iterdir() if path.name != "mine")]
    assert [mode(path) for path in private] == [0o700] * 7
    assert mode(home) == mode(home / "mine") == 0o755


def test_the_default_home_is_closed_as_a_whole(tmp_path, monkeypatch, usual_umask):
    monkeypatch.delenv("NETASSAY_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".netassay").mkdir()
    Workspace(tmp_path / ".netassay").new_run(REQUEST)
    assert mode(tmp_path / ".netassay") == 0o700


@pytest.mark.parametrize(
    ("error", "is_memory"),
    [
        (RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 9 bytes."), True),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"), True),
        (RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"), True),
        (RuntimeError("bad allocation"), True),
        (OSError(errno.ENOMEM, "Cannot allocate memory"), True),
        (RuntimeError("CUDA error: CUBLAS_STATUS_EXECUTION_FAILED"), False),
        (OSError(errno.ENOSPC, "No space left on device"), False),
    ],
)
def test_each_systems_words_for_a_lack_of_memory_are_known(error, is_memory):
    assert ("ran out of memory" in explain(error)) == is_memory
