import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from core.training.adam import Adam
from core.training.loop import Schedule, train
from core.training.muon import orthogonalise
from core.training.networks import Blueprint, build_network


def test_each_cycle_is_a_cosine_twice_as_long_as_the_last():
    factors = [Schedule(epochs=1, cycles=2).factor(step, 300) for step in (50, 99, 100, 200, 299)]
    assert factors == pytest.approx([0.5, 0, 1, 0.5, 0], abs=1e-3)


@given(st.integers(1, 5000), st.integers(1, 6), st.floats(0, 1, exclude_max=True))
def test_the_rate_stays_between_nothing_and_full(steps, cycles, at):
    assert 0 <= Schedule(epochs=1, cycles=cycles).factor(int(at * steps), steps) <= 1


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_adam_takes_the_steps_of_pytorchs_class(layout):
    start, pull = torch.randn(2, 4, 3, 5, 5, generator=torch.Generator().manual_seed(0))
    own, theirs, unused = (start.clone(memory_format=layout).requires_grad_() for _ in range(3))
    adam, reference = Adam([unused, own], (0.8, 0.99), 0.05), torch.optim.AdamW([theirs], 0.1, (0.8, 0.99), 1e-8, 0.05)
    for _ in range(5):
        adam.descend((pull * own.contiguous() ** 3).sum(), 0.1)
        reference.zero_grad()
        (pull * theirs**3).sum().backward()
        reference.step()
    torch.testing.assert_close(own, theirs)
    assert torch.equal(unused, start)


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_orthogonalising_evens_out_singular_values_and_keeps_directions(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape, generator=torch.Generator().manual_seed(0)), False)
    found = orthogonalise(left @ torch.logspace(0, -1, 8).diag() @ right).float()
    stretch = left.T @ found @ right.T
    assert stretch.diag().min() > 0.6 and stretch.diag().max() < 1.3
    assert (stretch - stretch.diag().diag()).abs().max() < 0.1


@pytest.mark.parametrize("architecture", ["mlp", "cnn", "strided", "convnet"])
def test_classifiers_learn_repeatably_and_leave_the_global_seed(architecture):
    y = torch.arange(32) % 2
    x = torch.rand(32, 1, 16, 16, generator=torch.Generator().manual_seed(0)) * 0.5 + 0.5 * y.view(-1, 1, 1, 1)
    state, runs = torch.get_rng_state(), []
    for _ in range(2):
        network = build_network(Blueprint(architecture=architecture, input_shape=(1, 16, 16), classes=2, width=8))
        schedule = Schedule(epochs=12, batch_size=8, learning_rate=1e-2)
        runs.append(train(network, 32, lambda drawn: (x[drawn] - 0.5, y[drawn]), schedule, seed=1))
    assert torch.equal(network(x - 0.5).argmax(1), y)
    assert np.array_equal(*runs)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("shape", [(1, 16, 16), (3, 37, 51), (3, 512, 512)])
@pytest.mark.parametrize("architecture", ["convnet", "unet", "se-resnet-50", "deeplabv3+"])
def test_networks_take_any_size_of_image(architecture, shape):
    with torch.device("meta"):
        network = build_network(Blueprint(architecture=architecture, input_shape=shape, classes=3, width=8)).eval()
        logits = network(torch.zeros(2, *shape))
    assert logits.shape == ((2, 3, *shape[1:]) if architecture in ("unet", "deeplabv3+") else (2, 3))
