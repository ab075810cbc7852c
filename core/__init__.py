"""netassay's public Python API: a function for each question, the loaders, and their config and result types.

Each name is imported on first use, so that the command line and the dashboard start without PyTorch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "core.base.errors": ["InputError"],
    "core.base.progress": ["Progress"],
    "core.runs.spread": ["Spread"],
    "core.data.dataset": ["Dataset"],
    "core.data.load": ["load_data", "load_table"],
    "core.data.options": ["DataOptions", "SourceOptions"],
    "core.data.reading": ["Reading"],
    "core.models.card": ["model_card"],
    "core.models.classifier": ["Classifier"],
    "core.models.onnx.export": ["export_onnx"],
    "core.models.load": ["load_model"],
    "core.models.options": ["ModelOptions"],
    "core.models.pairing": ["load_pair"],
    "core.data.tables.table": ["Table"],
    "core.audit.api": ["audit_model"],
    "core.audit.config": ["AuditConfig"],
    "core.audit.result": ["AuditResult"],
    "core.anomaly.config": ["AnomalyConfig"],
    "core.anomaly.api": ["detect_anomalies"],
    "core.anomaly.estimator": ["AnomalyDetector"],
    "core.anomaly.result": ["AnomalyResult"],
    "core.augmentation.api": ["compare_augmentations"],
    "core.augmentation.config": ["AugmentConfig"],
    "core.augmentation.result": ["AugmentResult"],
    "core.augmentation.transform": ["PatchesAndLabels"],
    "core.checks.api": ["check_data"],
    "core.checks.config": ["CheckConfig"],
    "core.checks.result": ["CheckResult"],
    "core.ownership.config": ["ForecastConfig", "LabConfig", "OwnershipConfig", "SplitConfig"],
    "core.ownership.api": ["infer_ownership"],
    "core.ownership.forecast": ["forecast_ownership"],
    "core.ownership.lab": ["run_theft_lab"],
    "core.ownership.result": ["ForecastResult", "OwnershipResult"],
    "core.ownership.seal": ["Seal", "split_data"],
    "core.robustness.api": ["assess_robustness"],
    "core.robustness.config": ["RobustnessConfig"],
    "core.robustness.result": ["RobustnessResult"],
}
_MODULE_OF = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'core' has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
