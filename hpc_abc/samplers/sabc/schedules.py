"""Schedules: after each sweep, the next temperature, whether to resample, and whether to stop."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import scipy
from scipy import special

from hpc_abc.samplers.resampling import effective_size
from hpc_abc.samplers.sabc.state import Cooling

KEPT = 0.5  # of the effective sample size, at each step of tempering


class Decision(NamedTuple):
    cooling: Cooling
    log_weights: np.ndarray | None = None  # resample with these
    stop: str = ""


class Schedule(Protocol):
    def cool(self, cooling: Cooling, energy: np.ndarray) -> Decision:
        """Decide from the particles' energies (n, components)."""
        ...

    def out_of_budget(self, cooling: Cooling) -> str:
        """The reason to record if the budget ends here."""
        ...

    def progress(self, cooling: Cooling) -> float:
        """A rough fraction of the work done, apart from the budget."""
        ...


def next_beta(beta: float, energy: np.ndarray, kept: float) -> float:
    """The largest beta up to 1 whose weights keep the fraction `kept` of the effective sample size."""
    excess = energy - energy.min()

    def surplus(log_step: float) -> float:
        return effective_size(-math.exp(log_step) * excess) - kept * len(energy)

    if surplus(math.log(1 - beta)) >= 0:
        return 1.0
    # Energies may be of any size, so search in logs, from a step too small to change any weight.
    smallest = math.log(1e-6 * (1 - kept) / excess.max())
    return min(1.0, beta + math.exp(scipy.optimize.brentq(surplus, smallest, math.log(1 - beta), xtol=1e-6)))


@dataclass(frozen=True)
class Tempering:
    """Cool as far as keeps half of the effective sample size, resample and move; stop at temperature 1.

    A stage sweeps until, at its acceptance so far, a particle has at most the chance `unmoved` of not
    having moved. The last stage, which makes the sample, has a chance of its own.
    """

    unmoved: float = 0.05
    finally_unmoved: float = 0.05
    most_sweeps: int = 30

    def is_mixed(self, cooling: Cooling, particles: int) -> bool:
        acceptance = cooling.accepted / (cooling.sweeps * particles)
        allowed = self.finally_unmoved if cooling.beta[0] == 1 else self.unmoved
        return (1 - acceptance) ** cooling.sweeps <= allowed or cooling.sweeps >= self.most_sweeps

    def cool(self, cooling: Cooling, energy: np.ndarray) -> Decision:
        beta, total = float(cooling.beta[0]), energy.sum(axis=1)
        if beta > 0 and not self.is_mixed(cooling, len(total)):
            return Decision(cooling)
        if beta > 0 and not cooling.accepted:
            return Decision(cooling, stop="stuck")
        if beta == 1:
            return Decision(cooling, stop="converged")
        colder = next_beta(beta, total, KEPT)
        log_weights = -(colder - beta) * total
        log_evidence = cooling.log_evidence + float(special.logsumexp(log_weights)) - math.log(len(total))
        return Decision(Cooling(np.full_like(cooling.beta, colder), log_evidence), log_weights)

    def out_of_budget(self, cooling: Cooling) -> str:
        return "budget" if cooling.beta[0] == 1 and cooling.sweeps > 0 else "unfinished"

    def progress(self, cooling: Cooling) -> float:
        # Beta grows about geometrically, and the last stage takes about a third of the sweeps.
        return 0.7 * float(cooling.beta[0]) ** 0.5 + (
            0.3 * (1 - 0.5**cooling.sweeps) if cooling.beta[0] == 1 else 0
        )


def temperature(mean_energy: float, speed: float) -> float:
    """The root in (0, U) of ε² + v ε^1.5 = U²."""
    # In x = ε / U the bracket is (0, 1) however small U becomes.
    drag = speed / math.sqrt(mean_energy)
    return mean_energy * scipy.optimize.brentq(
        lambda x: x**2 + drag * x**1.5 - 1, 0, 1, xtol=1e-300, rtol=1e-12
    )


def equilibrium_beta(mean_energy: float) -> float:
    """The beta at which energies that start uniform on (0, 1) have this mean."""
    target = min(mean_energy, 0.499)
    return scipy.optimize.brentq(
        lambda beta: 1 / beta + math.exp(-beta) / math.expm1(-beta) - target, 1e-3, 2 / target
    )


def several_betas(mean_energy: np.ndarray, speed: float) -> np.ndarray:
    """One beta for each component: its equilibrium, plus a force along the ray towards zero energy."""
    n = len(mean_energy)
    log_catalan = math.lgamma(2 * n + 3) - math.lgamma(n + 2) - math.lgamma(n + 3)
    force = speed / mean_energy * math.exp(min(300, -log_catalan - 0.5 * np.log(mean_energy).sum()))
    return np.array([equilibrium_beta(u) for u in mean_energy]) + force


@dataclass(frozen=True)
class Annealing:
    """Classic SABC, for rank energies: keep the temperature a little below that of the population.

    It resamples, with weights exp(−delta · u / U), after `resample_after` accepted moves per particle.
    """

    speed: float = 1.0
    delta: float = 0.1
    resample_after: float = 2.0
    multiple_temperatures: bool = False

    def _betas(self, mean_energy: np.ndarray) -> np.ndarray:
        if self.multiple_temperatures:
            return several_betas(mean_energy, self.speed)
        return np.full_like(mean_energy, 1 / temperature(mean_energy.mean(), self.speed))

    def cool(self, cooling: Cooling, energy: np.ndarray) -> Decision:
        if not energy.any():
            return Decision(cooling, stop="exact")
        tiny = 1e-30  # a component may be matched exactly before the others are
        mean_energy, log_weights = np.maximum(energy.mean(axis=0), tiny), None
        if cooling.accepted >= self.resample_after * len(energy):
            log_weights = -self.delta * (energy / mean_energy).sum(axis=1)
            mean_energy = np.maximum(special.softmax(log_weights) @ energy, tiny)
            cooling = cooling._replace(sweeps=0, accepted=0)
        return Decision(cooling._replace(beta=self._betas(mean_energy), log_evidence=math.nan), log_weights)

    def out_of_budget(self, cooling: Cooling) -> str:
        return "budget"

    def progress(self, cooling: Cooling) -> float:
        return 0.0
