"""The detector with scikit-learn's and PyOD's conventions."""

import math
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from core.anomaly.config import AnomalyConfig
from core.anomaly.detector import Detector, Items
from core.anomaly.explanations import explain, with_identifiers
from core.anomaly.fitting import cross_fit, fit_normal
from core.anomaly.inputs import to_learn_from
from core.anomaly.needs import needs_of
from core.anomaly.result import Explanation
from core.anomaly.wording import WITHOUT_ENCODER
from core.base.devices import choose_device
from core.base.errors import InputError
from core.base.files import locate
from core.base.settings import Device
from core.data.options import AS_FOUND, DataOptions
from core.data.sources import Source
from core.data.together import Input, read_items
from core.models.pretrained.names import DEFAULT_ENCODER


class AnomalyDetector(BaseEstimator):
    """MemAAE for arrays, data frames, files and images. Higher scores are more abnormal, and 1 labels an anomaly.

    With `mixed`, the training data may hold anomalies, and `decision_scores_` scores each item with a model that did
    not train on it. Otherwise all of it is taken as normal. `contamination` is PyOD's: the training data is mixed, and
    the threshold flags that share of it.
    """

    def __init__(
        self,
        config: AnomalyConfig | None = None,
        options: DataOptions | None = None,
        mixed: bool = False,
        contamination: float | None = None,
    ) -> None:
        self.config, self.options, self.mixed, self.contamination = config, options, mixed, contamination

    def fit(self, X: Source, y: Any = None) -> Self:
        """`y` is ignored. Sets `threshold_`, and `decision_scores_` and `labels_` for the training data."""
        if self.contamination is not None and not 0 < self.contamination <= 0.5:
            raise InputError(f"contamination must be above 0 and at most 0.5, and not {self.contamination}.")
        config, source = self.config or AnomalyConfig(), Input(_as_source(X), self.options or AS_FOUND, "train")
        inputs, (items,) = to_learn_from(lambda config: read_items([source], needs_of(config)), config)
        if inputs.lacks_encoder:
            warnings.warn(WITHOUT_ENCODER, stacklevel=2)
        if self.mixed or self.contamination:
            folds, self.decision_scores_ = cross_fit(items, config, {}, features=inputs.features)
            self._adopt(folds[0].detector)
        else:
            self._adopt(fit_normal(items, np.arange(len(items)), config, features=inputs.features))
            self.decision_scores_ = self.detector_.score(items)
        if self.contamination:
            self.threshold_ = float(np.quantile(self.decision_scores_, 1 - self.contamination))
        self.labels_ = (self.decision_scores_ > self.threshold_).astype(int)
        return self

    def fit_predict(self, X: Source, y: Any = None) -> np.ndarray:
        return self.fit(X).labels_

    def decision_function(self, X: Source) -> np.ndarray:
        items = self._read(X)
        return self.detector_.score(items)

    def predict(self, X: Source) -> np.ndarray:
        return (self.decision_function(X) > self.threshold_).astype(int)

    def explain(self, X: Source, positions: Any) -> list[Explanation]:
        """Why the items at these positions got their scores."""
        items = self._read(X)
        return with_identifiers(explain(self.detector_, items, np.atleast_1d(positions)), items)

    def save(self, path: str | Path) -> None:
        check_is_fitted(self)
        detector = self.detector_
        if self.threshold_ != detector.threshold:
            detector = replace(detector, chosen_threshold=self.threshold_)
        detector.save(Path(path))

    @classmethod
    def load(cls, path: str | Path, device: Device = "auto", encoder: str = DEFAULT_ENCODER) -> Self:
        """`encoder` is needed only by a detector for photographs whose pretrained network came from a folder."""
        detector = Detector.load(locate(path), choose_device(device)).with_encoder(encoder)
        loaded = cls(AnomalyConfig(false_alarm_rate=detector.false_alarm_rate, device=device, encoder=encoder))
        loaded._adopt(detector)
        return loaded

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _read(self, X: Source) -> Items:
        check_is_fitted(self)
        # Columns are matched by name and extra ones are ignored, but an array's columns have only their places.
        if isinstance(X, np.ndarray) and X.ndim == 2 and self.detector_.encoding and X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, "
                f"but AnomalyDetector is expecting {self.n_features_in_} features as input."
            )
        return self.detector_.read(_as_source(X), self.options or AS_FOUND, self.config or AnomalyConfig())

    def _adopt(self, detector: Detector) -> None:
        self.detector_ = detector
        self.threshold_ = detector.threshold
        self.n_features_in_ = len(detector.reading.columns) or math.prod(detector.reading.image_shape or ())


def _as_source(X: Source) -> Source:
    """scikit-learn's transformers also hand on sparse matrices, and arrays that mix numbers with text."""
    if sparse.issparse(X):
        return sparse.csr_array(X).toarray()
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype == object:
        return pd.DataFrame(X, columns=[f"x{place + 1}" for place in range(X.shape[1])]).infer_objects()
    return X
