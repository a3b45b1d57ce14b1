"""How many simulations SMC-ABC asks for ahead of the batch that it awaits.

A longer lag keeps more workers busy behind a slow simulation. But a stage cannot learn from simulations that
are under way, so the particles narrow only so much within one lag. It is therefore as long as the budget
allows for the narrowing still to come, and zero where the first phase needs all of its budget.
"""

import numpy as np

from hpc_abc.samplers.mixture import Mixture
from hpc_abc.samplers.smc_abc.state import Population, Simulated

LONGEST = 0.07  # of the budget
SHORTEST = 5  # populations: a shorter lag would cost simulations, and keep few more workers busy
LAGGED = 0.9  # of the first phase's budget: the lag dwindles towards here, however wrong the forecast
PER_LAG = 1.4  # nats by which the particles narrow within one lag
PER_PARAMETER = 1.5  # nats to go, where nothing is known
LEFT_UNDONE = 0.5  # nats for each parameter beyond two: the stages become too costly before those are gained
LAST_LAGS = 1.0  # for the stages that hardly narrow the particles
POINTS_PER_SLOPE = 5


def narrowing(particles: Simulated, differences: np.ndarray, jump: Mixture | None) -> float | None:
    """The nats by which the particles have yet to narrow, or None if there are no summaries to tell by.

    It is ½ log(|cov θ| ÷ |cov(θ | s)|), by linear regression on the summaries s, in each part of the jump.
    """
    distinct = np.unique(particles.key, return_index=True)[1]
    position, differences = particles.position[distinct], differences[distinct]
    labels = jump.memberships(position)[0].argmax(axis=0) if jump else np.zeros(len(position), int)
    dimensions, summaries = position.shape[1], differences.shape[1]
    nats, counts = [], []
    for label in np.unique(labels) if summaries else ():
        x, y = (rows[labels == label] for rows in (differences, position))
        if len(y) >= POINTS_PER_SLOPE * (summaries + dimensions):
            x, y = x - x.mean(axis=0), y - y.mean(axis=0)
            residuals = y - x @ np.linalg.lstsq(x, y)[0]
            before, after = (np.linalg.slogdet(rows.T @ rows)[1] for rows in (y, residuals))
            nats.append((before - after) / 2)
            counts.append(len(y))
    return float(np.average(nats, weights=counts)) if nats else None


def first_phase_lag(population: Population, size: int, committed: int, first_budget: float) -> float:
    """The budget that is left, over the number of lags that the narrowing will take."""
    dimensions = population.particles.position.shape[1]
    nats = PER_PARAMETER * dimensions if population.narrowing is None else population.narrowing
    nats = max(0.0, nats - LEFT_UNDONE * max(0, dimensions - 2))
    lag = (LAGGED * first_budget - committed) / (nats / PER_LAG + LAST_LAGS)
    return lag if lag >= SHORTEST * size else 0.0
