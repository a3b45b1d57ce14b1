"""What a built-in model gives `hpc-abc populate`. Its module must be quick to import."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Protocol, TypeVar

import numpy as np
from pydantic import BeforeValidator

from hpc_abc.files.jobs.jobfile import Section, flat

T = TypeVar("T")
Box = Mapping[str, tuple[float, float]]
BatchFunction = Callable[[np.ndarray], np.ndarray]  # (n, parameters) -> (n, outputs); NaN rows are rejected


def _joined(table: Any) -> Any:
    return flat(table) if isinstance(table, Mapping) and all(isinstance(key, str) for key in table) else table


# A table whose keys may have dots in them. Unless they are quoted, TOML reads those as tables within tables.
Dotted = Annotated[T, BeforeValidator(_joined)]


class Meaning(NamedTuple):
    """Of a parameter or an output. Either part may be empty."""

    words: str  # a phrase, which stands in brackets after the name
    detail: str = ""  # a sentence, for the glossary alone


class TracingFunction(Protocol):
    def __call__(self, theta: np.ndarray, *, traces: bool = False) -> np.ndarray:
        """The outputs, or else the traces. It may also have a `warm_up` method, as a job may."""


class BuiltIn(Section):
    """Its fields are the keys of the job file's table that has the model's name in the registry."""

    defaults: ClassVar[dict[str, Any]] = {}  # of the job file's other keys
    about_parameters: ClassVar[str] = ""
    times: ClassVar[np.ndarray] = np.empty(0)  # at which a member's trace is kept
    trace_axes: ClassVar[tuple[str, str]] = ("time", "")  # their titles
    trace_caption: ClassVar[str] = ""  # formatted with the fields
    accuracy_of_outputs: ClassVar[float] = 1e-6  # relative: how far another release's solver may differ

    @property
    def title(self) -> str:
        raise NotImplementedError

    @property
    def units(self) -> dict[str, str]:
        """Of each output."""
        raise NotImplementedError

    def check(self, box: Box, block: Mapping[str, float]) -> None:
        """Raise ValueError for parameters that the model cannot take."""

    def source(self, folder: Path) -> Path | None:
        """The user's file that holds the model, if any. The store keeps a copy."""
        return None

    def meanings(self, parameters: tuple[str, ...], source: bytes) -> dict[str, Meaning]:
        """Of these parameters and of the outputs. `source` is the store's copy of the user's file."""
        return {}

    def function(self, parameters: tuple[str, ...], source: Path | None) -> TracingFunction:
        raise NotImplementedError
