"""From verdicts and checks to the sentences of a finding."""

from core.ownership.result import Check, Judgement, SealStatus

_PROVISOS = {
    "matches": "",
    "absent": ", provided that the unsealed split was random",
    "differs": ", provided that the split was random, although it does not match its seal",
}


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
