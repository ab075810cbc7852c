"""Runs, uploads and classes have names that tell them apart."""

import io
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from core import InputError, load_data
from core.anomaly.config import AnomalyConfig
from core.anomaly.request import AnomalyRequest
from core.base.source_names import short_name, told_apart
from core.runs.workspace import Workspace
from dashboard.robustness.input_charts import maxima_figure
from dashboard.shared.charts import gallery, tick_labels
from dashboard.shared.names import run_names
from dashboard.shared.widgets.uploads import upload_titles
from dashboard.shared.wording import abridged
from dashboard.shell.report.comparison import differing_settings


@pytest.fixture
def twins(home):
    """Two uploads of one name, an hour apart."""
    files = [Workspace(home).store("data", {"private.csv": content}) for content in (b"a\n1\n", b"a\n2\n")]
    os.utime(files[0], (0, files[1].stat().st_mtime - 3600))
    return files


def test_files_uploaded_together_are_not_named_by_their_hash(home):
    Image.new("L", (8, 8)).save(picture := io.BytesIO(), "png")
    stored = Workspace(home).store("data", dict.fromkeys(["a.png", "b.png"], picture.getvalue()))
    assert AnomalyRequest(data=str(stored)).title() == load_data(stored).name == "a.png and 1 more"


def test_a_name_that_says_little_keeps_its_folder_or_suffix(home):
    assert short_name("/data/flowers/train") == "flowers/train"
    assert short_name(Workspace(home).store("data", {"train.csv": b"a"})) == "train.csv"
    assert short_name("sample:ownership/private") == "private"


def test_models_of_one_name_are_told_apart_by_their_files(twins):
    assert told_apart(["mlp", "mlp", "cnn"], ["v1/mlp.onnx", "v2/mlp.onnx", "cnn.pt"]) == [
        "mlp in v1",
        "mlp in v2",
        "cnn",
    ]
    assert told_apart(["mlp", "mlp"], ["mlp.onnx", "mlp.pt"]) == ["mlp.onnx", "mlp.pt"]
    assert told_apart(["net", "net"], [object(), "net.pt"]) == ["net no. 1", "net no. 2"]
    for names in (told_apart(["private"] * 2, twins), list(upload_titles(twins).values())):
        assert len(set(names)) == 2 and all(" of " in name for name in names)


def test_runs_of_one_title_are_named_by_what_differs(home, twins):
    requests = [AnomalyRequest(data=str(twins[0]), config=AnomalyConfig(seed=seed)) for seed in (1, 2)]
    runs = [
        Workspace(home).new_run(request)
        for request in (*requests, requests[1].model_copy(update={"data": str(twins[1])}))
    ]
    assert list(run_names(runs[:2]).values()) == ["private, seed 1", "private, seed 2"]
    assert len(set(run_names(runs).values())) == 3
    runs[0].rename("Friday")
    rows = differing_settings([runs[0], runs[2]])
    assert [row["Run"] for row in rows] == ["Friday", "private"] and rows[0]["Data"] != rows[1]["Data"]
    assert twins[0].parent.name not in str(rows)


def test_what_another_tab_deleted_stays_deleted(home):
    run = Workspace(home).new_run(AnomalyRequest(data="rows.csv"))
    run.delete()
    run.delete()
    with pytest.raises(InputError, match="has been deleted"):
        run.rename("again")
    assert not run.folder.exists()


def test_long_class_names_keep_what_tells_them_apart():
    names = ["Tomato___Late_blight", "Tomato___Leaf_Mold", "Tomato___Spider_mites Two-spotted_spider_mite"]
    assert tick_labels(names[:2]) == names[:2]
    assert tick_labels(names) == ["…Late_blight", "…Leaf_Mold", "…Spider_mites …ed_spider_mite"]
    assert names[2] in gallery([np.zeros((1, 4, 4))], names[2:], 1).html.replace("<wbr>", "")


@given(
    st.lists(st.text("ab_ ", max_size=4).map(lambda middle: f"{'x_' * 9}{middle}{'y' * 20}"), min_size=1, unique=True)
)
def test_shortened_names_never_become_alike(names):
    assert len(set(tick_labels(names))) == len(names)


def test_equal_slopes_are_one_narrow_bar():
    (bars,) = maxima_figure(np.full(50, 0.3), None).data
    assert (
        min(bars.x) > 0 and np.count_nonzero(bars.y) == 1 and bars.x[np.argmax(bars.y)] == pytest.approx(0.3, rel=0.02)
    )


def test_long_names_side_by_side_keep_their_ends_and_stay_apart():
    names = [f"Yours: efficientnet_plant_village_finetuned_final_really_v{number}.onnx" for number in (2, 3)]
    assert abridged(names) == ["Yours: efficientnet…al_really_v2.onnx", "Yours: efficientnet…al_really_v3.onnx"]
    alike_at_both_ends = [f"{'a' * 20}{middle}{'z' * 20}" for middle in "12"]
    assert abridged(alike_at_both_ends) == alike_at_both_ends
