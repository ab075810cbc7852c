"""The saved runs bear out what the demo's titles and stories say of them."""

from core.runs.run import SAMPLE_RUNS, Run
from dashboard.shell.story import STEPS
from tests.support.formulas import numbers_in


def told(sample):
    step = next(step for step in STEPS if step.sample == sample)
    return step.story, step.answer(Run(SAMPLE_RUNS / sample).result())


def test_the_change_is_too_faint_to_see():
    _, answer = told("flowers-robustness")
    assert answer.startswith("Less than anyone can see.") and numbers_in(answer)[0] < 2


def test_one_defence_works():
    _, answer = told("flowers-defences")
    assert "“hardened” helps" in answer and "“masked” does not help" in answer


def test_most_faults_are_caught():
    caught, faulty, alarms, good = numbers_in(told("flowers-anomaly")[1])
    assert (faulty, good) == (9, 31) and caught > faulty / 2 and alarms < good / 5


def test_most_of_the_labels_that_the_story_counts_are_found():
    story, answer = told("flowers-check")
    _, listed, found, planted = numbers_in(answer)
    assert [planted] == numbers_in(story) and found > 0.8 * max(listed, planted)


def test_the_winner_is_ahead_in_its_own_chart():
    _, answer = told("flowers-augment")
    improved, plain = numbers_in(answer)
    assert answer.startswith("The improved recipe wins") and improved < plain


def test_only_the_stolen_model_is_accused():
    _, answer = told("flowers-ownership")
    assert "“rival-a” was built from" in answer and "“rival-b” shows no sign" in answer
