"""The files that an assessment leaves for its user."""

from pathlib import Path

from core.base.exports import to_csv
from core.base.files import write_whole
from core.robustness.result import RobustnessResult


def write_scores(folder: Path, result: RobustnessResult) -> None:
    import pandas as pd

    write_whole(folder / "scores.csv", to_csv(pd.DataFrame(result.details())))
