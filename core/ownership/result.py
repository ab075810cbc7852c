"""What an ownership test and the theft lab return."""

from typing import Any, Literal

from core.base.records import Array, Record
from core.base.result import Result
from core.data.reading import UNSETTLED, Reading
from core.ownership.config import LabConfig, Method, OwnershipConfig

Verdict = Literal["used", "inconclusive", "withheld"]
Role = Literal["suspect", "honest control", "trained control"]


class Check(Record):
    """One way in which the private and public sets might be told apart."""

    name: str
    passed: bool
    p_value: float | None = None
    reason: str
    remedy: str
    """With `reason`, what to tell the user if the check failed."""


class SealStatus(Record):
    state: Literal["matches", "differs", "absent"]
    statement: str
    digest: str | None = None


class Examples(Record):
    """The private examples on which a model stood out most."""

    values: Array
    """Images (n, C, H, W) as uint8, at most 64 pixels a side, or rows (n, D)."""
    labels: Array
    positions: Array
    """Where each is in the private set."""
    scores: Array


class Evidence(Record):
    """What one method saw of one model. A higher score always means "more like training data"."""

    p_value: float
    """Corrected for the number of suspects."""
    raw_p_value: float
    effect: float
    """The private examples' score less the public ones'."""
    interval: tuple[float, float]
    """Two-sided, at the confidence 1 − 2·alpha, and not corrected."""
    effect_size: float
    """The effect in standard deviations of the score: Cohen's d."""
    queries: int
    labels_only: bool
    scores: Array
    is_private: Array
    curve_sizes: Array
    curve_p_values: Array
    """The uncorrected p-value from the first `curve_sizes` examples."""
    grid: Array
    """The private mean less the public mean, for each class (rows) and each of `grid_columns`. NaN where empty."""
    grid_columns: list[str]
    telling: Examples


class Judgement(Record):
    name: str
    role: Role
    verdict: Verdict
    evidence: dict[Method, Evidence]
    """Empty if the verdict was withheld before any query."""

    @property
    def queries(self) -> int:
        return sum(evidence.queries for evidence in self.evidence.values())


class OwnershipResult(Result):
    config: OwnershipConfig
    reading: Reading = UNSETTLED
    suspects: list[Judgement]
    controls: list[Judgement]
    checks: list[Check]
    seal: SealStatus
    class_names: list[str]
    columns: list[str]

    def decisive(self, judgement: Judgement) -> Evidence | None:
        """The evidence behind a verdict. A withheld verdict has none, so that no p-value of it can be quoted."""
        return None if judgement.verdict == "withheld" else judgement.evidence.get(self.config.method)

    def summary(self) -> dict[str, Any]:
        return super().summary() | {
            "suspects": [self._outline(suspect) for suspect in self.suspects],
            "controls": [self._outline(control) | {"role": control.role} for control in self.controls],
            "checks": [
                check.model_dump(exclude={"reason", "remedy"} if check.passed else None) for check in self.checks
            ],
            "seal": self.seal.model_dump(),
        }

    def details(self) -> list[dict[str, Any]]:
        rows = []
        for suspect in self.suspects:
            evidence = self.decisive(suspect)
            rows.append(
                {
                    "Suspect": suspect.name,
                    "Verdict": suspect.verdict,
                    "p-value": f"{evidence.p_value:.2g}" if evidence else "",
                    "Effect (interval)": effect_text(evidence) if evidence else "",
                    "Queries": suspect.queries,
                }
            )
        return rows

    def _outline(self, judgement: Judgement) -> dict[str, Any]:
        figures = {"p_value", "raw_p_value", "effect", "interval", "effect_size"}
        evidence = self.decisive(judgement)
        methods = judgement.evidence if evidence else {}
        return {
            "name": judgement.name,
            "verdict": judgement.verdict,
            **(evidence.model_dump(include=figures) if evidence else dict.fromkeys(sorted(figures))),
            "queries": judgement.queries,
            "methods": {method: seen.model_dump(include=figures | {"queries"}) for method, seen in methods.items()},
        }


def effect_text(evidence: Evidence) -> str:
    low, high = evidence.interval
    return f"{evidence.effect:+.1f} ({low:+.1f} to {high:+.1f})"


class LabModel(Record):
    name: str
    role: Literal["victim", "stolen", "independent"]
    recipe: str
    private_accuracy: float
    public_accuracy: float
    agreement: float
    """The share of public examples on which it names the same class as the victim."""


class LabResult(Result):
    config: LabConfig
    reading: Reading = UNSETTLED
    models: list[LabModel]
    test: OwnershipResult
    """The default test on the stolen and the independent models."""

    def summary(self) -> dict[str, Any]:
        return super().summary() | {
            "models": [model.model_dump() for model in self.models],
            "test": self.test.summary(),
        }

    def details(self) -> list[dict[str, Any]]:
        verdicts = {suspect.name: suspect.verdict for suspect in self.test.suspects}
        return [
            {
                "Model": model.name,
                "Truth": model.role,
                "Verdict": verdicts.get(model.name, ""),
                "Right on private": f"{model.private_accuracy:.1%}",
                "Right on public": f"{model.public_accuracy:.1%}",
                "Agrees with victim": f"{model.agreement:.1%}",
            }
            for model in self.models
        ]
