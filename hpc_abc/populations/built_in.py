"""What a built-in model gives `hpc-abc populate`. Its module must be quick to import."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from hpc_abc.files.jobs.jobfile import Section

Box = Mapping[str, tuple[float, float]]
BatchFunction = Callable[[np.ndarray], np.ndarray]  # (n, parameters) -> (n, outputs); NaN rows are rejected


class BuiltIn(Section):
    """Its fields are the keys of the job file's table that has the model's name in the registry."""

    title: ClassVar[str]
    defaults: ClassVar[dict[str, Any]] = {}  # of the job file's other keys
    units: ClassVar[dict[str, str]]  # of each output
    times: ClassVar[np.ndarray] = np.empty(0)  # at which a member's trace is kept
    trace_caption: ClassVar[str] = ""  # formatted with the fields

    def check(self, box: Box, block: Mapping[str, float]) -> None:
        """Raise ValueError for parameters that the model cannot take."""

    def __call__(self, theta: np.ndarray, *, traces: bool = False) -> np.ndarray:
        """The outputs, or else the traces. A model may also have a `warm_up` method, as a job may."""
        raise NotImplementedError
