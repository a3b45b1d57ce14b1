"""Holds the cases' emulators against real simulations, at draws of the cohort model."""

from collections.abc import Callable

import numpy as np

from hpc_abc.samplers.cohort.hierarchy import Draws, Layout, thinned
from hpc_abc.samplers.cohort.likelihood import Likelihoods, emulate, linearised, residuals

SIMULATED = 24  # draws of each case, to correct the emulator and again to check it
LEAST_SHARE = 0.1  # of its spread, that an emulator keeps

# From z (n, points, q) and a label, to residuals (n, points, m).
Simulate = Callable[[np.ndarray, str], np.ndarray]


def _errors(cases: Likelihoods, z: np.ndarray, simulate_fn: Simulate, label: str) -> np.ma.MaskedArray:
    """Real simulations less the emulator (n, points, m)."""
    return np.ma.masked_invalid(simulate_fn(z, label) - emulate(cases, z)[0] - cases.offset[:, None])


def _unmimicked(cases: Likelihoods, layout: Layout, draws: Draws, scatter: np.ndarray) -> np.ndarray:
    """(k,): the sd of the scatter (n, points, m) that a fit leaves, over that of the emulator's spread.

    A fit leaves R e of errors e, where R = I − Jᵀ (J Jᵀ + σ⁻²)⁻¹ J for the slopes J, all in widths.
    """
    z, log_noise = draws.z.swapaxes(0, 1), draws.log_noise
    slopes, width = linearised(cases, z, log_noise)[1].mean(axis=1), residuals(cases, z, log_noise)[1]
    variance = layout.groups @ (draws.spread**2 + draws.person_spread[:, None] ** 2).mean(axis=0)
    gain = np.linalg.solve(slopes @ slopes.mT + np.eye(z.shape[-1]) / variance[..., None], slopes)
    left = np.eye(width.shape[-1]) - slopes.mT @ gain
    found, assumed = ((scatter / width) @ left) ** 2, (emulate(cases, z)[1] / width) ** 2 @ left**2
    found, assumed = ((x @ cases.outputs).sum(axis=(0, 1)) + 1e-12 for x in (found, assumed))
    return np.sqrt(found / assumed)


def corrected(cases: Likelihoods, layout: Layout, draws: Draws, simulate_fn: Simulate) -> Likelihoods:
    """A group's mean is surer than any one case, so the emulator's small errors would show.

    Its spread holds those errors, and scatter that a case's values share and that its parameters can mimic.
    Counted as independent errors, both would be taken out of the laboratory's noise.
    """
    few, measured = thinned(draws, SIMULATED), cases.outputs.sum(axis=-1)
    errors = _errors(cases, few.z.swapaxes(0, 1), simulate_fn, "correct") * measured[:, None]
    offset = errors.mean(axis=1).filled(0)
    share = np.maximum(_unmimicked(cases, layout, few, (errors - offset[:, None]).filled(0)), LEAST_SHARE)
    *hidden, last = cases.network.biases
    shift = np.hstack([0 * offset, cases.outputs @ np.log(share)])[:, None]
    return cases._replace(network=cases.network._replace(biases=(*hidden, last + shift)), offset=offset)


def emulator_error(cases: Likelihoods, draws: Draws, simulate_fn: Simulate) -> np.ndarray:
    """(n,): the root mean square of fresh simulations less the emulator, in widths."""
    few, measured = thinned(draws, SIMULATED), cases.outputs.sum(axis=-1)
    z = few.z.swapaxes(0, 1)
    scaled = _errors(cases, z, simulate_fn, "check") / residuals(cases, z, few.log_noise)[1]
    squares = np.where(measured, (scaled**2).mean(axis=1).filled(np.inf), 0)
    return np.sqrt(squares.sum(axis=1) / measured.sum(axis=1))
