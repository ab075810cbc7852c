"""The detector with scikit-learn's and PyOD's conventions."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from core.anomaly.config import AnomalyConfig
from core.anomaly.detector import Detector
from core.anomaly.explanations import explain, with_identifiers
from core.anomaly.fitting import cross_fit, fit_normal
from core.anomaly.needs import needs_of
from core.anomaly.result import Explanation
from core.base.devices import choose_device
from core.base.files import locate
from core.base.settings import Device
from core.data.options import AS_FOUND, DataOptions
from core.data.sources import Source
from core.data.together import Input, read_items


class AnomalyDetector(BaseEstimator):
    """MemAAE for arrays, data frames, files and images. Higher scores are more abnormal, and 1 labels an anomaly.

    With `mixed`, the training data may hold anomalies, and `decision_scores_` scores each item with a model that did
    not train on it. Otherwise all of it is taken as normal.
    """

    def __init__(
        self, config: AnomalyConfig | None = None, options: DataOptions = AS_FOUND, mixed: bool = False
    ) -> None:
        self.config, self.options, self.mixed = config, options, mixed

    def fit(self, X: Source, y: Any = None) -> Self:
        """`y` is ignored. Sets `threshold_`, and `decision_scores_` and `labels_` for the training data."""
        config = self.config or AnomalyConfig()
        (items,) = read_items([Input(X, self.options, "train")], needs_of(config.normal))
        if self.mixed:
            folds, self.decision_scores_ = cross_fit(items, config, {})
            self._adopt(folds[0].detector)
        else:
            self._adopt(fit_normal(items, np.arange(len(items)), config))
            self.decision_scores_ = self.detector_.score(items)
        self.labels_ = (self.decision_scores_ > self.threshold_).astype(int)
        return self

    def decision_function(self, X: Source) -> np.ndarray:
        check_is_fitted(self)
        return self.detector_.score(self.detector_.read(X, self.options))

    def predict(self, X: Source) -> np.ndarray:
        return (self.decision_function(X) > self.threshold_).astype(int)

    def explain(self, X: Source, positions: Any) -> list[Explanation]:
        """Why the items at these positions got their scores."""
        check_is_fitted(self)
        items = self.detector_.read(X, self.options)
        return with_identifiers(explain(self.detector_, items, np.atleast_1d(positions)), items)

    def save(self, path: str | Path) -> None:
        check_is_fitted(self)
        detector = self.detector_
        if self.threshold_ != detector.threshold:
            detector = replace(detector, chosen_threshold=self.threshold_)
        detector.save(Path(path))

    @classmethod
    def load(cls, path: str | Path, device: Device = "auto") -> Self:
        detector = Detector.load(locate(path), choose_device(device))
        loaded = cls(AnomalyConfig(false_alarm_rate=detector.false_alarm_rate, device=device))
        loaded._adopt(detector)
        return loaded

    def _adopt(self, detector: Detector) -> None:
        self.detector_ = detector
        self.threshold_ = detector.threshold
