"""The energy, schedule and move that anneal a hard tolerance on a distance that is learned as it goes."""

from dataclasses import dataclass

import numpy as np

from hpc_abc.samplers.energies import Energy
from hpc_abc.samplers.metric import Metric, learn_metric, plain_metric
from hpc_abc.samplers.mixture import Mixture
from hpc_abc.samplers.moves import Move, Proposal, Situation, jump_or_step
from hpc_abc.samplers.proposals import fit_population, flatten
from hpc_abc.samplers.schedules import Decision
from hpc_abc.samplers.state import Arrays, Cooling

OUTSIDE = 1e9  # the energy beyond the tolerance
JUMPS = 0.8  # of the proposals; the others are differential-evolution steps
JUMP_POWER = 0.8
JUMP_COMPONENTS = 4
COLD = Cooling(np.ones(1), np.nan)


@dataclass(frozen=True)
class Tolerance(Energy):
    """Zero within the tolerance. The distance changes, so in its place a particle keeps its outputs."""

    observed: np.ndarray  # (outputs,)
    layout: np.ndarray  # of the outputs as a table: see `moments`
    given: bool = False  # the outputs are the user's own distances, so there is nothing to learn
    is_rank = True  # the prior gets a test of its own, so the proposals that fail it cost no simulation

    def distance(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def learn(self, position: np.ndarray, outputs: np.ndarray) -> Metric:
        if self.given:
            return plain_metric(outputs, self.observed)
        return learn_metric(position, outputs, self.observed, self.layout)

    def measure(self, outputs: np.ndarray, table: Arrays) -> np.ndarray:
        return Metric(*(table[name] for name in Metric._fields)).compare(outputs, self.observed)[0]

    def energy(self, distance: np.ndarray, table: Arrays) -> np.ndarray:
        if not table:
            return np.zeros((len(distance), 1))
        return OUTSIDE * (self.measure(distance, table) > table["tolerance"])[:, None]


class Culling:
    """Replaces the particles that a new tolerance leaves outside."""

    def cool(self, cooling: Cooling, energy: np.ndarray) -> Decision:
        return Decision(COLD, -energy[:, 0]) if energy.any() else Decision(cooling)

    def out_of_budget(self, cooling: Cooling) -> str:
        return "budget"

    def progress(self, cooling: Cooling) -> float:
        return 0.0


@dataclass(frozen=True)
class Jumps(Move):
    """Jumps to a mixture that is fitted once a stage. It keeps the latest simulations, for the distance."""

    remembered: int
    blocks = 1

    def observe(self, memory: Arrays, position: np.ndarray, outputs: np.ndarray) -> Arrays:
        older = len(position) - self.remembered
        return memory | {
            name: np.concatenate([memory[name][older:], new]) if name in memory and older < 0 else new
            for name, new in (("position", position), ("outputs", outputs))
        }

    def propose(self, situation: Situation, rng: np.random.Generator) -> Proposal:
        position, partners, cooling, memory = situation
        if not cooling.sweeps:
            memory = memory | flatten(fit_population(partners, JUMP_COMPONENTS, rng), JUMP_POWER)._asdict()
        mixture = Mixture.among(memory)
        proposed, jumps = jump_or_step(situation, mixture, JUMPS, rng)
        back, forth = mixture.log_density(np.concatenate([position, proposed])).reshape(2, -1)
        return Proposal(proposed, np.where(jumps, back - forth, 0.0), memory)
