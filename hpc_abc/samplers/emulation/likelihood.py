"""One case's likelihood, with the emulator in the place of the simulator."""

from typing import NamedTuple

import numpy as np

from hpc_abc.problem.case import Case
from hpc_abc.problem.model import Model
from hpc_abc.problem.noise import Noise
from hpc_abc.problem.priors import Prior, student_log_density
from hpc_abc.samplers.emulation.emulator import Emulator, Outliers, for_case
from hpc_abc.samplers.emulation.network import Network, predict

GRID = np.linspace(-7, 7, 281)  # normal coordinates


class CaseEmulator(NamedTuple):
    """A case may have a prior of its own for the extra inputs. Its quantiles are slow, so they are tabled."""

    network: Network
    extras: np.ndarray  # (extra inputs, GRID): the network's coordinate at each of the case's
    outliers: Outliers = Outliers()  # with the values that the case measured

    @classmethod
    def of(cls, emulator: Emulator, model: Model, case: Case, prior: Prior) -> "CaseEmulator":
        theta = prior.theta(np.tile(GRID[:, None], len(prior.names)))
        extras = model.domain(case).standard(model.extra_inputs(theta, case))
        outliers = emulator.outliers
        if len(outliers.position):
            outliers = outliers._replace(results=outliers.results[:, case.measured.ravel()])
        return cls(for_case(emulator, model, case), extras.T, outliers)

    def inputs(self, position: np.ndarray) -> np.ndarray:
        """The network's positions, from those in the case's prior. An input may be a constant of the case."""
        own = len(self.network.bounded) - len(self.extras)
        inputs = np.zeros((len(position), len(self.network.bounded)), self.network.biases[0].dtype)
        inputs[:, : position.shape[1]] = position[:, : inputs.shape[1]]
        for column, table in enumerate(self.extras, own):
            inputs[:, column] = np.interp(inputs[:, column], GRID, table)
        return inputs

    def predicted(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the spread of each value, at positions in the case's prior."""
        return predict(self.network, self.inputs(position))


class EmulatedEnergy:
    """ũ = Σ log s − log t(residual ÷ s), where s² = noise scale² + spread²: in doubt it claims less."""

    def __init__(self, emulator: CaseEmulator, prior: Prior, observed: np.ndarray, noise: Noise) -> None:
        self.prior, self.noise, self.shape = prior, noise, observed.shape
        self.scale = np.broadcast_to(noise.scale, self.shape)
        # It predicts simulation less data in the known scales: small enough for single precision.
        network = emulator.network.rescaled(-noise.transform(observed), 1 / self.scale)
        self.emulator = emulator._replace(network=network.astype(np.float32))

    def factors(self, position: np.ndarray) -> np.ndarray | float:
        return self.noise.factors(self.prior.theta(position), self.shape) if self.noise.is_inferred else 1.0

    def __call__(self, position: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            mean, spread = self.emulator.predicted(position)
            width = np.sqrt(self.factors(position) ** 2 + spread * spread)
            energy = (np.log(width) - student_log_density(mean / width, self.noise.dof)).sum(axis=1)
        return np.nan_to_num(energy.astype(float), nan=1e30, posinf=1e30) + np.log(self.scale).sum()
