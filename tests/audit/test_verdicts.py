"""Each planted flaw turns its own line, and no other."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix

from core import AnomalyConfig, AuditConfig, AuditResult, audit_model
from core.audit.exports import markdown
from core.audit.rules import CHECKS
from core.models.classifier import Classifier
from dashboard.audit.topic import AUDIT
from tests.audit import shapes

BUT_THEFT = tuple(name for name in CHECKS if name != "theft")


def audit(model, data, only=BUT_THEFT, **settings):
    return audit_model(model, data, AuditConfig(time_budget=1e5, only=only, **settings))


def wanting(result):
    assert {verdict.name for verdict in result.checks if verdict.status != "skipped"} >= {"attack", "abnormal"}
    return {verdict.name for verdict in result.checks if verdict.status in ("warn", "fail")}


def wrong_labels(clean):
    return {name: np.where(np.arange(len(y)) % 7 == 0, (y + 1) % 3, y) for name, y in clean.items() if name[0] == "y"}


def leak(clean):
    return {"x_test": np.concatenate([clean["x_train"][:12], clean["x_test"][12:]])}


def junk(clean):
    x = clean["x_train"].copy()
    x[:8], x[8:16] = 0, x[8:16] // 20
    return {"x_train": x}


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    """The detector of small images takes seconds whatever its steps, so only the test of noise runs it."""
    monkeypatch.setattr("core.audit.steps._MOST_DISTANCES", 5)
    monkeypatch.setattr("core.audit.steps.FEWEST_ITEMS", 300)
    monkeypatch.setattr("core.audit.steps.AnomalyConfig", partial(AnomalyConfig, steps=20))


def test_a_clean_hardened_case_passes():
    result = audit(shapes.model(), shapes.parts())
    assert [verdict.status for verdict in result.checks] == ["pass"] * 6 + ["skipped"]
    assert result.finding == "bands gives the right answer 100% of the time, and passes all 6 checks made."


@pytest.mark.parametrize(
    ("flaw", "line", "first"),
    [
        (wrong_labels, "labels", "retrain on the corrected"),
        (leak, "copies", "out of the test"),
        (junk, "abnormal", "leave out"),
    ],
)
def test_a_flaw_in_the_images_turns_its_own_line(flaw, line, first):
    result = audit(shapes.model(), shapes.parts(**flaw(shapes.parts())))
    assert wanting(result) == {line}
    assert first in result.finding.partition("What to do first")[2]
    assert any(chapter.rows for chapter in AUDIT.chapters(result) if chapter.name == line)


def test_images_of_noise_are_found_by_the_detector():
    x, y = shapes.pictures(300, 0)
    x[:15] = np.random.default_rng(0).integers(0, 256, x[:15].shape)
    result = audit(shapes.model(), (x, y), only=["abnormal"])
    assert result.check("abnormal").status == "warn" and "15 far from all the rest" in result.check("abnormal").finding
    assert {row["Image"] for row in AUDIT.chapters(result)[-1].rows} <= {f"image {place + 1}" for place in range(15)}


def test_a_fragile_model_turns_the_two_lines_on_attack(tmp_path):
    model, data = shapes.model(3), shapes.parts()
    result = audit(model, data)
    assert wanting(result) == {"attack", "distance"}
    assert result.check("attack").action == "harden" and result.finding.count("fool on purpose") == 1

    # For a linear model, the attack's best is the margin over the L1 norm of the weights' difference.
    weights, x, y = model.network[1].weight.detach().numpy(), data["x_test"].reshape(60, -1) / 255, data["y_test"]
    gaps = weights[y][:, None] - weights
    exact = np.nanmin(np.einsum("nkd,nd->nk", gaps, x) / np.where(np.eye(3)[y], np.nan, np.abs(gaps).sum(2)), 1)
    assert result.scorecard.figures["robust-accuracy"] == pytest.approx((exact > 8 / 255).mean(), abs=0.02)
    assert result.scorecard.figures["flip-distance"] == pytest.approx(np.median(exact) / (8 / 255), rel=0.5)

    result.save(tmp_path / "audit.json")
    assert AuditResult.load(tmp_path / "audit.json").account() == result.account()


def loans(count, seed):
    random, y = np.random.default_rng(seed), np.arange(count) % 2
    x = random.uniform(-1, 1, (count, 3)) + 2.5 * y[:, None]
    return pd.DataFrame(x.round(4), columns=["age", "debt", "income"]).assign(label=np.array(["no", "yes"])[y])


def lender():
    layer = torch.nn.Linear(3, 2)
    layer.weight.data, layer.bias.data = torch.tensor([[0.0] * 3, [1.0] * 3]), torch.tensor([0, -3.75])
    return Classifier(layer, (3,), ("no", "yes"))


@pytest.mark.parametrize("line", [None, "labels", "copies", "abnormal"])
def test_a_flaw_in_a_table_turns_its_own_line(line, tmp_path):
    training, test = loans(200, 0), loans(60, 1)
    if line == "labels":
        training.loc[:29, "label"] = training.label[:30].map({"no": "yes", "yes": "no"})
    if line == "copies":
        test[:10] = training[:10]
    if line == "abnormal":
        for row in range(12):
            training.iloc[row, row % 3] = (-1) ** (row + 1) * 40 * (row + 1)
    training.to_csv(tmp_path / "train.csv", index=False)
    test.to_csv(tmp_path / "test.csv", index=False)
    result = audit(lender(), tmp_path)
    assert wanting(result) == {line} - {None}
    assert result.check("damage").status == "skipped" and "table" in result.check("damage").finding


def test_accuracy_is_that_of_an_independent_count():
    x, y = shapes.pictures(700, 2)
    labels = np.where(np.random.default_rng(0).random(700) < 0.2, 0, y)
    summary = audit(shapes.model(), (x, labels), only=["theft"]).summary()
    interval = binomtest(int((labels == y).sum()), 700).proportion_ci(method="wilson")
    assert (summary["accuracy"], summary["tested"]) == ((labels == y).mean(), 700)
    assert summary["interval"] == pytest.approx(tuple(interval), abs=1e-4)
    assert (summary["confusion"]["counts"] == confusion_matrix(labels, y)).all()
    assert summary["figures"]["worst-class"] == (y[labels == 0] == 0).mean()
    assert summary["checks"][-1]["status"] == "skipped" and summary["checks"][-1]["action"] == "split"


def test_without_labels_the_rest_is_still_judged():
    result = audit(shapes.model(), shapes.pictures(30, 0)[0], only=["damage", "labels"], require=["accuracy>=0"])
    assert (result.accuracy, result.check("damage").status, result.check("labels").status) == (None, "pass", "skipped")
    assert result.unmet() == ["accuracy>=0 fails: accuracy was not measured."]


def test_a_model_that_learnt_nothing_is_not_praised():
    layer = torch.nn.Linear(3, 2)
    layer.weight.data, layer.bias.data = torch.zeros(2, 3), torch.tensor([1.0, 0])
    rows = loans(100, 0).assign(label=["no"] * 90 + ["yes"] * 10)
    result = audit(Classifier(layer, (3,), ("no", "yes")), rows, only=["copies"])
    assert result.finding.startswith("Do not rely on this") and "commonest answer would score 90%" in result.finding


def test_names_stay_text_on_page_one_and_in_the_summary():
    name = "<img src=x>|[a](http://b.example) @c"
    model = shapes.model(name=name).replace(class_names=(name, "b", "c"))
    result = audit(model, shapes.pictures(30, 0), only=["copies"])
    assert "<img" not in AUDIT.front_page(result, "run-1") and "&lt;img" in AUDIT.front_page(result, "run-1")
    assert "\\<img src=x\\>\\|\\[a\\](http:\u2060//b.example) @\u2060c" in markdown(result)
