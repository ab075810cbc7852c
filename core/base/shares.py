"""How sure a share is, and whether two differ by more than luck."""

import numpy as np


def share_interval(held: np.ndarray) -> tuple[float, float]:
    """A 95% interval for the share that (N,) booleans were drawn from, by Wilson's (1927) formula."""
    count, share, z = len(held), float(held.mean()), 1.96
    middle = (share + z**2 / (2 * count)) / (1 + z**2 / count)
    half = z * (share * (1 - share) / count + z**2 / (4 * count**2)) ** 0.5 / (1 + z**2 / count)
    return max(0.0, min(share, middle - half)), min(1.0, max(share, middle + half))


def sign_test(wins: int, losses: int) -> float:
    """For pairs: the chance of this many wins or more, were wins and losses equally likely."""
    ways = total = 1
    for count in range(losses):
        ways = ways * (wins + losses - count) // (count + 1)
        total += ways
    return total / 2 ** (wins + losses)


def share_test(hits: int, count: int, other_hits: int, other_count: int) -> float:
    """For separate samples: the chance of this many hits or more in the first, were both alike (Fisher's test)."""
    from scipy.stats import hypergeom

    return float(hypergeom.sf(hits - 1, count + other_count, hits + other_hits, count))
