"""What the robustness lessons say. Each sentence and formula is made from the numbers on show."""

from collections.abc import Sequence

import numpy as np

from core.robustness.clever.score import Estimate, capped_score
from dashboard.robustness.toy import Bracket, Look
from dashboard.robustness.toy_defence import Scores
from dashboard.robustness.toy_photograph import Attacked, Seen
from dashboard.shared.formulas import in_order, latex, plain_number, rounded_outwards, worked


def answer(seen: Seen, names: Sequence[str]) -> str:
    confidence = float(seen.probabilities.max())
    return f"{names[seen.answer]}, {'over 99%' if confidence > 0.99 else f'{confidence:.0%}'}"


def photograph(result: Attacked, levels: int, names: Sequence[str]) -> str:
    before, after, noisy = (names[seen.answer] for seen in result)
    if not levels:
        return f"The model says “{before}”. Move the slider to change the photograph."
    size = f"at most {levels} {'level' if levels == 1 else 'levels'} of 255"
    if after == before:
        attack = f"With each colour of each pixel moved by {size}, this attack fails: the model still says “{before}”."
    else:
        attack = f"With each colour of each pixel moved by {size}, “{before}” becomes “{after}”."
    if noisy == before:
        return f"{attack} Random noise of that size does not change the answer."
    return f"{attack} Random noise of that size makes it “{noisy}”."


def score_formula(estimate: Estimate, radius: float) -> str:
    target = estimate.targets[0]
    lead, slope, cap, score = worked(capped_score, target.margin, target.lipschitz, radius, digits=2)
    return (
        r"\text{CLEVER} = \min\left(\frac{\text{lead}}{\text{steepest slope}}, R\right)"
        rf" = \min\left(\frac{{{lead}}}{{{slope}}}, {cap}\right) = {score}"
    )


def cone(look: Look, radius: float) -> str:
    score, truth = look.estimate.score, look.true_distance
    sentences = ["The cone is how fast the lead could change at CLEVER's steepest slope. It holds only within R."]
    if look.leaves_cone(radius):
        sentences.append("Here the curve leaves it, because the sampling missed the steepest slope.")
    else:
        sentences.append("Within R, the curve stays inside it.")
    if score >= radius:
        sentences.append("The cone does not reach zero within R, so the score is R.")
    else:
        sentences.append("The score is where the cone reaches zero.")
    printed_score, printed_truth = (plain_number(value, in_order(score, truth)) for value in (score, truth))
    verdict = "too high" if score > truth else "on the safe side"
    sentences.append(f"The true distance is {printed_truth}, so the score of {printed_score} is {verdict}.")
    return " ".join(sentences)


def bracket(found: Bracket) -> str:
    proof, estimate, attack = rounded_outwards(found.proof, found.estimate, found.attack)
    sentences = [f"It is proved that no change under {proof} flips the answer."]
    if np.isfinite(attack):
        sentences.append(f"The attack flips it with at most {attack}, so the smallest change lies between the two.")
    else:
        sentences.append("The attack found no change that does, which proves nothing.")
    if estimate < proof:
        sentences.append(f"CLEVER estimates {estimate}, which the proof shows to be too cautious.")
    elif estimate > attack:
        sentences.append(f"CLEVER estimates {estimate}, which the attack shows to be too high.")
    else:
        sentences.append(f"CLEVER estimates {estimate}, which neither of them contradicts.")
    return " ".join(sentences)


def defence(scores: Scores) -> str:
    """The counts are of 100 test points."""
    sentences = [
        f"Under attack, the plain model gets {scores.plain_attacked} of 100 points right, and the retrained one "
        f"{scores.defended_attacked}."
    ]
    if scores.defended < scores.plain:
        sentences.append(
            f"The price: with no attack it gets {scores.defended}, where the plain one gets {scores.plain}."
        )
    else:
        sentences.append(f"With no attack they get {scores.plain} and {scores.defended}.")
    if scores.defended_on_old_attack > scores.defended_attacked:
        sentences.append(
            f"Testing it on the old attack's points would flatter it, with {scores.defended_on_old_attack}."
        )
    return " ".join(sentences)


def weibull_formula(estimate: Estimate) -> str:
    """For an estimate that has a fit."""
    fit = estimate.targets[0].fit
    assert fit
    return (
        rf"G(y) = \exp\left(-\left(\frac{{{latex(fit.location)} - y}}{{{latex(fit.scale)}}}\right)"
        rf"^{{{latex(fit.shape)}}}\right)"
    )


def weibull(estimate: Estimate) -> str:
    opening = "These are slopes of the sample MLP around one image."
    fit = estimate.targets[0].fit
    if fit is None or estimate.bootstrap_p is None:
        return f"{opening} Most batches gave the same steepest slope, so there is nothing to fit, and that one is used."
    low, high = map(plain_number, estimate.interval)
    ks, bootstrap = (plain_number(p, in_order(p, 0.05)) for p in (fit.ks_p, estimate.bootstrap_p))
    if min(fit.ks_p, estimate.bootstrap_p) < 0.05:
        meaning = "A value under 0.05 says that the curve fits poorly."
    else:
        meaning = "Values over 0.05 say only that the curve is not contradicted, and not that the model is safe."
    return (
        f"{opening} The score's 95% interval is {low} to {high}. The K-S p-value is {ks}, and the stricter bootstrap "
        f"one {bootstrap}. {meaning}"
    )
