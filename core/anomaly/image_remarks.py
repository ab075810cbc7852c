"""Where an image differs from normal ones and by how much, in a line."""

import numpy as np

_PLACES = (
    ("at the top left", "at the top", "at the top right"),
    ("on the left", "in the middle", "on the right"),
    ("at the bottom left", "at the bottom", "at the bottom right"),
)
_WIDESPREAD = 0.25


def remark_on(errors: np.ndarray, score: float, normal_scores: np.ndarray) -> str:
    """From the errors (H, W) of its pixels or patches. The unusual area is all that is over half way to the worst."""
    share = np.mean(errors >= (np.median(errors) + errors.max()) / 2)
    times = score / max(float(np.median(normal_scores)), 1e-12)
    amount = f"{times:,.{1 if times < 10 else 0}f} times a normal image's score"
    if share > _WIDESPREAD:
        return f"unusual over much of the picture: {amount}"
    row, column = np.unravel_index(errors.argmax(), errors.shape)
    place = _PLACES[int(3 * (row + 0.5) / errors.shape[0])][int(3 * (column + 0.5) / errors.shape[1])]
    return f"most unusual {place}, over {max(share, 0.01):.0%} of the picture: {amount}"
