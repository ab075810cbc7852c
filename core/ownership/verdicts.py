"""From evidence to verdicts."""

from collections.abc import Mapping

from core.ownership.config import METHOD_NAMES, Method, OwnershipConfig
from core.ownership.result import Evidence, Judgement, Role
from core.ownership.statistics import detectable_effect, holm

Findings = dict[Method, Evidence]


def judge(
    found: dict[str, Findings], role: Role, config: OwnershipConfig, warnings: Mapping[str, str] | None = None
) -> list[Judgement]:
    """Correct each method's p-values for the number of models, and let the chosen method decide.

    warnings: by name, what is wrong with a model's answers. It could hide a theft, so it rules out `inconclusive`.
    """
    corrected: dict[str, Findings] = {name: {} for name in found}
    for method in METHOD_NAMES:
        seen = {name: findings[method] for name, findings in found.items() if method in findings}
        p_values = holm([evidence.raw_p_value for evidence in seen.values()]) if seen else []
        for (name, evidence), p_value in zip(seen.items(), p_values, strict=True):
            corrected[name][method] = evidence.model_copy(update={"p_value": p_value})
    deciding = {name: findings[config.method] for name, findings in corrected.items() if config.method in findings}
    used = {name for name, evidence in deciding.items() if evidence.p_value < config.alpha}
    judged = []
    for name, findings in corrected.items():
        warning = (warnings or {}).get(name, "")
        judgement = Judgement(name=name, role=role, verdict="withheld", evidence=findings, warning=warning)
        if name in used:
            judgement = judgement.model_copy(update={"verdict": "used"})
        elif name in deciding and not warning:
            level = config.alpha / (len(deciding) - len(used))
            detectable = detectable_effect(deciding[name].standard_error(config.alpha), level)
            judgement = judgement.model_copy(update={"verdict": "inconclusive", "detectable": detectable or None})
        judged.append(judgement)
    return judged
