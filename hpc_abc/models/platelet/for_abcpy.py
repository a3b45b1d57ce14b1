"""`hpc_abc.abcpy_platelets`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.models import platelet


def abcpy_platelets(
    parameters: list[Any],
    nap0: float = platelet.TYPICAL_NAP,
    ap0: float = platelet.TYPICAL_AP,
    layer: str = "mixed",
    times: Sequence[float] = platelet.TIMES,
    name: str = "platelets",
) -> Any:
    """The platelet model for ABCpy's own samplers. `parameters` are seven ABCpy variables or numbers.

    A simulation is one vector: clusters, size and NAP at the first time, then at the next, and so on.
    """
    from abcpy.probabilisticmodels import Continuous, InputConnector, ProbabilisticModel

    class Platelets(ProbabilisticModel, Continuous):
        def _check_input(self, input_values: list[float]) -> bool:
            return all(0 <= x <= most for x, most in zip(input_values, platelet.MAX_THETA, strict=True))

        def _check_output(self, values: Any) -> bool:
            return np.shape(values) == (self.get_output_dimension(),)

        def get_output_dimension(self) -> int:
            return 3 * len(times)

        def forward_simulate(
            self, input_values: list[float], k: int, rng: Any = None, mpi_comm: Any = None
        ) -> list[np.ndarray]:
            keys = np.frombuffer((rng or np.random.default_rng()).bytes(8 * k), np.uint64).copy()
            theta = np.tile(np.ravel(input_values), (k, 1))
            return list(platelet.simulate(theta, nap0, ap0, layer, times, keys=keys)[..., :3].reshape(k, -1))

    connector = InputConnector.from_list(parameters)
    if connector.get_parameter_count() != len(platelet.PARAMETERS):
        raise InputError(f"the platelet model takes seven parameters: {', '.join(platelet.PARAMETERS)}")
    return Platelets(connector, name)
