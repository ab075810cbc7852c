import numpy as np
import pytest
import torch

from core import RobustnessConfig, assess_robustness
from core.base.norms import NORMS
from dashboard.robustness.toy import Plane, ball_outline


@pytest.fixture(scope="module")
def plane():
    return Plane()


@pytest.mark.parametrize("norm", NORMS)
def test_the_lessons_true_distance_is_the_largest_ball_of_one_class(plane, norm):
    point, config = (-0.6, 1.0), RobustnessConfig(norm=norm, radius=1, preset="quick")
    look = plane.look(point, config)

    def classes_on_edge(radius):
        return set(plane.model.logits(torch.tensor(ball_outline(point, radius, norm))).argmax(1).tolist())

    assert classes_on_edge(0.98 * look.true_distance) == {look.predicted}
    assert classes_on_edge(1.03 * look.true_distance) == {0, 1}
    assert 0 < look.estimate.targets[0].score <= look.true_distance
    attacked = assess_robustness(plane.model, np.float32([point]), config).inputs[0]
    assert attacked.attack_distance >= 0.99 * look.true_distance
