"""Randomness that depends on a seed alone and leaves the caller's generators as they were."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import numpy as np
import torch

_global_generator = RLock()


def derive(seed: int, *keys: int) -> int:
    """An independent seed for each piece of work, whatever the order or the machine that it runs on."""
    return int(np.random.SeedSequence(seed, spawn_key=keys).generate_state(1)[0])


def make_generator(seed: int, *keys: int, device: torch.device | str = "cpu") -> torch.Generator:
    return torch.Generator(device).manual_seed(derive(seed, *keys))


@contextmanager
def borrowed_global_seed(seed: int) -> Iterator[None]:
    """Seed code that takes no generator, such as a layer's initialisation or dropout, then put the state back.

    A GPU is seeded if `choose_device` has returned it, which initialises it. Runs on the CPU never start one.
    """
    gpus = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    with _global_generator, torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        yield
