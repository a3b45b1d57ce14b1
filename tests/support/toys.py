"""Problems with known posteriors, and the shortest loop that drives an annealer."""

import numpy as np
from scipy import special, stats

from hpc_abc.problem.noise import Noise
from hpc_abc.problem.priors import NormalisedPrior, Prior
from hpc_abc.samplers.sabc.annealer import Annealer
from hpc_abc.samplers.sabc.energies import NoiseEnergy, RankEnergy
from hpc_abc.samplers.sabc.moves import DifferentialEvolution, GaussianMove, MixtureMove
from hpc_abc.samplers.sabc.schedules import Annealing, Tempering
from hpc_abc.samplers.sabc.screening import ScreenedMove

EXACT_MOVES = ("screened", "mixture", "differential", "gaussian")


def states(annealer, simulate):
    yield (state := annealer.start())
    while state.batch is not None:
        yield (state := annealer.advance(state, simulate(state.batch)))


def finish(annealer, simulate):
    return list(states(annealer, simulate))[-1]


def keyed_normal(batch):
    """One standard normal for each simulation, made from its key alone."""
    return special.ndtri(((batch.keys >> np.uint64(11)) + 0.5) / 2**53)[:, None]


def uniform(*names, low=0.0, high=1.0):
    return {name: stats.uniform(low, high - low) for name in names}


def exact(marginals, observed, scale, move="screened", particles=400, budget=200_000, seed=0):
    prior, energy = NormalisedPrior(marginals), NoiseEnergy(np.array(observed, float), Noise(scale))
    moves = (ScreenedMove(prior, energy), MixtureMove(), DifferentialEvolution(), GaussianMove())
    return Annealer(prior, energy, Tempering(), moves[EXACT_MOVES.index(move)], particles, budget, seed)


def classic(marginals, distance, preset="classic", particles=400, budget=20_000, seed=0, **schedule):
    if preset == "abcpy":
        parts = Prior(marginals), RankEnergy(distance), Annealing(0.3, 0.2, 1.0), GaussianMove(2.0)
    else:
        parts = (
            NormalisedPrior(marginals),
            RankEnergy(distance),
            Annealing(**schedule),
            DifferentialEvolution(),
        )
    return Annealer(*parts, particles, budget, seed)
