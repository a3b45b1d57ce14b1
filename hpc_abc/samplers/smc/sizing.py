"""How many particles and sweeps the budget allows, from how fast the run cools and mixes."""

from math import ceil, log, sqrt
from typing import NamedTuple

import numpy as np

from hpc_abc.samplers.interface import PARTICLES_PER_PARAMETER
from hpc_abc.samplers.sabc.schedules import KEPT

FEWEST = 16  # particles, and draws for the evidence
PRIOR = (0.08, 2_000)  # the share of the budget that searches the prior for modes, and the most draws
WARM = 700  # particles on the way: three or four of them hold a mode with 0.5% of the mass
CHAINS = 500  # at temperature 1, or one for each draw
CROWD = 150  # chains that a slow pace leaves, and twice as many on the way: its cause may be many modes
CROWD_SWEEPS = 3  # that such a crowd must be able to make in a stage
MOST_CHAINS = 20_000
CHAINS_SHARE = 0.4  # of the budget, which is kept for temperature 1
LEAST_COOLING = 0.2  # of what is left, if the stages have used up the rest
STAGE_FORGETS = 0.5  # sweeps × pace, in a stage
MOST_SWEEPS = 30  # of a stage
CHAIN_FORGETS = 20  # sweeps × pace, that the budget should allow at temperature 1
EVIDENCE = (0.05, 500)  # the share of the budget for its draws, and the most


class Stage(NamedTuple):
    beta: float
    particles: int
    sweeps: int  # at temperature 1 they are not planned


def gaussian_growth(parameters: int) -> float:
    """The factor g of β that keeps the share KEPT of a Gaussian's particles: ((2g − 1) ÷ g²)^(d/2) = KEPT."""
    each = KEPT ** (2 / parameters)
    return (1 + sqrt(1 - each)) / each


class Sizing(NamedTuple):
    parameters: int
    draws: int
    budget: int

    @property
    def fewest(self) -> int:
        return max(FEWEST, PARTICLES_PER_PARAMETER * self.parameters)

    @property
    def prior(self) -> int:
        return min(self.budget, max(2 * self.fewest, min(int(PRIOR[0] * self.budget), PRIOR[1])))

    @property
    def evidence(self) -> int:
        return max(FEWEST, min(int(EVIDENCE[0] * self.budget), EVIDENCE[1]))

    @property
    def chains(self) -> int:
        return max(CHAINS, min(self.draws, MOST_CHAINS))

    def _within(self, particles: float, most: int) -> int:
        return max(self.fewest, min(int(particles), most))

    def stage(self, beta: float, colder: float, left: int, pace: float) -> Stage:
        """The next one. It goes past `colder` if the budget would otherwise end before temperature 1."""
        allowed = max(left - CHAINS_SHARE * self.budget, LEAST_COOLING * left)
        growth = max(gaussian_growth(self.parameters), colder / beta if beta else 0)
        stages = ceil(-log(colder) / log(growth))
        if stages > (affordable := int(allowed / self.fewest)):
            colder, stages = colder ** (affordable / (affordable + 1)), affordable
        if colder == 1:
            chains = max(left * pace / CHAIN_FORGETS, min(left / CHAIN_FORGETS, CROWD))
            return Stage(1.0, self._within(chains, self.chains), sweeps=0)
        wanted = min(MOST_SWEEPS, ceil(STAGE_FORGETS / pace))
        each = allowed / stages
        particles = self._within(
            max(each / wanted, min(each / CROWD_SWEEPS, 2 * CROWD)), max(WARM, self.chains)
        )
        return Stage(colder, particles, int(np.clip(each / particles, 1, wanted)))
