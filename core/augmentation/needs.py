"""What augmentation asks of the reader. Nothing here imports PyTorch, so that a preview can ask the same."""

from core.augmentation.config import AugmentConfig
from core.data.needs import Needs

LARGEST_SIDE = 512
"""The paper's."""
CPU_SIDE = 96
"""What two cores train the small networks at in minutes."""


def needs_of(config: AugmentConfig, on_gpu: bool) -> Needs:
    is_small_job = not on_gpu and config.network == "small"
    max_side = CPU_SIDE if is_small_job else LARGEST_SIDE
    return Needs(max_side=max_side, masks=config.task != "classification", one_numbering=True)
