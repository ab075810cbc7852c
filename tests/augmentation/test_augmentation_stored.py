"""A measure that is no longer taken stays readable in the runs that hold it."""

from core.augmentation.result import AugmentResult, Score
from core.runs.run import SAMPLE_RUNS, Run


def test_the_auroc_on_hard_images_stays_in_the_json_and_out_of_the_table(tmp_path):
    result = Run(SAMPLE_RUNS / "augment").result()
    result.arms["best"].scores["hard_auroc"] = Score(values=[85.9], interval=None)
    result.save(tmp_path / "result.json")
    opened = AugmentResult.load(tmp_path / "result.json")
    assert opened.summary()["arms"]["best"]["hard_auroc"] == [85.9]
    assert list(opened.details()[0]) == ["Recipe", "Top-1 error (%)", "Top-5 error (%)", "Seconds a repeat"]
    assert all(row.keys() == opened.details()[0].keys() for row in opened.details())
