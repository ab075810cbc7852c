"""From evidence to verdicts."""

from core.ownership.config import METHOD_NAMES, Method, OwnershipConfig
from core.ownership.result import Evidence, Judgement, Role, Verdict
from core.ownership.statistics import holm

Findings = dict[Method, Evidence]


def judge(found: dict[str, Findings], role: Role, config: OwnershipConfig) -> list[Judgement]:
    """Correct each method's p-values for the number of models, and let the chosen method decide."""
    corrected: dict[str, Findings] = {name: {} for name in found}
    for method in METHOD_NAMES:
        seen = {name: findings[method] for name, findings in found.items() if method in findings}
        p_values = holm([evidence.raw_p_value for evidence in seen.values()]) if seen else []
        for (name, evidence), p_value in zip(seen.items(), p_values, strict=True):
            corrected[name][method] = evidence.model_copy(update={"p_value": p_value})
    return [
        Judgement(name=name, role=role, verdict=_verdict(findings, config), evidence=findings)
        for name, findings in corrected.items()
    ]


def _verdict(findings: Findings, config: OwnershipConfig) -> Verdict:
    if config.method not in findings:
        return "withheld"
    return "used" if findings[config.method].p_value < config.alpha else "inconclusive"
