from pathlib import Path
from statistics import median

import pytest

from core.robustness.wording.findings import finding_of
from core.runs.run import SAMPLE_RUNS, Run
from dashboard.robustness.charts import compared, exhibits

EARLIER = Run(Path(__file__).parents[1] / "product/stored/robustness")


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("robustness", "Each input: proved, estimated and attacked"),
        ("robustness-defended", "How large a change it takes"),
        ("robustness-budgets", "Accuracy at each budget"),
        ("robustness-damage", "What the damage looks like"),
    ],
)
def test_each_kind_of_result_has_its_charts_and_can_be_set_beside_itself(name, title):
    result = Run(SAMPLE_RUNS / name).result()
    assert title in [shown.title for shown in exhibits(result)]
    assert "no clear difference" in compared([result, result], ["one", "other"])[0].caption


def test_an_earlier_run_claims_no_proof_and_no_ranking():
    result = EARLIER.result()
    shown = list(exhibits(result))
    assert "Run it again" in shown[0].caption
    assert not any("Proved" in (trace.name or "") for each in shown for trace in getattr(each.figure, "data", ()))
    assert "too weak to rank" in compared([result, result], ["one", "other"])[0].caption


def test_a_lower_bound_says_how_little_may_do_and_gives_no_comfort():
    result = Run(SAMPLE_RUNS / "robustness").result()
    estimate, proof = (255 * median(getattr(item, name) for item in result.counted) for name in ("score", "certified"))
    expected = f"as little as {estimate:.2g} (CLEVER's estimate), but provably no less than {int(10 * proof) / 10}."
    assert expected in finding_of(result)
