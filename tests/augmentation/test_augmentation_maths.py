import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn.metrics import jaccard_score, top_k_accuracy_score

from core.augmentation import labels, measures, regions
from core.augmentation.gan import Generator, build_discriminator
from core.augmentation.standings import Standings
from core.base.seeds import borrowed_global_seed
from dashboard.augmentation.toy import Toy

seeds = st.integers(0, 1000)


@given(st.integers(-8, 14), st.integers(-8, 14), st.integers(1, 7))
def test_a_patch_is_pasted_and_cropped_as_on_a_larger_canvas(top, left, side):
    image, patch = torch.arange(240.0).view(1, 2, 10, 12), -1 - torch.arange(2.0 * side**2).view(1, 2, side, side)
    canvas, corner = torch.nn.functional.pad(image, (20,) * 4), torch.tensor([[top, left]])
    box = np.s_[..., 20 + top : 20 + top + side, 20 + left : 20 + left + side]
    assert torch.equal(regions.crop(image, corner, side), canvas[box])
    canvas[box] = patch
    pasted = regions.paste(image, patch, corner)
    assert torch.equal(pasted, canvas[..., 20:-20, 20:-20])
    assert torch.equal(regions.inside(image, corner, side, side), pasted[:, :1] < 0)


@given(seeds, st.sampled_from([regions.cutmix, regions.mixup]))
def test_labels_are_mixed_in_the_same_shares_as_pixels(seed, mix):
    shades = torch.tensor([0.0, 1.0, 1.0, 0.0])
    with borrowed_global_seed(seed):
        images, targets = mix(shades.view(4, 1, 1, 1).expand(4, 1, 9, 13), torch.eye(2)[shades.long()])
    assert torch.allclose(images.mean((1, 2, 3)), targets[:, 1], atol=1e-6)


@given(seeds, st.sampled_from(["cutmix", "jitter", "paste_regions"]))
def test_masks_move_with_their_pixels(seed, name):
    images = torch.zeros(4, 1, 32, 30)
    images[0, :, 3:9, 4:8] = images[2, :, 20:26, 18:27] = 1
    extra = {"cutmix": (), "jitter": (True,), "paste_regions": (1.0,)}[name]
    with borrowed_global_seed(seed):
        moved, targets = getattr(regions, name)(images, torch.cat([1 - images, images], 1), *extra)
    assert torch.allclose(moved[:, 0], targets[:, 1], atol=1e-4)
    assert name != "paste_regions" or (targets[:, 1].sum((1, 2)) > 20).all()


def test_pasting_regions_into_no_image_changes_nothing():
    images, targets = torch.rand(2, 1, 16, 16), torch.rand(2, 2, 16, 16)
    assert all(map(torch.equal, regions.paste_regions(images, targets, 0.0), (images, targets)))


@given(seeds, st.floats(0.1, 20))
def test_temperature_divides_the_logits(seed, temperature):
    logits = np.random.default_rng(seed).normal(0, 3, (4, 6))
    assert labels.soften(softmax(logits, 1), temperature) == pytest.approx(softmax(logits / temperature, 1), abs=1e-4)


def test_fusion_keeps_seven_tenths_of_the_given_label_and_skips_ignored_pixels():
    assert labels.fuse(labels.one_hot(np.array([1]), 2), np.array([[0.8, 0.2]]), 0.3)[0] == pytest.approx([0.24, 0.76])
    fused = labels.fuse(labels.one_hot(np.array([[[1, 255]]]), 2), np.full((1, 2, 1, 2), 0.5), 0.3)
    assert fused[0, :, 0] == pytest.approx(np.array([[0.15, 0], [0.85, 0]]), abs=1e-3)
    weights = labels.beta_weights(0.3, 20_000, 0)
    assert (weights.mean(), weights.var()) == pytest.approx((0.3, 21 / 1100), rel=0.03)


@pytest.mark.parametrize("rate", [0, 0.1, 0.4])
def test_the_noise_model_recovers_a_known_rate_and_its_doubts_are_calibrated(rate):
    random = np.random.default_rng(0)
    logits = random.normal(0, 4, (6000, 5))
    truth = (logits + random.gumbel(size=logits.shape)).argmax(1)
    noisy = labels.plant_wrong_labels(truth, np.arange(6000), rate, 5, 0)
    teacher = softmax(logits / 2, 1)
    teaching = labels.Teaching(noisy, teacher, teacher, np.arange(6000))
    assert np.mean(noisy != truth) == rate
    assert teaching.noise.rate == pytest.approx(rate, abs=0.025)
    believed = labels.soften(teaching.calibrated, teaching.noise.temperature)
    assert believed.max(1).mean() == pytest.approx(softmax(logits, 1).max(1).mean(), abs=0.025)
    assert teaching.doubt().mean() == pytest.approx(rate, abs=0.02)


def test_the_improved_label_is_the_corrected_one_mixed_with_the_softened_senior():
    given, folds = np.arange(100) % 2, np.tile([[0.99, 0.01], [0.01, 0.99]], (50, 1))
    teaching = labels.Teaching(given, folds, folds, np.arange(100), senior=np.tile([1 / 28, 27 / 28], (100, 1)))
    assert teaching.improved(1)[0] == pytest.approx([0.15 + 0.85 / 4, 0.85 * 3 / 4], abs=1e-3), "27^(1/3) = 3"


def test_teachers_that_know_nothing_doubt_nothing():
    random = np.random.default_rng(0)
    teacher = softmax(random.normal(0, 1, (500, 4)), 1)
    assert labels.Teaching(random.integers(4, size=500), teacher, teacher, np.arange(500)).doubt().max() < 0.5


@given(seeds)
def test_measures_agree_with_scikit_learn(seed):
    random = np.random.default_rng(seed)
    chances, truth = random.random((40, 8)), random.integers(8, size=40)
    for k, error in {
        1: measures.percent(measures.tally(chances, truth).sum(0)),
        5: measures.top5_error(chances, truth),
    }.items():
        assert error == pytest.approx(100 - 100 * top_k_accuracy_score(truth, chances, k=k, labels=range(8)))
    pixels, masks = random.random((4, 3, 6, 6)), random.choice([0, 1, 2, 255], (4, 6, 6))
    expected = jaccard_score(masks[masks < 255], pixels.argmax(1)[masks < 255], average="macro")
    assert measures.percent(measures.tally(pixels, masks).sum(0)) == pytest.approx(100 * expected)


def test_a_region_is_found_when_its_own_class_touches_it():
    truth = np.array([[[1, 1, 0, 1, 0, 2, 0, 2]]])
    assert measures.regions_found(np.array([[[0, 1, 1, 0, 0, 1, 0, 2]]]), truth) == 50


def test_the_interval_is_students():
    assert measures.score([1, 2, 3]).interval == pytest.approx(4.303 / 3**0.5, abs=1e-3)


def _winner(random, errors, repeats=3):
    wrong = random.random((len(errors), repeats, 400)) < np.reshape(errors, (-1, 1, 1))
    tallies = np.stack([wrong, np.ones_like(wrong)], -1)[..., None].astype(float)
    means = dict(zip(("none", "cutmix", "best"), 100 * wrong.mean((1, 2)), strict=True))
    return Standings(means, measures.noise_margins(tallies, None, 0), segments=False).winner


def test_a_winner_is_named_only_beyond_noise():
    random = np.random.default_rng(0)
    assert sum(_winner(random, [0.2, 0.2, 0.2]) is not None for _ in range(60)) <= 3
    assert _winner(random, [0.3, 0.3, 0.1]) == "best"
    assert _winner(random, [0.3, 0.1, 0.1]) is None
    assert _winner(random, [0.3, 0.3, 0.1], repeats=1) is None


def test_longer_training_is_reported_beside_the_winner():
    standings = Standings({"cutmix": 16, "best": 13, "cutmix-long": 11}, np.ones((3, 3)), segments=False)
    assert standings.winner == "best" and "13.0%" in standings.sentence("it")
    assert standings.notes()[0].endswith("11.0%: ahead of the improved recipe, beyond noise.")


def test_the_networks_have_the_papers_sizes():
    with torch.device("meta"):
        generator = Generator((3, 512, 512), 32, inpaints=False)
        assert generator(torch.zeros(1, 3, 512, 512), torch.zeros(1, 2), 128).shape == (1, 3, 128, 128)
        assert [block[0].out_channels for block in generator.encoder] == [32, 64, 128, 512]
        assert build_discriminator(3, generator.size, 32)[-1].in_features == 262_144


@pytest.mark.parametrize("inpaints", [False, True])
def test_the_generator_never_sees_what_the_mask_hides(inpaints):
    generator, images, corner = Generator((3, 28, 40), 2, inpaints), torch.rand(1, 3, 28, 40), torch.tensor([[-2, 5]])
    drawn = generator(images, corner, 7)
    assert drawn.shape == generator.target(images, corner, 7).shape
    assert torch.equal(drawn, generator(regions.paste(images, torch.rand(1, 3, 7, 7), corner), corner, 7))


def test_in_the_lesson_a_teacher_undoes_most_of_the_harm():
    toy = Toy.with_wrong_labels(0.2)
    assert toy.train_student(toy.teaching.improved(1))[1] < 0.6 * toy.train_student(toy.teaching.fused(0, 1))[1]
