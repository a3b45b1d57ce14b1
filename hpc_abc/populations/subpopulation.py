"""Simulated annealing picks the particles whose outputs are distributed most like the data.

SMC alone favours outputs that the model finds easy to produce. This step runs no simulations.
"""

import numpy as np

from hpc_abc.models.jit import inline, kernel
from hpc_abc.populations.divergence import add_point, bin_masses, fill_distances, mean_tables, summed_tables

TRIALS_PER_PARTICLE = 25
HOTTEST, COLDEST = 1e-3, 1e-6


@inline
def _largest_singular_value(matrix: np.ndarray) -> float:
    """Power iteration, which is quick and safe for a symmetric matrix with no negative entry."""
    vector, image, norm = np.ones(len(matrix)), np.empty(len(matrix)), 0.0
    for _ in range(20):
        squares = 1e-300
        for k in range(len(matrix)):
            image[k] = 0.0
            for j in range(len(matrix)):
                image[k] += matrix[k, j] * vector[j]
            squares += image[k] ** 2
        norm = np.sqrt(squares)
        for k in range(len(matrix)):
            vector[k] = image[k] / norm
    return norm


@kernel
def _try_flips(
    masses: np.ndarray,
    sums: np.ndarray,
    target: np.ndarray,
    known: np.ndarray,
    picks: np.ndarray,
    slack: np.ndarray,
    fewest: int,
) -> tuple[np.ndarray, int]:
    """Return which flips were kept, and after how many trials ρ was lowest."""
    count, matrix = len(masses), np.empty((masses.shape[1], masses.shape[1]))
    signs, kept, trial_sums = np.full(count, -1), np.zeros(len(picks), np.bool_), np.empty_like(target)
    add_point(sums, masses[0], 0.0, trial_sums)
    fill_distances(trial_sums, count, target, known, matrix)
    rho = lowest = _largest_singular_value(matrix)
    best = 0
    for trial, pick in enumerate(picks):
        sign = signs[pick]
        if count + sign < fewest:
            continue
        add_point(sums, masses[pick], float(sign), trial_sums)
        fill_distances(trial_sums, count + sign, target, known, matrix)
        proposed = _largest_singular_value(matrix)
        if proposed < rho + slack[trial]:
            add_point(sums, masses[pick], float(sign), sums)  # in double precision, so nothing drifts
            rho, count, signs[pick], kept[trial] = proposed, count + sign, -sign, True
            if rho < lowest:
                lowest, best = rho, trial + 1
    return kept, best


def choose_members(
    outputs: np.ndarray, data: np.ndarray, fewest: int, rng: np.random.Generator
) -> np.ndarray:
    """A mask of at least `fewest` rows of `outputs` (or all, if there are fewer): the best subset seen."""
    trials = TRIALS_PER_PARTICLE * len(outputs)
    picks = rng.integers(len(outputs), size=trials)
    slack = np.geomspace(HOTTEST, COLDEST, trials) * rng.standard_exponential(trials)
    masses = bin_masses(outputs, data)
    kept, best = _try_flips(masses, summed_tables(masses), *mean_tables(data, data), picks, slack, fewest)
    return np.bincount(picks[:best][kept[:best]], minlength=len(outputs)) % 2 == 0
