"""What a design of measurements would tell of each parameter, and the search for a better one.

A design is a count for each value on a grid: how many wells measure it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from hpc_abc.analysis.coordinates import to_coordinates
from hpc_abc.analysis.information import UNINFORMED, levels_in_prior
from hpc_abc.problem.model import Model
from hpc_abc.problem.noise import Noise
from hpc_abc.problem.priors import Prior
from hpc_abc.samplers.emulation.likelihood import CaseEmulator, EmulatedEnergy
from hpc_abc.samplers.emulation.tempering import temper

PARTICLES = 512
STEP = 0.25  # of a central difference, in normal coordinates: wide, as a weakly informed posterior is
FAR = 6.0  # the furthest normal coordinate that a case is given
MOST_ROUNDS = 20  # of exchanges


class Subject(NamedTuple):
    """One simulated case, with every value of the grid."""

    emulator: CaseEmulator
    prior: Prior  # in normal coordinates
    noise: Noise  # of the flattened values
    position: np.ndarray  # (parameters,) the truth

    @property
    def scales(self) -> np.ndarray:
        """The true scale of each value's error."""
        theta, shape = self.prior.theta(self.position[None]), np.shape(self.noise.scale)
        return self.noise.scale * self.noise.factors(theta, shape)[0]


def positions_of(prior: Prior, theta: np.ndarray) -> np.ndarray:
    """Undoes `prior.theta`, by bisection: each parameter rises with its own coordinate, given the others."""
    position = np.zeros_like(theta)
    for column in range(theta.shape[1]):
        for halving in range(1, 16):
            is_low = prior.theta(position)[:, column] < theta[:, column]
            position[:, column] += np.where(is_low, FAR, -FAR) / 2**halving
    return position


def posterior_draws(subject: Subject, design: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """θ (draws, parameters), given measurements that are drawn from the emulator and the noise."""
    wells = np.repeat(np.arange(len(design)), design)
    mean, spread = (x[0, wells] for x in subject.emulator.predicted(subject.position[None]))
    observed = Noise(subject.scales[wells], subject.noise.dof).measure(rng.normal(mean, spread), rng)
    scale, column = (np.asarray(x)[wells] for x in (subject.noise.scale, subject.noise.column))
    noise = replace(subject.noise, scale=scale, column=column, log_floor=None)  # the emulator gives logs
    emulator = subject.emulator._replace(network=subject.emulator.network.of(wells))
    energy = EmulatedEnergy(emulator, subject.prior, observed, noise)
    return subject.prior.theta(temper(subject.prior, energy, PARTICLES, rng).population.position)


def spread_table(model: Model, draws: np.ndarray) -> pd.DataFrame:
    """From each case's draws (cases, draws, parameters).

    `spread` is the mean of posterior over prior standard deviation, as `check` gives it for real cases. Eight
    cases in ten lie between `spread_low` and `spread_high`, and `informed` is the share that count as that.
    `sd` is the median posterior standard deviation, in the parameter's units or of its log.
    """
    draws, prior = draws[..., : len(model.parameters)], model.prior_quantiles
    logarithmic = np.array([one.logarithmic for one in model.parameters]) & (draws.min(axis=(0, 1)) > 0)
    posterior_sd, prior_sd = (levels_in_prior(x, prior, logarithmic).std(axis=-2) for x in (draws, prior))
    ratios = posterior_sd / prior_sd
    low, high = np.quantile(ratios, [0.1, 0.9], axis=0)
    return pd.DataFrame(
        {
            "parameter": model.names,
            "spread": ratios.mean(axis=0),
            "spread_low": low,
            "spread_high": high,
            "informed": (ratios <= UNINFORMED).mean(axis=0),
            "sd": np.median(to_coordinates(draws, logarithmic).std(axis=1), axis=0),
            "sd_of": np.where(logarithmic, "log", "value"),
        }
    )


def scatter_over_noise(subjects: Sequence[Subject]) -> np.ndarray:
    """(values,): the emulator's spread in noise scales, for the median case."""
    return np.median(
        [one.emulator.predicted(one.position[None])[1][0] / one.scales for one in subjects], axis=0
    )


def sensitivities(subject: Subject) -> np.ndarray:
    """(values, parameters): rows g such that one measurement adds g gᵀ to the Fisher information.

    g = √((ν + 1) ÷ (ν + 3)) · ∂mean/∂z ÷ √(scale² + spread²), for errors that are Student-t with ν degrees.
    """
    steps = STEP * np.eye(len(subject.position))
    above, below = (subject.emulator.predicted(subject.position + sign * steps)[0] for sign in (1, -1))
    width = np.hypot(subject.scales, subject.emulator.predicted(subject.position[None])[1][0])
    return (np.sqrt(1 - 2 / (subject.noise.dof + 3)) * (above - below) / (2 * STEP * width)).T


def _criteria(slopes: np.ndarray, design: np.ndarray, wanted: Sequence[int]) -> np.ndarray:
    """(values,): the mean posterior sd of the wanted parameters with one more well of each value.

    In the linearised model Σ = (I + Σ n g gᵀ)⁻¹, and a well takes Σg gᵀΣ ÷ (1 + gᵀΣg) off it.
    """
    covariance = np.linalg.inv(np.eye(slopes.shape[-1]) + (slopes.mT * design) @ slopes)
    shifts = slopes @ covariance
    gains = shifts[..., wanted] ** 2 / (1 + (shifts * slopes).sum(axis=-1, keepdims=True))
    variances = covariance.diagonal(axis1=1, axis2=2)[:, None, wanted] - gains
    return np.sqrt(variances.clip(0)).mean(axis=(0, 2))


def search(
    subjects: Sequence[Subject], fixed: np.ndarray, room: np.ndarray, count: int, wanted: Sequence[int]
) -> np.ndarray:
    """The `count` wells to add to a `fixed` design, at most `room` of each value, for the wanted parameters.

    They are added greedily, and then each in turn is exchanged for the best one until none changes.
    """
    slopes, added = np.array([sensitivities(subject) for subject in subjects]), np.zeros_like(fixed)

    def add_best() -> None:
        added[np.argmin(np.where(added < room, _criteria(slopes, fixed + added, wanted), np.inf))] += 1

    for _ in range(count):
        add_best()
    for _ in range(MOST_ROUNDS):
        before = added.copy()
        for value in np.flatnonzero(before):
            added[value] -= 1
            add_best()
        if np.array_equal(added, before):
            break
    return added
