from dataclasses import replace

import numpy as np
import pytest
import torch

from core.base.cache import cache_in
from core.base.errors import InputError
from core.base.progress import SILENT
from core.data.together import Input
from core.ownership.api import infer_ownership
from core.ownership.config import OwnershipConfig
from core.ownership.fairness import check_difficulty, check_looks
from core.ownership.inputs import read_sets
from core.ownership.paper import PaperTest
from core.ownership.pool import pool_sets
from core.ownership.preparation import prepare
from core.ownership.result import UNSEALED, OwnershipResult
from core.ownership.suspects import Suspect
from core.runs.spread import LOCAL

CONFIG = OwnershipConfig()


def verdicts(result):
    return [suspect.verdict for suspect in result.suspects]


def never(x):
    raise AssertionError("no query may be spent")


def test_a_thief_is_caught_in_any_form_and_a_rival_is_not(infer, thief, rival, private, tmp_path):
    forms = {
        "probabilities": thief,
        "logits": lambda x: torch.tensor(8 * thief(x) - 3),
        "numbers": lambda x: thief(x).argmax(1),
        "names": lambda x: [private.class_names[number] for number in thief(x).argmax(1)],
    }
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    result = infer(forms | {"rival": rival})
    assert verdicts(result) == ["used"] * 4 + ["inconclusive"]
    assert [control.verdict for control in result.controls] == ["inconclusive", "used"]
    assert torch.equal(state, torch.get_rng_state()) and threads == torch.get_num_threads()
    strongest = min((one.evidence["calibrated"] for one in result.suspects), key=lambda seen: seen.raw_p_value)
    assert strongest.p_value == pytest.approx(5 * strongest.raw_p_value, abs=0)
    assert np.array_equal(private.x[strongest.telling.positions], strongest.telling.values)
    assert "no seal" in result.notes[0]
    result.save(tmp_path / "result.json")
    assert OwnershipResult.load(tmp_path / "result.json").summary() == result.summary()


@pytest.mark.parametrize(("method", "budget"), [("calibrated", 120), ("blind-walk", 9000)])
def test_queries_are_counted_and_kept_within_the_budget(infer, thief, method, budget):
    asked = []
    result = infer(
        lambda x: asked.append(len(x)) or thief(x), OwnershipConfig(method=method, budget=budget), victim=thief
    )
    assert budget / 3 < sum(asked) == result.suspects[0].queries <= budget


def calibrated(pool, config=CONFIG):
    return prepare(pool, [], UNSEALED, config, SILENT, LOCAL, with_stand_ins=False).calibration


def test_queries_and_scores_do_not_depend_on_which_side_is_private(private, public, rival):
    config = OwnershipConfig(budget=300)
    first, second = (calibrated(pool_sets(*sets, config), config) for sets in ((private, public), (public, private)))
    assert np.array_equal(first.pool.data.x[first.queries()], second.pool.data.x[second.queries()])
    one, other = (test.examine(Suspect("", private.class_names, function=rival)) for test in (first, second))
    assert np.array_equal(one.scores, other.scores) and np.array_equal(one.is_private, ~other.is_private)


def test_random_splits_accuse_and_withhold_no_more_than_promised(private, public, rival):
    pool = pool_sets(private, public, CONFIG)
    calibration, generator = calibrated(pool), np.random.default_rng(0)
    replies = rival(pool.data.x[calibration.queries()])
    p_values, withheld = [], 0
    for _ in range(200):
        shuffled = replace(pool, is_private=generator.permutation(pool.is_private))
        parts = iter(np.array_split(replies, [256, 512]))
        suspect = Suspect("rival", pool.class_names, function=lambda x, parts=parts: next(parts))
        p_values.append(replace(calibration, pool=shuffled).examine(suspect).p_value)
        checks = [*check_looks(shuffled), check_difficulty(shuffled, calibration.references.unseen)]
        withheld += not all(check.passed for check in checks)
    assert np.mean(np.less(p_values, 0.01)) <= 0.025
    assert np.mean(p_values) == pytest.approx(0.5, abs=0.06)
    assert withheld <= 8


def test_an_inconclusive_verdict_says_what_it_could_have_seen(infer, rival):
    """At alpha = 0.01 and a power of 80%, tables give 2.326 + 0.842 standard errors."""
    result = infer(rival)
    (suspect,) = result.suspects
    scores, sides = suspect.evidence["calibrated"].scores, suspect.evidence["calibrated"].is_private
    error = scores.std() * np.sqrt(1 / sides.sum() + 1 / (~sides).sum())
    assert suspect.detectable == pytest.approx(3.168 * error, rel=0.06)
    assert f"an advantage of {suspect.detectable:.2g} points" in result.finding


def test_a_damaged_cache_is_computed_again(private, public, rival, tmp_path):
    sets = private.take(slice(60)), public.take(slice(60))
    with cache_in(tmp_path):
        before = infer_ownership(rival, *sets).summary()["suspects"]
        next((tmp_path / "ownership").iterdir()).write_bytes(b"cut short")
        assert infer_ownership(rival, *sets).summary()["suspects"] == before


SPOILT = {
    "Same content": lambda data: replace(data, x=data.x * np.float32([1, 1, 1, 2, 2, 1])),
    "Same difficulty": lambda data: replace(data, y=np.where(np.arange(len(data)) < 120, (data.y + 1) % 3, data.y)),
    "Same mix of classes": lambda data: data.take((data.y > 0) | (np.arange(len(data)) < 60)),
}


@pytest.mark.parametrize(
    ("check", "method"), list(zip(SPOILT, ["calibrated", "blind-walk", "calibrated"], strict=True))
)
def test_sets_that_can_be_told_apart_get_no_verdict_and_cost_no_query(private, public, check, method):
    result = infer_ownership(never, private, SPOILT[check](public), OwnershipConfig(method=method), victim=never)
    assert check in [one.name for one in result.checks if not one.passed]
    assert "netassay split" in result.finding
    outline = result.summary()["suspects"][0]
    assert (outline["verdict"], outline["p_value"], outline["queries"]) == ("withheld", None, 0)


def test_shared_examples_are_dropped_if_few_and_withhold_if_many(private, public):
    def sharing(count):
        return replace(
            public, x=np.r_[private.x[:count], public.x[count:]], y=np.r_[private.y[:count], public.y[count:]]
        )

    assert len(pool_sets(private, sharing(2), CONFIG)) == 596
    for overlapping in (sharing(30), private):
        result = infer_ownership(never, private, overlapping)
        assert verdicts(result) == ["withheld"] and "in both sets" in result.finding


def test_repeats_and_groups_count_once(private, public):
    repeated = private.take(np.tile(np.arange(100), 3))
    pool = pool_sets(repeated, replace(public, groups=np.arange(300) // 4), CONFIG)
    assert (pool.is_private.sum(), (~pool.is_private).sum()) == (100, 75)


def test_classes_and_columns_are_matched_by_name(private, public):
    turned = replace(public, x=public.x[:, ::-1], columns=public.columns[::-1], y=2 - public.y)
    sets, _ = read_sets([Input(private), Input(replace(turned, class_names=public.class_names[::-1]))], None)
    pool = pool_sets(*sets, CONFIG)
    assert pool.data.fingerprint() == pool_sets(private, public, CONFIG).data.fingerprint()


def test_a_control_that_looks_guilty_withholds_every_verdict(infer, thief, rival):
    assert verdicts(infer(never, controls=[thief])) == ["withheld"]
    assert verdicts(infer(thief, controls=[rival])) == ["used"]


def test_blind_walk_catches_a_thief_on_examples_that_its_regressor_never_saw(private, public, thief, rival):
    asked = []
    pool = pool_sets(private, public, CONFIG)
    victim = Suspect("victim", pool.class_names, function=lambda x: asked.append(x) or thief(x))
    test = PaperTest("blind-walk", pool, victim, CONFIG, SILENT)
    assert {row.tobytes() for row in np.concatenate(asked)}.isdisjoint(row.tobytes() for row in pool.data.x[test.asked])
    found = [test.examine(Suspect("", pool.class_names, function=one), SILENT).p_value for one in (thief, rival)]
    assert found[0] < 1e-4 and found[1] > 0.01


@pytest.mark.parametrize(
    ("suspect", "settings", "victim", "cause"),
    [
        (never, {"method": "blind-walk"}, None, "--victim"),
        (never, {"method": "mingd"}, never, "gradients"),
        (never, {"method": "blind-walk", "budget": 1000}, never, "at least 5,420"),
        (lambda x: np.zeros(3), {}, None, "shape"),
        (lambda x: np.full((len(x), 3), np.nan), {}, None, "not numbers"),
        (lambda x: np.ones((len(x), 2)), {}, None, "3 classes"),
        (lambda x: ["cat"] * len(x), {}, None, "such as cat"),
        ([], {}, None, "at least one suspect"),
    ],
)
def test_bad_suspects_and_settings_are_named(infer, suspect, settings, victim, cause):
    with pytest.raises(InputError, match=cause):
        infer(suspect, OwnershipConfig(**settings), victim=victim)


def test_bad_data_is_named(private, public):
    cases = {
        "no labels": replace(public, y=None),
        "needs 20": public.take(slice(5)),
        "5 columns of numbers, but the other data has 6": replace(public, x=public.x[:, :5], columns=()),
        "the other data has: f": replace(public, columns=tuple("abcdez")),
    }
    for cause, data in cases.items():
        with pytest.raises(InputError, match=cause):
            infer_ownership(never, private, data)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cpu_and_gpu_agree():
    """The references differ by rounding, so the queries differ a little: effects agree to within five points."""
    names = [f"sample:ownership/{name}" for name in ("retrained", "independent-1", "private", "public", "victim")]
    cpu, gpu = (
        infer_ownership(names[:2], *names[2:4], OwnershipConfig(device=device, compare=True), victim=names[4])
        for device in ("cpu", "cuda")
    )
    assert verdicts(cpu) == verdicts(gpu) == ["used", "inconclusive"]
    for method, evidence in cpu.suspects[0].evidence.items():
        assert gpu.suspects[0].evidence[method].effect == pytest.approx(evidence.effect, abs=5)
