"""Older runs keep their meaning."""

from pathlib import Path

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


def test_an_older_run_is_repeated_as_it_was_made():
    config = Run(Path(__file__).parents[1] / "product/stored/format-2/augment").request().config
    assert (config.equal, config.teacher) == ("steps", "same-network")
