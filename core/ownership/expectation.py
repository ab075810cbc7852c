"""How far a suspect's confidence in each example lies from what the references lead one to expect of it.

Nothing here knows which examples are private. The choices were made on the tuning splits that docs/figures.md names,
and affect the test's power, never its validity.
"""

import numpy as np
from scipy import special

from core.ownership.references import References

TEMPERATURE = 3
"""Confidence is sigmoid(margin / this). It is bounded, so that no single example can decide a verdict."""
_EXAMPLES_A_TERM = 20
"""Terms for each class, and for each pair of classes, are fitted only if there are this many examples for each."""
_RIDGE = 1e-3


def confidence(margin: np.ndarray) -> np.ndarray:
    return special.expit(margin / TEMPERATURE)


def surprises(observed: np.ndarray, references: References, labels: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """The residuals (n,) of a ridge regression of `observed` (n,), for the examples at `asked` in a pool of `labels`.

    Training changes least what is easy anyway, so each is weighted by √(1 − the references' confidence). The weights
    average 1.
    """
    margins = np.concatenate([references.seen, references.unseen, references.opinions])[:, asked].T.astype(float)
    weights = np.sqrt(confidence(-margins.mean(1)) + _RIDGE**2)
    weights /= weights.mean()
    terms = _terms(margins, references.shares[asked], labels[asked])
    terms = (terms - np.average(terms, 0, weights)) / terms.std(0).clip(1e-6)
    centred, weighted = observed - np.average(observed, weights=weights), terms.T * weights
    slopes = np.linalg.solve(weighted @ terms + _RIDGE * len(terms) * np.eye(terms.shape[1]), weighted @ centred)
    return weights * (centred - terms @ slopes)


def _terms(margins: np.ndarray, shares: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(n, T): the references' confidence at three temperatures, the class, and the classes that it is taken for."""
    usual, (count, classes) = margins.mean(1, keepdims=True), shares.shape
    terms = [special.expit(margins), confidence(margins), special.expit(2 * usual)]
    if count >= _EXAMPLES_A_TERM * classes:
        own = np.eye(classes)[labels]
        terms += [own, own * confidence(usual)]
        if count >= _EXAMPLES_A_TERM * classes**2:
            terms.append((own[:, :, None] * shares[:, None]).reshape(count, -1))
    return np.concatenate(terms, 1)
