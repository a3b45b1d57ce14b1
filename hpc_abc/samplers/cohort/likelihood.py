"""The likelihoods of many cases at once, in pure functions for NumPy and for JAX."""

from typing import Any, NamedTuple

import numpy as np

from hpc_abc.samplers.emulation.network import Network, predict

STEP = 0.01  # of finite differences, in the units of a case's `root`
ITERATIONS = 6  # of Gauss-Newton
LONGEST = 1.5  # step of it, in the same units
SLOPE = 0.65  # a standard normal z then spreads about as widely as a prior with two edges
NORMAL = 1e4  # degrees of freedom that stand for normal errors


class Likelihoods(NamedTuple):
    """n cases, each with q quantities z in normal coordinates, and m values (some of them padding)."""

    # Gives simulation less measurement, in stated noise scales. A layer that differs between the cases
    # has them along its first axis.
    network: Network
    offset: np.ndarray  # (n, m) real simulations less the network's mean
    outputs: np.ndarray  # (n, m, k) 1 for the noise scale that a measured value has, and else 0
    floored: np.ndarray  # (n, m) marks of the values that only say that they are at most a floor
    dof: np.ndarray  # of the Student-t errors
    centre: np.ndarray  # (n, q) of the region where the network holds
    root: np.ndarray  # (n, q, q) that region is centre + u · root, for |u| < reach
    inverse_root: np.ndarray
    reach: np.ndarray  # (n,)

    def of(self, cases: np.ndarray) -> "Likelihoods":
        bounded, *parts = self.network
        weights, biases = (tuple(x[cases] if x.ndim == 3 else x for x in part) for part in parts)
        own = {name: getattr(self, name)[cases] for name in self._fields if name not in ("network", "dof")}
        return self._replace(network=Network(bounded, weights, biases), **own)

    def astype(self, kind: type) -> "Likelihoods":
        numbers = {name: x.astype(kind) for name, x in self._asdict().items() if name != "floored"}
        return self._replace(**numbers)


def between_edges(z: Any, xp: Any = np) -> Any:
    """2 F − 1, for the distribution function F of a prior with two edges. It is linear in z until near them.

    So people are log-normal under a log-uniform prior, and a ridge of the likelihood that is straight in logs
    stays straight. Normal scores would bend it, which slows the chains severalfold.
    """
    u = SLOPE * z
    return u / xp.sqrt(xp.sqrt(xp.sqrt(1 + xp.clip(u, -50, 50) ** 8)))  # quicker than a power


def emulate(cases: Likelihoods, z: Any, xp: Any = np) -> tuple[Any, Any]:
    """The network's mean and spread (n, points, m), at z (n, points, q)."""
    inputs = xp.where(cases.network.bounded, between_edges(z, xp), z)
    return predict(cases.network._replace(bounded=np.array(False)), inputs, xp)


def residuals(cases: Likelihoods, z: Any, log_noise: Any, xp: Any = np) -> tuple[Any, Any]:
    """The residual r and its width w = √(noise² + spread²), each (n, points, m).

    z is (n, points, q), and `log_noise` (points, k) has the logs of the true noise scales over the stated.
    """
    mean, spread = emulate(cases, z, xp)
    variance = xp.einsum("pk,nmk->npm", xp.exp(2 * log_noise), cases.outputs)
    measured = cases.outputs.sum(axis=-1)[:, None]
    width = xp.sqrt(xp.where(measured > 0, variance + spread * spread, 1))
    return measured * (mean + cases.offset[:, None]), width


def misfit(residual: Any, width: Any, dof: Any, xp: Any = np) -> Any:
    """−log t(r ÷ w), up to a constant, summed over the values."""
    return (dof + 1) / 2 * xp.log1p((residual / width) ** 2 / dof).sum(axis=-1)


def energy(cases: Likelihoods, z: Any, log_noise: Any, xp: Any = np) -> Any:
    """−log p(y | z), up to a constant: (n, points). It rises steeply beyond the network's reach."""
    residual, width = residuals(cases, z, log_noise, xp)
    u = (z - cases.centre[:, None]) @ cases.inverse_root
    beyond = xp.maximum(xp.sqrt((u * u).sum(axis=-1) + 1e-6) - cases.reach[:, None], 0)
    # The chance of lying below the floor falls off much as a density does, but does not grow as w shrinks.
    sharpness = xp.where(cases.floored[:, None], 0, xp.log(width)).sum(axis=-1)
    return sharpness + misfit(residual, width, cases.dof, xp) + beyond * beyond


class Laplace(NamedTuple):
    mode: np.ndarray  # (n, points, q)
    information: np.ndarray  # (n, points, q, q) Fisher's, of the measurements there
    log_evidence: np.ndarray  # (n, points) log ∫ p(y | z) N(z | mean, sd²) dz, up to a constant of the case


def linearised(cases: Likelihoods, z: np.ndarray, log_noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scaled residuals e = r ÷ w (n, points, m), and their slopes (n, points, q, m)."""
    residual, width = residuals(cases, z, log_noise)
    moved = [residuals(cases, z + STEP * row[:, None], log_noise)[0] for row in cases.root.swapaxes(0, 1)]
    slopes = (np.stack(moved, axis=2) - residual[:, :, None]) / (STEP * width[:, :, None])
    return residual / width, cases.inverse_root[:, None] @ slopes


def _nearest(cases: Likelihoods, z: np.ndarray) -> np.ndarray:
    """(n, points, q): z itself, or the centre of a network that holds only there."""
    return np.where(np.isinf(cases.reach)[:, None, None], z, cases.centre[:, None])


def _information(slopes: np.ndarray, dof: np.ndarray) -> np.ndarray:
    return (dof + 1) / (dof + 3) * (slopes @ slopes.mT)


def fisher_information(cases: Likelihoods, z: np.ndarray, log_noise: np.ndarray) -> np.ndarray:
    """(n, points, q, q), at z (points, q)."""
    return _information(linearised(cases, _nearest(cases, z), log_noise)[1], cases.dof)


def mean_slopes(cases: Likelihoods, z: np.ndarray, log_noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradient (n, q) of each log likelihood and its information (n, q, q), about z (n, points, q)."""
    error, slopes = linearised(cases, z, log_noise)
    pull, slopes = ((cases.dof + 1) * error / (cases.dof + error * error)).mean(axis=1), slopes.mean(axis=1)
    return -(slopes @ pull[..., None])[..., 0], _information(slopes, cases.dof)


def laplace(cases: Likelihoods, mean: np.ndarray, sd: np.ndarray, log_noise: np.ndarray) -> Laplace:
    """Each case under normal populations (n, points, q), by Gauss-Newton with Student-t weights."""
    dof, precision = cases.dof, np.eye(mean.shape[-1], dtype=mean.dtype) / sd[..., None] ** 2

    def objective(z: np.ndarray) -> np.ndarray:
        return energy(cases, z, log_noise) + 0.5 * (((z - mean) / sd) ** 2).sum(axis=-1)

    z = _nearest(cases, mean)
    value, damping = objective(z), np.ones(z.shape[:2], z.dtype)
    for _ in range(ITERATIONS):
        error, slopes = linearised(cases, z, log_noise)
        weighted = slopes * ((dof + 1) / (dof + error * error))[:, :, None]
        gradient = weighted @ error[..., None] + ((z - mean) / sd**2)[..., None]
        step = np.linalg.solve(weighted @ slopes.mT + precision, gradient)[..., 0]
        length = np.linalg.norm(step @ cases.inverse_root, axis=-1)
        trial = z - step * (damping * LONGEST / np.maximum(length, LONGEST))[..., None]
        better = (trial_value := objective(trial)) < value
        z, value = np.where(better[..., None], trial, z), np.where(better, trial_value, value)
        damping = np.where(better, np.minimum(2 * damping, 1), damping / 3)
    information = _information(slopes, dof)
    volume = np.linalg.slogdet(information + precision)[1] / 2 + np.log(sd).sum(axis=-1)
    return Laplace(z, information, -value - volume)
