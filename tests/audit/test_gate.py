"""Requirements, rules, baselines, the time budget and resuming."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, fisher_exact

from core import AuditConfig, Progress, Spread, audit_model
from core.audit import clock, steps
from core.audit.scorecard import LEVEL, Scorecard, Tally, compare
from core.base.shares import share_test, sign_test
from tests.audit import shapes
from tests.support.command import as_json, netassay


def test_a_failed_requirement_exits_with_3_after_the_json(files, capsys):
    words = ["audit", files / "fragile.onnx", files / "shapes.npz", "--only", "attack", "--json"]
    status, out, err = netassay(capsys, *words, "--require", "accuracy>=90%", "--require", "all!=fail,leak<=0")
    printed = json.loads(out)
    assert status == 3 and [one["met"] for one in printed["requirements"]] == [True, False, False]
    assert "FAIL  Deliberate tampering" in err and "all!=fail fails: attack: fail." in err
    assert netassay(capsys, "resume", printed["run"])[0] == 3
    assert netassay(capsys, *words, "--fail", "attack-loss>1", "--require", "attack!=fail")[0] == 0


@pytest.mark.parametrize(
    ("flag", "text", "remedy"),
    [
        ("--require", "accuracy", "quotes"),
        ("--require", "accuracy>=90", "write 0.9"),
        ("--require", "acuracy>=0.9", "Choose from accuracy"),
        ("--require", "lables=pass", "no check named"),
        ("--warn", "leak<0.1", "leak>0.1"),
        ("--fail", "accuracy<0.9", "--require"),
        ("--baseline", "sample:robustness", "not a finished audit"),
        ("--baseline", __file__, "not the scorecard.json"),
    ],
)
def test_a_mistyped_rule_is_explained(capsys, flag, text, remedy):
    status, _, err = netassay(capsys, "audit", "sample:mlp", "sample:fashion-mnist", flag, text)
    assert status == 2 and remedy in err


def test_a_baseline_passes_its_equal_and_fails_a_loss(files, capsys, tmp_path):
    def words(model):
        return ["audit", files / model, files / "shapes.npz", "--only", "attack"]

    first = as_json(capsys, *words("sound.onnx"), "--output", tmp_path)
    same = as_json(capsys, *words("sound.onnx"), "--baseline", first["run"])
    assert {change["verdict"] for change in same["changes"]} == {"within noise"}
    status, _, err = netassay(capsys, *words("fragile.onnx"), "--baseline", tmp_path / "scorecard.json", "-o", tmp_path)
    assert status == 3 and "right answers under attack went from 100% to" in err
    assert "❌ Not met: `--baseline`" in (tmp_path / "summary.md").read_text("utf-8")


@given(st.integers(0, 300), st.integers(1, 300), st.integers(0, 40), st.integers(0, 40))
def test_the_two_tests_agree_with_scipy(a, b, c, d):
    assert sign_test(a, b) == pytest.approx(binomtest(a, a + b, alternative="greater").pvalue)
    assert share_test(a, a + b, c, c + d) == pytest.approx(fisher_exact([[a, b], [c, d]], "greater").pvalue)


def card(right, start=0):
    tally = Tally.of({str(place): float(value) for place, value in enumerate(right, start)})
    return Scorecard(eps=1, statuses={}, figures={}, tallies={"accuracy": tally})


@pytest.mark.parametrize("start", [0, 1000], ids=["the same examples", "others"])
def test_an_equally_good_model_is_seldom_called_worse(start):
    draws = np.random.default_rng(0).random((200, 2, 200)) < 0.9
    changes = [compare(card(old), card(new, start))[0] for old, new in draws]
    assert {change.paired for change in changes} == {start == 0}
    assert 0 < np.mean([change.verdict == "worse" for change in changes]) <= LEVEL + 2 * (LEVEL / len(draws)) ** 0.5


def test_pairs_show_a_loss_that_totals_cannot():
    old, new = np.arange(1000) < 900, np.arange(1000) < 890
    assert [compare(card(old), card(new, start))[0].verdict for start in (0, 1000)] == ["worse", "within noise"]


@pytest.fixture
def now(monkeypatch):
    """A clock that only the test moves."""
    time = [0.0]
    monkeypatch.setattr(clock, "monotonic", lambda: time[0])
    return time


@pytest.mark.parametrize(("seconds", "counts"), [(10, [8]), (100, [8, 64]), (1000, [8, 300])])
def test_a_step_tests_as_many_as_fit(now, seconds, counts):
    tried = []

    def work(count, progress):
        tried.append(count)
        now[0] += count
        progress(1)
        return count

    allowance = clock.Clock(seconds, {"only": 1}).allow("only")
    assert clock.on_as_many_as_fit(work, 8, 300, allowance, Progress(), print) == counts[-1]
    assert tried == counts and now[0] <= seconds


def test_a_check_that_does_not_fit_is_skipped_and_fails_the_gate(now):
    def on_step(fraction, message):
        now[0] += 100 * (message == "Attacking")

    config = AuditConfig(only=["attack"], require=["all=pass"])
    result = audit_model(shapes.model(), shapes.parts(), config, Progress(on_step))
    assert (result.accuracy, result.check("attack").action) == (1, "more-time")
    assert "ran out of time" in result.finding and result.unmet()


def test_verdicts_come_as_they_finish_and_are_kept_for_a_resume(files, tmp_path, monkeypatch):
    heard = []

    def audit(stop_at):
        def on_part(part, text):
            heard.append(part)
            if part == stop_at:
                raise KeyboardInterrupt

        config, progress = AuditConfig(only=["damage", "labels"], time_budget=1e5), Progress(on_part=on_part)
        return audit_model(shapes.model(), files / "shapes.npz", config, progress, spread=Spread(checkpoints=tmp_path))

    with pytest.raises(KeyboardInterrupt):
        audit("damage")
    monkeypatch.delattr(steps, "assess_robustness")
    assert audit(None).check("damage").status == "pass"
    assert heard == ["accuracy", "damage", "accuracy", "damage", "labels"]
