"""From a target to the annealer's parts. A setting that is not given is chosen to suit the problem."""

from functools import partial

import numpy as np

from hpc_abc.samplers.interface import Plan, Target
from hpc_abc.samplers.sabc.annealer import Annealer
from hpc_abc.samplers.sabc.energies import NoiseEnergy, RankEnergy
from hpc_abc.samplers.sabc.moves import DifferentialEvolution, GaussianMove, MixtureMove, Move
from hpc_abc.samplers.sabc.schedules import Annealing, Tempering
from hpc_abc.samplers.sabc.screening import ScreenedMove
from hpc_abc.samplers.sabc.staggered import Staggered

SCREENED = (12, 200)  # the most parameters and outputs for which an emulator pays
REMEMBERED = 6_000  # simulations: with fewer, the emulator of a stochastic simulator learns its noise
AMPLE_SWEEPS = 50


def _plain_move(name: str, inflation: float) -> Move:
    moves = {
        "mixture": MixtureMove(),
        "differential": DifferentialEvolution(),
        "gaussian": GaussianMove(inflation),
    }
    return moves[name]


def tempering(
    target: Target,
    plan: Plan,
    move: str = "",
    inflation: float = 0.8,
    remembered: int = REMEMBERED,
    schedule: tuple[float, ...] = (),
    staggered: bool = False,
) -> Annealer:
    """To the exact posterior under the target's noise. `schedule` has the fields of `Tempering`."""
    assert target.noise is not None
    energy = NoiseEnergy(target.observed, target.noise)
    if not move:
        is_small = len(target.prior.names) <= SCREENED[0] and target.measured.size <= SCREENED[1]
        move = "screened" if is_small else "mixture"
    moving = (
        ScreenedMove(target.prior, energy, remembered) if move == "screened" else _plain_move(move, inflation)
    )
    unmoved = schedule or ((0.2, 0.01) if plan.budget >= AMPLE_SWEEPS * plan.particles else (0.5, 0.1))
    kind = Staggered if staggered else Annealer
    return kind(target.prior, energy, Tempering(unmoved[0], unmoved[1]), moving, *plan)


def _gaps(observed: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return np.abs(outputs - observed)


def classic(
    target: Target,
    plan: Plan,
    move: str = "differential",
    inflation: float = 0.8,
    schedule: tuple[float, ...] = (),
    multiple_temperatures: bool = False,
) -> Annealer:
    """Each output is ranked by itself, so their scales do not matter. `schedule` is for `Annealing`."""
    # Few sweeps need stronger resampling.
    usual = (1.0, 0.1, 2.0) if plan.budget >= AMPLE_SWEEPS * plan.particles else (1.0, 0.5, 1.0)
    speed, delta, resample_after = schedule or usual
    annealing = Annealing(speed, delta, resample_after, multiple_temperatures)
    energy = RankEnergy(partial(_gaps, target.observed))
    return Annealer(target.prior, energy, annealing, _plain_move(move, inflation), *plan)


classic_multiple = partial(classic, multiple_temperatures=True)
