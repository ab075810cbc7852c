"""From evidence to verdicts, and from verdicts to a sentence."""

from core.ownership.config import METHOD_NAMES, Method, OwnershipConfig
from core.ownership.result import Check, Evidence, Judgement, Role, SealStatus, Verdict
from core.ownership.statistics import holm

Findings = dict[Method, Evidence]
_PROVISOS = {
    "matches": "",
    "absent": ", provided that the unsealed split was random",
    "differs": ", provided that the split was random, although it does not match its seal",
}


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


def refusal(checks: list[Check]) -> str:
    """Why no verdict can be given and what to do about it, or "" if every check passed."""
    failed = sorted((check for check in checks if not check.passed), key=lambda check: check.p_value or 0)
    return f"{failed[0].reason} {failed[0].remedy}" if failed else ""


def finding(suspects: list[Judgement], checks: list[Check], seal: SealStatus) -> str:
    if reason := refusal(checks):
        return f"No verdict: comparing these two sets could frame an honest model. {reason}"
    if not suspects:
        return "The two sets are alike, so the queries are ready to send to a suspect."
    used = [suspect.name for suspect in suspects if suspect.verdict == "used"]
    others = [suspect.name for suspect in suspects if suspect.verdict != "used"]
    sentences = []
    if used:
        sentences.append(
            f"{_listed(used, len(suspects))} {'was' if len(used) == 1 else 'were'} built from the private data, "
            f"or from a model trained on it{_PROVISOS[seal.state]}."
        )
    if others:
        who = f"the other {len(others)}" if used and len(others) > 1 else _listed(others, len(suspects))
        sentences.append(
            f"The test is inconclusive for {who}: it found no clear sign of the data, which is not proof of innocence."
        )
    return " ".join(sentences)


def _listed(names: list[str], total: int) -> str:
    if len(names) > 3:
        return f"{len(names)} of the {total} suspects"
    quoted = [f"“{name}”" for name in names]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))
