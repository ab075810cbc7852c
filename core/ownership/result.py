"""What an ownership test and the theft lab return."""

import math
from statistics import NormalDist
from typing import Any, Literal

from core.base.records import Array, Record
from core.base.result import Result
from core.data.reading import UNSETTLED, Reading
from core.ownership.config import LIKELY, ForecastConfig, LabConfig, Method, OwnershipConfig, SplitConfig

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
    waived: bool = False
    """It failed under a matching seal. The split is then known to be random, so the failure is chance."""

    @property
    def withholds(self) -> bool:
        return not self.passed and not self.waived

    def outline(self) -> dict[str, Any]:
        return self.model_dump(exclude={"reason", "remedy"} if self.passed else None)


class SealStatus(Record):
    state: Literal["matches", "differs", "absent"]
    statement: str
    digest: str | None = None


UNSEALED = SealStatus(
    state="absent",
    statement="The split has no seal. A verdict assumes that the examples were divided at random, before anybody had "
    "seen a suspect. Sets picked afterwards can frame an honest model, so a third party should not rely on it.",
)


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

    def standard_error(self, alpha: float) -> float:
        """Of the effect. `alpha` is the one that gave the interval."""
        return (self.interval[1] - self.effect) / -NormalDist().inv_cdf(alpha)

    def strength(self, alpha: float) -> float:
        """The effect in standard errors: z."""
        return self.effect / (self.standard_error(alpha) or math.inf)


class Judgement(Record):
    name: str
    role: Role
    verdict: Verdict
    evidence: dict[Method, Evidence]
    """Empty if the verdict was withheld before any query."""
    warning: str = ""
    """What is wrong with its answers. They then cannot be called inconclusive: the verdict is used or withheld."""
    detectable: float | None = None
    """For an inconclusive verdict, the smallest effect that the test would have found four times in five."""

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
            "checks": [check.outline() for check in self.checks],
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
                    "Could have seen": f"{suspect.detectable:+.2g}" if suspect.detectable else "",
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
            "detectable": judgement.detectable,
            "warning": judgement.warning,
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
    forecast: float | None = None
    """The chance of being caught that a forecast gives this theft."""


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
                "Forecast": "" if model.forecast is None else chance_text(model.forecast),
                "Right on private": f"{model.private_accuracy:.1%}",
                "Right on public": f"{model.public_accuracy:.1%}",
                "Agrees with victim": f"{model.agreement:.1%}",
            }
            for model in self.models
        ]


class Prospect(Record):
    """How one kind of copy would fare."""

    name: str
    description: str
    chance: float
    """That it would be called `used`, if it were the only suspect."""
    examples_needed: int | None
    """How many more examples, divided as these are, would make that likely. None if no realistic number would."""


class ForecastResult(Result):
    config: ForecastConfig
    reading: Reading = UNSETTLED
    basis: Literal["your model", "stand-in"]
    strength: float | None
    """That model's own advantage on the private set, in standard errors."""
    prospects: list[Prospect]
    """Empty if the sets could give no verdict, or if the model's answers make no sense."""
    checks: list[Check]
    seal: SealStatus

    @property
    def likely(self) -> list[Prospect]:
        return [prospect for prospect in self.prospects if prospect.chance >= LIKELY]

    def summary(self) -> dict[str, Any]:
        figures = self.model_dump(include={"basis", "strength", "prospects", "seal"})
        return super().summary() | figures | {"checks": [check.outline() for check in self.checks]}

    def details(self) -> list[dict[str, Any]]:
        return [
            {
                "Kind of copy": prospect.name,
                "How it is made": prospect.description,
                "Chance of proof": chance_text(prospect.chance),
                "More examples needed": _needed_text(prospect.examples_needed),
            }
            for prospect in self.prospects
        ]


def chance_text(chance: float) -> str:
    """In steps of five points, which is all that a forecast can bear."""
    return "over 95%" if chance > 0.95 else "under 5%" if chance < 0.05 else f"{5 * round(20 * chance)}%"


def _needed_text(examples: int | None) -> str:
    return "out of reach" if examples is None else f"about {examples:,}" if examples else "none"


class SplitResult(Result):
    config: SplitConfig
    digest: str
    """The SHA-256 of seal.json."""
    class_names: list[str]
    private_counts: list[int]
    public_counts: list[int]

    def summary(self) -> dict[str, Any]:
        sizes = {"private": sum(self.private_counts), "public": sum(self.public_counts)}
        return super().summary() | sizes | {"digest": self.digest}

    def details(self) -> list[dict[str, Any]]:
        rows = zip(self.class_names, self.private_counts, self.public_counts, strict=True)
        return [{"Class": name, "Private": private, "Public": public} for name, private, public in rows]
