"""How large a model may be. A small file can declare huge tensors, so sizes are checked before memory is taken."""

from core.base.errors import InputError

FILE_BYTES = 2 * 2**30
WORKING_BYTES = 2**30
"""Memory that one pass through an ONNX graph may hold at once, beside the weights."""
WEIGHTS = 500_000_000
LAYERS = 20_000
INPUT_VALUES = 3 * 1024 * 1024
CLASSES = 100_000
ACTIVATIONS = 500_000_000
"""Values computed by all layers together for one input. A ResNet-152 computes 85 million."""
GROWTH = 4096
"""Values held at once, for each value of the input. Batches are sized by their inputs, so this bounds their memory."""


def most_held(input_values: int) -> int:
    """A table's rows are short however wide its model is, but at most 4,096 of them make a batch."""
    return min(ACTIVATIONS, GROWTH * max(input_values, 64))


def require_within(count: float, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"The model is too large: {count:,.0f} {what}, where the limit is {limit:,}.")
