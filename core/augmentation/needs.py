"""What augmentation asks of the reader. Nothing here imports PyTorch, so that a preview can ask the same."""

from core.augmentation.config import AugmentConfig
from core.data.needs import Needs

LARGEST_SIDE = 512
"""The paper's."""
CPU_SIDE = 96
"""What two cores train the small networks at in minutes."""
PRETRAINED_SIDE = 224
"""What most pretrained networks learnt at."""


def needs_of(config: AugmentConfig, on_gpu: bool) -> Needs:
    max_side = LARGEST_SIDE
    if config.network in ("auto", "pretrained"):
        max_side = PRETRAINED_SIDE
    elif config.network == "small" and not on_gpu:
        max_side = CPU_SIDE
    return Needs(max_side=max_side, masks=config.task != "classification", one_numbering=True)
