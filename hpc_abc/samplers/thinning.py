"""A few draws that have the means and spreads of many."""

import numpy as np

MOST_POOLED = 8_192  # past this, chance alone leaves too little to gain


def _halved(features: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One of each two neighbouring rows, such that the kept and the dropped have nearly equal sums.

    The largest differences are placed first, so that later ones can cancel them. A last toss swaps the two
    halves, so each row is kept with the chance ½.
    """
    differences = features[1::2] - features[::2]
    takes_second, excess = np.zeros(len(differences), bool), np.zeros(features.shape[1])
    for pair in np.argsort(-(differences**2).sum(axis=1), kind="stable"):
        takes_second[pair] = excess @ differences[pair] < 0
        excess += differences[pair] if takes_second[pair] else -differences[pair]
    return 2 * np.arange(len(differences)) + (takes_second ^ (rng.random() < 0.5))


def thinned(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` rows of the points (n, d), in random order. They are spread evenly over the rows."""
    halvings = max(0, int(np.log2(min(len(points), MOST_POOLED) / count)))
    pooled = count << halvings
    rows = (np.arange(pooled) * len(points) + rng.integers(len(points))) // pooled
    standard = (points - points.mean(axis=0)) / (points.std(axis=0) + np.finfo(float).tiny)
    features = np.hstack([standard, standard**2 / 2])
    for _ in range(halvings):
        rows = rows[_halved(features[rows], rng)]
    return rng.permutation(rows)
