"""What every piece of an assessment is given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

from core.data.dataset import Dataset
from core.robustness.context import ScoringContext


@dataclass(frozen=True)
class Models:
    """The models under test: one, unless they are being compared. A piece is the same inputs, matched to each."""

    contexts: Sequence[ScoringContext]
    proves: Sequence[bool]

    def exchanges(self) -> Iterator[tuple[int, int]]:
        """Pairs of models of which the first can be given the examples of the second."""
        shapes = [context.model.input_shape for context in self.contexts]
        return ((one, other) for one, other in permutations(range(len(shapes)), 2) if shapes[one] == shapes[other])


def input_name(data: Dataset, row: int) -> str:
    assert data.positions is not None
    return data.names[row] if data.names else f"#{data.positions[row]}"
