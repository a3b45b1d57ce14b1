"""The annealer's move for a population of models: a draw from a mixture that is fitted to the particles."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from hpc_abc.populations.built_in import Box
from hpc_abc.samplers.interface import Arrays
from hpc_abc.samplers.mixture import Mixture, fit_mixture, supported_components
from hpc_abc.samplers.sabc.moves import Move, Proposal, Situation

_KNOT_LEVELS = special.ndtr(np.linspace(-6, 6, 121))
_EDGE = 7.0  # the normal score of the box's walls, beyond which lies a chance of 1e-12
_LOG_SHAPES = (-3.0, 14.0)  # copies of one particle would otherwise draw a component into a spike


def _two_beta_loss(parameters: np.ndarray, logs: np.ndarray) -> tuple[float, np.ndarray]:
    """Minus the mean log likelihood, and its gradient in the weight's logit and the four log shapes."""
    log_weights = special.log_expit([parameters[0], -parameters[0]])
    shapes = np.exp(parameters[1:]).reshape(2, 2)
    joint = (shapes - 1) @ logs + (log_weights - special.betaln(*shapes.T))[:, None]
    total = np.logaddexp(*joint)
    shares = np.exp(joint - total) / len(total)
    mass = shares.sum(axis=1, keepdims=True)
    expected_logs = special.digamma(shapes) - special.digamma(shapes.sum(axis=1, keepdims=True))
    by_shape = shapes * (shares @ logs.T - mass * expected_logs)
    return -total.mean(), -np.append(mass[0] - np.exp(log_weights[0]), by_shape)


def fit_two_betas(unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Maximum-likelihood weights (2,) and shapes (2, 2) of a beta mixture, for values in [0, 1]."""
    unit = np.clip(unit, 1e-12, 1 - 1e-12)
    mean = unit.mean()
    size = max(mean * (1 - mean) / (unit.var() + 1e-300) - 1, 0.1)
    single = np.log([mean * size, (1 - mean) * size])
    single -= max(single.max() - _LOG_SHAPES[1] + 1, 0)
    # Equal components are a stationary point. Narrow ones start closer, so that both cover the values.
    apart = min(0.2, 0.3 * np.sqrt(np.exp(-single).sum())) * np.array([1, -1])
    fit = optimize.minimize(
        _two_beta_loss,
        np.r_[0, np.clip(np.r_[single + apart, single - apart], *_LOG_SHAPES)],
        args=(np.log([unit, 1 - unit]),),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-6, 6), *[_LOG_SHAPES] * 4],
        options={"ftol": 1e-7, "maxiter": 100},
    )
    return special.expit([fit.x[0], -fit.x[0]]), np.exp(fit.x[1:]).reshape(2, 2)


def score_knots(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Knots (2, k), rising in both rows, of the map from a parameter to its normal score.

    The map joins the knots with straight lines. So it inverts without a search, and its Jacobian is exact
    however coarse the knots are.
    """
    weights, shapes = fit_two_betas((values - low) / (high - low))
    a, b = shapes.T[:, :, None]
    knots = np.unique(low + (high - low) * special.betaincinv(a, b, _KNOT_LEVELS))
    scores = special.ndtri(weights @ special.betainc(a, b, (knots - low) / (high - low)))
    inside = (knots > low) & (knots < high) & (np.abs(scores) < _EDGE)
    scores, first = np.unique(np.maximum.accumulate(scores[inside]), return_index=True)
    return np.array([[low, *knots[inside][first], high], [-_EDGE, *scores, _EDGE]])


@dataclass(frozen=True)
class Jump:
    """A Gaussian mixture on the normal scores of the parameters."""

    knots: list[np.ndarray]
    mixture: Mixture

    @staticmethod
    def fit(theta: np.ndarray, box: Box, rng: np.random.Generator) -> "Jump":
        knots = [score_knots(values, *ends) for values, ends in zip(theta.T, box.values(), strict=True)]
        scores, components = _to_scores(theta, knots), supported_components(theta)
        return Jump(knots, fit_mixture(scores, components, rng, ridge=0.01, iterations=1000, starts=5))

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Parameters, and whether each row's scores were within the walls."""
        scores = self.mixture.draw(count, rng)
        theta = [np.interp(z, *knots[::-1]) for z, knots in zip(scores.T, self.knots, strict=True)]
        return np.column_stack(theta), np.all(np.abs(scores) < _EDGE, axis=1)

    def log_density(self, theta: np.ndarray) -> np.ndarray:
        total = self.mixture.log_density(_to_scores(theta, self.knots))
        for values, (knots, scores) in zip(theta.T, self.knots, strict=True):
            total += np.log(np.diff(scores) / np.diff(knots))[np.searchsorted(knots[1:-1], values)]
        return total

    def to_memory(self) -> Arrays:
        return self.mixture._asdict() | {f"knots{k}": knots for k, knots in enumerate(self.knots)}

    @staticmethod
    def from_memory(memory: Arrays) -> "Jump":
        mixture = Mixture.among(memory)
        return Jump([memory[f"knots{k}"] for k in range(mixture.means.shape[1])], mixture)


def _to_scores(theta: np.ndarray, knots: list[np.ndarray]) -> np.ndarray:
    return np.column_stack([np.interp(values, *k) for values, k in zip(theta.T, knots, strict=True)])


@dataclass(frozen=True)
class BetaJump(Move):
    """Every particle proposes an independent draw from a jump that is fitted after each resampling."""

    box: Box
    blocks = 1

    def begin_stage(self, memory: Arrays, position: np.ndarray, rng: np.random.Generator) -> Arrays:
        return Jump.fit(position, self.box, rng).to_memory()

    def propose(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        jump = Jump.from_memory(situation.memory)
        theta, inside = jump.draw(len(situation.position), rng)
        log_hastings = jump.log_density(situation.position) - jump.log_density(theta)
        return Proposal(theta, np.where(inside, log_hastings, -np.inf), situation.memory)
