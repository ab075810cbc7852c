from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core import ForecastConfig, ForecastResult, forecast_ownership
from core.ownership.config import LIKELY
from core.ownership.prospects import Setting, prospects
from core.ownership.thefts import THEFTS

settings = st.builds(Setting, st.just(500), st.just(500), st.integers(0, 2), st.none() | st.just(900), st.booleans())


@given(settings)
def test_a_model_that_shows_nothing_leaves_only_the_risk_of_a_false_accusation(setting):
    found = prospects(0, setting, 0.01)
    assert [one.chance for one in found] == pytest.approx([0.01] * 6)
    assert {one.examples_needed for one in found} == {None}


@given(st.floats(0, 30), settings)
def test_chances_rise_with_the_strength_and_examples_are_needed_only_below_likely(strength, setting):
    for weaker, stronger in zip(*(prospects(z, setting, 0.01) for z in (strength, strength + 1)), strict=True):
        assert weaker.chance <= stronger.chance <= 1
        assert (weaker.examples_needed == 0) == (weaker.chance >= LIKELY)


def test_a_model_that_remembers_has_better_prospects_than_one_that_does_not(private, public, thief, rival, tmp_path):
    remembering, forgetful = (forecast_ownership(model, private, public) for model in (thief, rival))
    assert [one.name for one in remembering.likely] == list(THEFTS) and "catch all 6" in remembering.finding
    assert not forgetful.likely and "none of the 6" in forgetful.finding
    few = forecast_ownership(thief, private, public, ForecastConfig(thief_examples=20))
    assert {one.name for one in few.likely} == set(THEFTS) - {"extracted-probabilities", "extracted-labels"}
    remembering.save(tmp_path / "result.json")
    assert ForecastResult.load(tmp_path / "result.json").summary() == remembering.summary()


def test_parts_stand_for_the_two_sets_and_one_plain_set_gets_a_stand_in(private, public, thief):
    parts = {"x_train": private.x, "y_train": private.y, "x_test": public.x, "y_test": public.y}
    by_parts, alone = forecast_ownership(thief, parts), forecast_ownership(thief, private)
    assert (by_parts.basis, len(by_parts.likely)) == ("your model", 6)
    assert (alone.basis, len(alone.prospects)) == ("stand-in", 6) and "stand-in" in alone.notes[0]


def test_unfair_sets_and_senseless_answers_get_no_chances(private, public, thief):
    unfair = forecast_ownership(thief, private, replace(public, x=public.x * 2))
    constant = forecast_ownership(lambda x: np.zeros(len(x), int), private, public)
    assert not unfair.prospects and "would be withheld" in unfair.finding
    assert not constant.prospects and "same answer" in constant.finding
