"""What a sampler is given, and must do. `registry.SAMPLERS` builds each from a target and a plan."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.problem.noise import Noise
from hpc_abc.problem.priors import Prior
from hpc_abc.problem.sample import Bank, Sample

Arrays = dict[str, np.ndarray]

PARTICLES_PER_PARAMETER = 4  # each half must span the parameters, with room to spare


class Measure(NamedTuple):
    """A user's distance, for a sampler that measures simulations against each other too."""

    values: np.ndarray  # (values,) of the data
    # (n, components) from values (n, values) to other ones (values,). NaN if it cannot say.
    distance_fn: Callable[[np.ndarray, np.ndarray], np.ndarray]
    measured: np.ndarray  # where the values lie in the data, as a mask in the data's shape


class Target(NamedTuple):
    """One posterior. Each simulation reaches the sampler as a row of numbers like `observed`."""

    prior: Prior
    observed: np.ndarray  # (numbers,)
    noise: Noise | None  # of those numbers
    measured: np.ndarray  # where they lie in the data, as a mask in the data's shape
    are_distances: bool = False  # the numbers are distances from the data already, and `observed` is 0
    measure: Measure | None = None  # with one, each row has the simulation's values after its distances
    are_features: bool = False  # of repeats: some are functions of others, so they have no joint density


class Plan(NamedTuple):
    particles: int  # draws to return
    budget: int  # a hard limit on simulations
    seed: int
    name: str  # of the run; with the seed it names every random stream


class Outcome(NamedTuple):
    sample: Sample
    warnings: tuple[str, ...] = ()
    simulated_theta: np.ndarray | None = None  # where each draw was simulated, if it was moved afterwards
    reached: bool = True  # False if the sampler knows that no simulation came close to the data
    outputs: np.ndarray | None = None  # of each draw's own simulation, if the sampler kept them
    bank: Bank | None = None  # the simulations that it holds at its end, earlier ones included


class Sampler(Protocol):
    """It never calls a simulator, and holds nothing between steps, so a run may stop or move to another rank.

    A state is a tree of named tuples and arrays. Its `batch` is what to simulate next, or None at the end,
    and its `progress` is a rough fraction of the work done.

    With only that, every worker waits for the slowest simulation of each batch. So a state may also have
    `ahead`, a tuple of the batches that follow `batch`. They are a promise: each becomes `batch` in its turn,
    unchanged. How far ahead a sampler asks may depend on its results, but never on the pool or on timing.

    A sampler that returns a `bank` is also built with one, as `earlier`. The plan's budget is then for new
    simulations alone, and may be 0. Its `history` and `failures` count only those. The earlier θ may lie
    anywhere: they may have been aimed at other data, or drawn from a narrower prior.
    """

    def start(self) -> Any: ...

    def advance(self, state: Any, outputs: np.ndarray) -> Any:
        """Take the results of `state.batch`, in its order. A row that is not finite has failed."""

    def result(self, state: Any) -> Outcome: ...


def check_population(particles: int, parameters: int) -> None:
    fewest = max(8, PARTICLES_PER_PARAMETER * parameters)
    if particles < fewest:
        cause = f" for {parameters} parameters" if parameters > 1 else ""
        raise InputError(f"particles = {particles} is too few{cause}: use at least {fewest}.")
