"""From verdicts, checks and chances to the sentences of a finding."""

from core.data import limits
from core.ownership.config import LIKELY, THIEFS_SHARE
from core.ownership.result import Check, Judgement, Prospect, SealStatus, chance_text

UNDETECTED = (
    "Even a model trained directly on the private set went undetected, so “inconclusive” says little here. More "
    "examples, or harder ones, would give the test more power."
)
ONE_SET = (
    "One set does not show what a model was trained on, so this forecast is for a stand-in that learnt from a random "
    "half of it. For your own model, give its training set and a set that it never saw."
)


def refusal(checks: list[Check]) -> str:
    """Why no verdict can be given and what to do about it, or "". A broken seal, then the plainest difference."""
    failed = sorted((check for check in checks if check.withholds), key=lambda check: check.p_value or 0)
    if not failed:
        return ""
    shown = failed[:2] if failed[0].p_value is None else failed[:1]
    return " ".join([*(check.reason for check in shown), failed[0].remedy])


def waivers(checks: list[Check]) -> list[str]:
    return [
        f"The check “{check.name}” failed, which chance does now and then. The seal shows that the split is random, "
        "so the verdicts stand."
        for check in checks
        if check.waived
    ]


def finding(suspects: list[Judgement], checks: list[Check], seal: SealStatus) -> str:
    if reason := refusal(checks):
        return f"No verdict: comparing these two sets could frame an honest model. {reason}"
    if not suspects:
        return "The two sets are alike, so the queries are ready to send to a suspect."
    used, others, withheld = (
        [suspect for suspect in suspects if suspect.verdict == verdict]
        for verdict in ("used", "inconclusive", "withheld")
    )
    sentences = [f"“{suspect.name}”: {suspect.warning}" for suspect in suspects if suspect.warning]
    if withheld:
        sentences.append(f"Until that is mended, there is no verdict on {_listed(withheld, len(suspects))}.")
    if used:
        proviso = "" if seal.state == "matches" else ", provided that the unsealed split was random"
        sentences.append(
            f"{_listed(used, len(suspects))} {'was' if len(used) == 1 else 'were'} built from the private data, "
            f"or from a model trained on it{proviso}."
        )
    if others:
        who = f"the other {len(others)}" if used and not withheld and others[1:] else _listed(others, len(suspects))
        sentences.append(
            f"The test is inconclusive for {who}: it found no clear sign of the data, which is not proof of innocence."
        )
    if detectable := max((suspect.detectable or 0 for suspect in others), default=0):
        sentences.append(could_have_seen(detectable))
    return " ".join(sentences)


def could_have_seen(detectable: float) -> str:
    points = f"{float(f'{detectable:.2g}'):g}"
    return f"It would probably have seen an advantage of {points} points on the private data, but not a smaller one."


def _listed(suspects: list[Judgement], total: int) -> str:
    if len(suspects) > 3:
        return f"{len(suspects)} of the {total} suspects"
    quoted = [f"“{suspect.name}”" for suspect in suspects]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))


def split_finding(private: int, public: int, digest: str) -> str:
    return (
        f"Train only on the {private:,} private examples, and keep the {public:,} public ones out of all training. "
        f"Before you train, publish the seal's SHA-256, or lodge it with a third party: {digest}"
    )


def split_notes(examples: int, units: int) -> list[str]:
    if units == examples:
        return []
    return [
        f"Copies, near copies and the examples of one group stay on one side. The {examples:,} examples form "
        f"{units:,} such sets, and a test uses one example of each."
    ]


def forecast_terms(thief_examples: int | None, private: int) -> str:
    return (
        f"The chances are estimates for a copy that is tested alone, from a thief who has "
        f"{thief_examples or THIEFS_SHARE * private:,} examples like yours. The theft lab makes real copies."
    )


def forecast_finding(prospects: list[Prospect], checks: list[Check], seal: SealStatus, *, by_stand_in: bool) -> str:
    if reason := refusal(checks):
        return f"A theft could not be proved with these two sets, as every verdict would be withheld. {reason}"
    whose = "a typical model trained on such data" if by_stand_in else "this model"
    unlikely = sorted((one for one in prospects if one.chance < LIKELY), key=lambda one: -one.chance)
    caught = len(prospects) - len(unlikely)
    share = "all" if not unlikely else f"{caught or 'none'} of the"
    sentences = [f"A test would probably catch {share} {len(prospects)} kinds of copy of {whose}."]
    if unlikely and caught:
        chances = [f"{one.name} ({chance_text(one.chance)})" for one in unlikely]
        sentences.append(f"The chance is lower for {limits.some(chances)}.")
    if needed := [one.examples_needed for one in unlikely if one.examples_needed]:
        sentences.append(
            f"Retraining with about {max(needed):,} more examples, divided in the same way, would probably catch "
            f"{caught + len(needed)} of them."
        )
    elif unlikely:
        sentences.append("It remembers too little of its data for more examples to be likely to change that.")
    if seal.state != "matches":
        sentences.append("To convince a third party, seal a random split before you train: netassay split does that.")
    return " ".join(sentences)
