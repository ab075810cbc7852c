"""What the page and the finding say is true at the edges too."""

import re

import numpy as np
import pytest

from core.augmentation import measures
from core.augmentation.standings import Standings
from dashboard.augmentation import image_charts
from dashboard.augmentation.view import fused_caption


def test_a_model_that_finds_nothing_overlaps_nothing():
    truth, nothing = np.zeros((2, 10, 10), np.uint8), np.eye(2)[0].reshape(1, 2, 1, 1) * np.ones((2, 2, 10, 10))
    truth[0, 0, :2] = 1
    tally = measures.tally(nothing, truth)
    assert (measures.percent(tally.sum(0)), measures.region_overlap(tally, truth)) == (49.5, 0)


def test_the_key_names_every_class_in_the_colour_of_its_pixels():
    names = ["background", *(f"<{number}>" for number in range(1, 21))]
    key = image_charts.masks_figure(np.zeros((1, 2, 2), np.uint8), {"Given": np.ones((21, 2, 2)) / 21}, names).html
    entries = re.findall(r"rgb\(([\d,]+)\)\">■</span> &lt;(\d+)&gt;", key)
    assert [int(name) for _, name in entries] == list(range(1, 21)) and len({colour for colour, _ in entries}) == 20
    for colour, name in entries:
        pixel = image_charts.overlay(np.zeros((1, 1, 1)), np.eye(20)[int(name) - 1].reshape(20, 1, 1)).ravel()
        assert 255 * pixel / 0.75 == pytest.approx([int(level) for level in colour.split(",")])


def test_at_weight_one_the_given_label_has_no_floor():
    assert "never less than 70%" in fused_caption(0.72, 0.3) and "teachers' label alone" in fused_caption(0.02, 1)


def test_the_finding_names_the_winner_at_equal_time_and_whose_model_it_is():
    standings = Standings({"cutmix": 16, "best": 13}, np.ones((2, 2)), False, {"cutmix": 5, "best": 5})
    assert standings.sentence("your model cnn").startswith(
        "At equal total time, the improved recipe wins: with it your model cnn gets 13.0%"
    )
