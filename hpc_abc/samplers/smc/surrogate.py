"""A polynomial stand-in for the simulator, with a gradient, fitted to the run's own simulations."""

from dataclasses import dataclass
from functools import cache, cached_property
from math import comb
from typing import NamedTuple

import numpy as np
from scipy import linalg

from hpc_abc.problem.batch import generator
from hpc_abc.problem.noise import KNOWN
from hpc_abc.problem.priors import Prior
from hpc_abc.samplers.sabc.emulator import monomials
from hpc_abc.samplers.sabc.energies import NoiseEnergy
from hpc_abc.samplers.smc.shapes import covariance_root

MOST_TERMS = (1, 1_100, 1_100, 300, 130, 60)  # for each degree. A funnel needs the products of pairs.
MOST_COEFFICIENTS = 200_000  # beyond this, the polynomial costs more than a quick simulation
MOST_OUTPUTS = 500
POINTS_PER_TERM = (1.5, 6)  # the fewest for a fit, and how many are remembered
LEAST_REMEMBERED = 2_000
WIDENINGS = (1, 1.5, 2.2, 3.3, 5)  # of the region that is fitted, until it holds enough for a quadratic
RIDGE = 1e-8
LARGEST = 1e12  # of a residual, whose square must fit in single precision
KNOTS = np.linspace(-8, 8, 4_097)  # of the tables from position to parameter


class Memory(NamedTuple):
    """The latest simulations that succeeded."""

    position: np.ndarray  # (n, parameters)
    residuals: np.ndarray  # (n, outputs)
    energy: np.ndarray  # (n,)

    def rows(self, index: np.ndarray | slice) -> "Memory":
        return Memory(*(column[index] for column in self))

    def without(self, position: np.ndarray) -> "Memory":
        return self.rows(~np.isin(self.position[:, 0], position[:, 0]))


class Polynomial(NamedTuple):
    """residuals = coefficients · monomials(whitening · (inputs − centre))"""

    is_natural: bool  # whether the inputs are the parameters, or their positions
    centre: np.ndarray
    whitening: np.ndarray
    degree: int
    coefficients: np.ndarray  # (outputs, terms)


@cache
def _derivatives(inputs: int, degree: int) -> tuple[np.ndarray, np.ndarray]:
    """(inputs, lower terms): which term is x_j · m_l, and the power p of x_j in it: ∂/∂x_j gives p · m_l."""
    powers = np.log2(monomials(1 + np.eye(inputs), degree)).astype(int)
    term_of = {tuple(row): term for term, row in enumerate(powers)}
    lower = powers[powers.sum(axis=1) < degree]
    index = np.array([[term_of[tuple(row)] for row in lower + unit] for unit in np.eye(inputs, dtype=int)])
    return index, (lower.T + 1).astype(np.float32)


def _least_squares(
    inputs: np.ndarray, values: np.ndarray, weights: np.ndarray, degrees: list[int], is_natural: bool
) -> tuple[float, Polynomial]:
    """The degree with the least generalised cross-validation error, and that error.

    The terms are in order of degree, so one Cholesky factor holds the fits of all degrees.
    """
    centre, root = weights @ inputs, np.sqrt(weights)
    whitening = np.linalg.inv(covariance_root(inputs, weights))
    design = monomials((inputs - centre) @ whitening.T, degrees[-1]) * root
    gram = design @ design.T
    factor = np.linalg.cholesky(gram + RIDGE * np.diag(np.diag(gram) + 1))
    values = values * root[:, None]
    explained = linalg.solve_triangular(factor, design @ values, lower=True, check_finite=False)
    terms = np.array([comb(inputs.shape[1] + degree, degree) for degree in degrees])
    unexplained = (1 + 10 * RIDGE) * (values**2).sum() - np.cumsum((explained**2).sum(axis=1))[terms - 1]
    errors = unexplained / (1 - terms * (weights**2).sum()) ** 2
    best = int(np.argmin(errors))
    kept = slice(terms[best])
    coefficients = linalg.solve_triangular(factor[kept, kept].T, explained[kept], check_finite=False)
    return errors[best], Polynomial(is_natural, centre, whitening, degrees[best], coefficients.T.astype("f4"))


@dataclass(frozen=True)
class Surrogate:
    """Fits a polynomial, and gives its energy ũ at positions where the prior is a standard normal."""

    prior: Prior
    energy: NoiseEnergy

    @cached_property
    def _scales(self) -> np.ndarray:
        """The columns that are inferred noise scales. The simulator never sees them."""
        return np.setdiff1d(self.energy.noise.column, KNOWN)

    @cached_property
    def _columns(self) -> np.ndarray:
        return np.setdiff1d(np.arange(len(self.prior.names)), self._scales)

    @cached_property
    def terms(self) -> dict[int, int]:
        """For each degree that is affordable."""
        inputs, outputs = len(self._columns), len(self.energy.observed)
        counts = {degree: comb(inputs + degree, degree) for degree in range(1, len(MOST_TERMS))}
        return {
            degree: count
            for degree, count in counts.items()
            if inputs
            and outputs <= MOST_OUTPUTS
            and count <= min(MOST_TERMS[degree], MOST_COEFFICIENTS / outputs)
        }

    @cached_property
    def _table(self) -> np.ndarray:
        """(parameters, knots): each parameter as a function of its own coordinate.

        One that depends on other coordinates too has no such function, and stands for its coordinate.
        """
        size = len(self.prior.names)
        table = self.prior.theta(np.tile(KNOTS[:, None], size)).T
        knots = generator("table").integers(len(KNOTS) // 4, 3 * len(KNOTS) // 4, (16, size))
        is_own = (self.prior.theta(KNOTS[knots]) == table[np.arange(size), knots]).all(axis=0)
        return np.ascontiguousarray(np.where(is_own[:, None], table, KNOTS))

    def _natural(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The table's values and slopes. The prior's own map is far slower, and has no slopes."""
        spacing = KNOTS[1] - KNOTS[0]
        place = (np.fmin(np.fmax(position, KNOTS[0]), KNOTS[-2]) - KNOTS[0]) / spacing  # unlike clip, no NaN
        knot = place.astype(int)
        entry = knot + len(KNOTS) * np.arange(position.shape[1])
        below = self._table.take(entry)
        rise = self._table.take(entry + 1) - below
        return below + (place - knot) * rise, rise / spacing

    def remember(
        self, memory: Memory, position: np.ndarray, outputs: np.ndarray, energy: np.ndarray
    ) -> Memory:
        if not self.terms:
            return memory
        residuals = np.clip(self.energy.residuals(outputs), -LARGEST, LARGEST).astype(np.float32)
        most = max(LEAST_REMEMBERED, POINTS_PER_TERM[1] * max(self.terms.values()))
        joined = map(np.concatenate, zip(memory, (position, residuals, energy), strict=True))
        return Memory(*joined).rows(slice(-int(most), None))

    def _weights(self, memory: Memory, beta: float, energies: np.ndarray) -> np.ndarray:
        """1 for simulations that fit as well as most particles, and ever less beyond."""
        excess = (memory.energy - energies.min()) / (np.median(energies) - energies.min() + 1 / beta)
        wanted = POINTS_PER_TERM[0] * self.terms.get(2, 0)
        for widening in WIDENINGS if len(excess) > wanted else WIDENINGS[:1]:
            beyond = np.maximum(excess / widening - 1, 0)
            weights = np.where(beyond < 7, np.exp(-2 * beyond), 0)
            if weights.sum() ** 2 > wanted * (weights**2).sum():
                break
        return weights

    def fit(self, memory: Memory, beta: float, energies: np.ndarray) -> Polynomial | None:
        """Where the particles with these energies are. None if too few simulations lie there."""
        weights = self._weights(memory, beta, energies)
        relevant = weights > 0
        if not relevant.any():
            return None
        position, values = memory.position[relevant], memory.residuals[relevant].astype(float)
        weights = weights[relevant] / weights.sum()
        points = 1 / (weights**2).sum()
        degrees = [degree for degree, terms in self.terms.items() if POINTS_PER_TERM[0] * terms <= points]
        if not degrees:
            return None
        fits = [_least_squares(position[:, self._columns], values, weights, degrees, is_natural=False)]
        natural = self._natural(position)[0][:, self._columns]
        if np.abs(natural).max() < LARGEST:
            fits.append(_least_squares(natural, values, weights, degrees, is_natural=True))
        return min(fits, key=lambda fit: fit[0])[1]

    def _terms_at(self, polynomial: Polynomial, position: np.ndarray, natural: np.ndarray) -> np.ndarray:
        inputs = (natural if polynomial.is_natural else position)[:, self._columns]
        white = (inputs - polynomial.centre) @ polynomial.whitening.T
        return monomials(white.astype(np.float32), polynomial.degree)

    def doubt(
        self, memory: Memory, energies: np.ndarray, polynomial: Polynomial, position: np.ndarray
    ) -> np.ndarray:
        """The variance of a fit at β = 1 at these positions, in squared noise scales: leverage × error."""
        weights = self._weights(memory, 1.0, energies)
        design, terms = (
            self._terms_at(polynomial, x, self._natural(x)[0]).astype(float)
            for x in (memory.position[weights > 0], position[:: 1 + len(position) // 10_000])
        )
        gram = design * weights[weights > 0] @ design.T
        squares = ((polynomial.coefficients @ design - memory.residuals[weights > 0].T) ** 2).sum(axis=0)
        error = np.average(squares, weights=weights[weights > 0])
        return error * (terms * np.linalg.solve(gram + RIDGE * np.diag(np.diag(gram) + 1), terms)).sum(axis=0)

    def __call__(self, polynomial: Polynomial, position: np.ndarray) -> np.ndarray:
        """ũ"""
        natural, _ = self._natural(position)
        residuals = polynomial.coefficients @ self._terms_at(polynomial, position, natural)
        return self.energy.of_residuals(residuals.T.astype(float), natural)

    def gradient(self, polynomial: Polynomial, position: np.ndarray) -> np.ndarray:
        """∇ũ, by the chain rule. It only steers proposals, so a value at the floor need not be censored."""
        (natural, slope), noise = self._natural(position), self.energy.noise
        terms = self._terms_at(polynomial, position, natural)
        factors = noise.factors(natural, self.energy.observed.shape).astype("f4") if noise.is_inferred else 1
        t = (polynomial.coefficients @ terms).T / factors
        score = t if np.isinf(noise.dof) else (noise.dof + 1) * t / (noise.dof + t**2)  # −∂ log density ÷ ∂t
        by_term = polynomial.coefficients.T @ (score / factors).T
        index, power = _derivatives(len(self._columns), polynomial.degree)
        by_white = np.einsum("jln,jl,ln->nj", by_term[index], power, terms[: index.shape[1]])
        gradient = np.empty_like(position)
        gradient[:, self._columns] = by_white @ polynomial.whitening
        if polynomial.is_natural:
            gradient[:, self._columns] *= slope[:, self._columns]
        for scale in self._scales:  # ∂u ÷ ∂ log scale = Σ (1 − t · score)
            by_log = (1 - t * score) @ np.broadcast_to(noise.column == scale, t.shape[1])
            gradient[:, scale] = by_log * slope[:, scale] / natural[:, scale]
        return gradient
