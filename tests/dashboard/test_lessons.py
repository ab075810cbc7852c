"""Wherever the lessons' sliders stand, their formulas add up and their claims are true."""

import itertools
import re
from functools import cache
from importlib import import_module
from pathlib import Path
from statistics import median

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats

from core.base.norms import NORMS
from core.ownership.blind_walk import MOST_STEPS
from core.runs.run import SAMPLE_RUNS, Run
from dashboard.anomaly import lesson as anomaly
from dashboard.anomaly import lesson_words as anomaly_words
from dashboard.audit import lesson as audit
from dashboard.augmentation import lesson_words as augmentation_words
from dashboard.checks import lesson as checks
from dashboard.ownership import lesson as ownership
from dashboard.ownership import lesson_words as ownership_words
from dashboard.ownership import toy as votes
from dashboard.robustness import lesson as robustness
from dashboard.robustness import lesson_words as robustness_words
from dashboard.robustness import toy_defence, toy_photograph
from dashboard.robustness.toy import Plane, ball_outline
from dashboard.shell.topics import TOPICS
from tests.support.formulas import checked_result, numbers_in, value_of

plane = cache(Plane)


def slider(low, high, step):
    return st.integers(round(low / step), round(high / step)).map(lambda place: round(place * step, 6))


points, norms = st.tuples(slider(-1.8, 1.8, 0.05), slider(-1.8, 1.8, 0.05)), st.sampled_from(NORMS)


def test_the_reader_notices_a_formula_that_does_not_add_up():
    assert checked_result(r"x = \frac{3 \times 10^{-5} \cdot 2}{(4)^{1/2}} = 3 \times 10^{-5}") == 3e-5
    with pytest.raises(AssertionError):
        checked_result(r"P = \frac{0.000 \cdot 0.952}{0.000 \cdot 0.952 + 1 \cdot 0.024} = 0.006")


@given(st.integers(0, 4), st.integers(0, 16))
def test_a_photograph_changes_by_no_more_than_is_said(example, levels):
    model = toy_photograph.model()
    name, (image, _) = list(toy_photograph.examples().items())[example]
    result = toy_photograph.attack(image, levels)
    assert all(np.abs(seen.image.astype(int) - image).max() <= levels for seen in result)
    before, after, noisy = model.logits(torch.tensor(np.stack([seen.image for seen in result])) / 255).argmax(1)
    said = robustness_words.photograph(result, levels, model.class_names)
    assert model.class_names[before] == name
    assert (f"becomes “{model.class_names[after]}”" in said) == (after != before)
    assert ("makes it" in said) == (noisy != before)
    if levels >= 8:
        assert after != before and result.attacked.probabilities.max() > 0.99


@given(points, norms, slider(0.1, 1.5, 0.05))
@example((-0.6, 1.0), "2", 0.1)
def test_the_score_and_its_cone(point, norm, radius):
    look = plane().look(point, robustness.sampling(norm, radius))
    score, target = look.estimate.score, look.estimate.targets[0]
    assert checked_result(robustness_words.score_formula(look.estimate, radius)) == pytest.approx(score, rel=0.05)
    said, near = robustness_words.cone(look, radius), np.abs(look.along) <= radius
    beyond = (np.abs(look.margins - target.margin) - target.lipschitz * np.abs(look.along))[near].max()
    assert beyond < 1e-3 if "stays inside" in said else beyond > 0
    assert ("the score is R" in said) == (target.margin >= target.lipschitz * radius)
    truth, printed = numbers_in(said)
    assert ("too high" in said) == (printed > truth) == (score > look.true_distance)


@given(points, norms)
def test_the_truth_lies_between_the_printed_proof_and_attack(point, norm):
    found = plane().bracket(point, robustness.sampling(norm, 1.5))
    said = robustness_words.bracket(found)
    proof, attack, estimate = numbers_in(said)
    answers = plane().model.logits(
        torch.tensor(np.array([point, found.example, *ball_outline(point, proof, norm)])).float()
    )
    own, attacked, *proved = answers.argmax(1).tolist()
    assert set(proved) == {own} != {attacked}
    assert np.linalg.norm(found.example - np.float32(point), float(norm)) <= attack + 1e-6
    assert proof <= found.truth + 1e-5 and found.truth <= 1.005 * attack + 1e-5
    assert ("too cautious" in said, "too high" in said) == (estimate < proof, estimate > attack)


@given(slider(0, 0.5, 0.05), slider(0, 0.5, 0.05))
@example(0.25, 0.25)
def test_the_defence_is_tested_against_the_strongest_attack(attack, defence):
    def survivors(line):
        """A straight boundary is crossed, if at all, at a corner of the square."""
        corners = attack * np.array(list(itertools.product((-1, 1), repeat=2)))
        return int((((toy_defence.TEST.x[:, None] + corners) @ line.weights).T * toy_defence.TEST.y > 0).all(0).sum())

    scores = toy_defence.scores(attack, defence)
    plain, total, defended, *_ = numbers_in(robustness_words.defence(scores))
    assert (plain, defended) == (survivors(toy_defence.trained(0.0)), survivors(toy_defence.trained(defence)))
    assert (np.sign(toy_defence.TEST.x[:, 1]) == toy_defence.TEST.y).all(), "the second feature never errs"
    assert total == len(toy_defence.TEST.y) and scores.defended_on_old_attack >= defended
    if attack == defence == 0.25:
        assert scores.defended < scores.plain and defended > plain + 30


@pytest.mark.parametrize("count", robustness.BATCH_COUNTS)
def test_the_weibull_curve_ends_at_the_slope_of_the_score(count):
    found, radius = robustness.from_batches(count)
    assert checked_result(robustness_words.score_formula(found, radius)) == pytest.approx(found.score, rel=0.05)
    fit, said = found.targets[0].fit, robustness_words.weibull(found)
    printed = re.search(r"frac\{(.*) - y", robustness_words.weibull_formula(found))[1]
    assert value_of(printed) == pytest.approx(found.targets[0].lipschitz, rel=0.005)
    assert fit.location >= found.batch_maxima.max()
    _, _, _, ks, bootstrap, _ = numbers_in(said)
    assert ("fits poorly" in said) == (min(ks, bootstrap) < 0.05)


def test_the_faker_scores_highest_and_falls_like_the_plain_model():
    defended, faker, plain = (robustness.fashion(model, 3, 10, 16) for model in robustness.CONTESTANTS.values())
    assert [result.masked for result in (defended, faker, plain)] == [False, True, False]
    assert all(item.raw_score == faker.radius for item in faker.inputs)
    attacked = [median(item.attack_distance for item in result.inputs) for result in (faker, plain)]
    assert attacked[0] == pytest.approx(attacked[1], rel=0.3)


def checked_p(walks):
    formula, printed = ownership_words.t_formula(votes.gap(*walks)).split(r" \qquad p = ")
    test = stats.ttest_ind(*(own.scores for own in walks), equal_var=False, alternative="greater")
    assert checked_result(formula) == pytest.approx(test.statistic, rel=0.05)
    assert value_of(printed) == pytest.approx(test.pvalue, rel=0.01)
    return value_of(printed)


@given(st.booleans(), st.sampled_from(ownership.WIDTHS), st.integers(0, 99))
@example(True, max(ownership.WIDTHS), 99)
def test_the_verdict_follows_p_and_only_walks_that_cross_are_said_to(stolen, width, pair):
    model, sides, walks = ownership.walked(stolen, width)
    said, p = ownership_words.verdict(votes.gap(*walks)), checked_p(walks)
    assert said.endswith("used.") == (p < votes.ALPHA) and ("no further" in said) == (p >= 0.5)
    if not stolen or width == max(ownership.WIDTHS):
        assert said.endswith("inconclusive.")
    for own, walked in zip(sides, walks, strict=True):
        crossed = int((model.label(torch.tensor(walked.ends[pair])) != own.y[pair]).sum())
        said = ownership_words.walks_of("private", walked.steps[pair])
        if "wrong" in said:
            assert model.label(own.x[pair, None]) != own.y[pair]
        elif "none of" in said:
            assert (walked.steps[pair] > MOST_STEPS).all()
        else:
            count, total, step = numbers_in(said)
            assert count <= crossed and total - count == (walked.steps[pair] > MOST_STEPS).sum() and step <= MOST_STEPS


@given(st.sampled_from(list(ownership.FLAWS)), slider(0, 0.6, 0.05))
def test_an_honest_model_is_said_to_be_accused_only_when_it_is(flaw, share):
    _, sides, walks = ownership.framed(flaw, share)
    fairness = votes.fairness(*sides)
    said = ownership_words.framing(votes.gap(*walks), fairness, share)
    assert ("alone accuses it" in said) == (checked_p(walks) < votes.ALPHA)
    assert ("withholds" in said) == (not all(check.passed for check in fairness))
    assert ("is fair" in said) == (share == 0)


@given(slider(-1.9, 1.9, 0.05), slider(-1.2, 1.2, 0.05), st.sampled_from((0, *anomaly.SLOTS)))
def test_a_point_is_flagged_as_its_formula_says(across, up, slots):
    toy = anomaly.trained(slots)
    result = toy.reconstruct((across, up))
    error, sign, threshold = re.split(
        r" (>|\\le) ", anomaly_words.error_formula(result.error, toy.threshold).split(" = ")[2]
    )
    assert value_of(error) == pytest.approx(np.sum((result.rebuilt - (across, up)) ** 2) / 2, rel=0.01, abs=1e-9)
    assert (sign == ">") == (value_of(error) > value_of(threshold)) == (result.error > toy.threshold)
    for weight, slot in re.findall(r"([\d.]+)\\,m_\{(\d+)", anomaly_words.rebuilding_formula(result.weights)):
        assert float(weight) == pytest.approx(result.weights[int(slot) - 1], rel=0.05)


def test_with_one_or_two_slots_the_green_area_swells():
    areas = {slots: np.mean((toy := anomaly.trained(slots)).errors <= toy.threshold) for slots in anomaly.SLOTS}
    assert min(areas.pop(1), areas.pop(2)) > 2 * max(areas.values())


@given(st.integers(0, 10**6), slider(0, 1, 0.05), slider(0.25, 8, 0.25))
def test_the_mixing_formulas_give_the_bars(row, weight, temperature):
    labels = Run(SAMPLE_RUNS / "augment").result().labels
    row %= len(labels.given)
    given, mixed = labels.given[row], labels.mixed(row, weight, temperature)
    softened = checked_result(augmentation_words.softening_formula(labels.teacher[row], given, temperature))
    fused = checked_result(augmentation_words.fusing_formula(float(mixed["Teacher"][given]), weight))
    assert (softened, fused) == pytest.approx((mixed["Teacher"][given], mixed["Fused"][given]), abs=0.002)
    assert weight >= 0.5 or mixed["Fused"].argmax() == given


@given(st.floats(1e-12, 1), st.floats(1e-6, 0.5))
@example(0.00015, 0.048)
def test_the_weighing_of_a_label_is_bayes_rule(belief, rate):
    joint = np.array([belief, (1 - belief) / 2, (1 - belief) / 2]) * [1 - rate, rate / 2, rate / 2]
    printed = checked_result(augmentation_words.evidence_formula(belief, rate))
    assert printed == pytest.approx(joint[0] / joint.sum(), rel=0.05)


@settings(max_examples=4)
@given(slider(0, 150, 10))
@example(0)
def test_the_check_is_about_as_right_as_it_expects(planted):
    chance, is_wrong = checks.chances(planted)
    listed, expected, wrong = numbers_in(checks.outcome(chance, is_wrong))
    assert is_wrong.sum() == planted and wrong <= min(listed, planted)
    assert abs(expected - wrong) <= 3 + 0.15 * listed


@settings(max_examples=8)
@given(st.sampled_from((50, 100, 200, 500)), st.integers(0, 6))
@example(200, 0)
def test_the_simulated_model_has_lost_what_the_slider_says(examples, points):
    changes, closed = audit.trials(examples, points / 100)
    assert changes.mean() == pytest.approx(-points / 100, abs=4 * (0.06 / examples / len(changes)) ** 0.5)
    assert (changes[closed] < 0).all() and (points or closed.mean() <= 0.05)


def test_the_manual_answers_every_question():
    manual = " ".join((Path(__file__).parents[2] / "docs" / "teaching.md").read_text("utf-8").split())
    for topic in TOPICS:
        for title, questions in import_module(f"dashboard.{topic.name}.lesson_questions").QUESTIONS.items():
            assert title in manual and 2 <= len(questions) <= 3
            assert all(f"{question.text} | {question.right}" in manual for question in questions)
