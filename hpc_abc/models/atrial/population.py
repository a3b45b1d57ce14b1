"""The atrial cell as a model of `hpc-abc populate`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from hpc_abc.errors import InputError
from hpc_abc.files.jobs.jobfile import Positive
from hpc_abc.models import atrial, cardiac
from hpc_abc.models.cardiac import loading
from hpc_abc.models.cardiac.population import HeartCell, Paced
from hpc_abc.populations.built_in import Box
from hpc_abc.wording import unknown

_BATH, _BOX = atrial.Bath(), dict.fromkeys(atrial.FACTORS[:-1], (0.0, 2.0))
Concentration = Annotated[Positive, Field(lt=1000)]


def _check_names(names: Iterable[str]) -> None:
    if strangers := [name for name in names if name not in atrial.FACTORS]:
        raise InputError(unknown("factor", strangers[0], atrial.FACTORS))


def _constants(parameters: tuple[str, ...]) -> list[str]:
    return [f"cell.{name}" for name in parameters]


class Atrial(HeartCell):
    defaults: ClassVar[dict[str, Any]] = {"box": _BOX, "rho_hat_without": ("dVdt_max",)}
    trace_caption = "Beat {beats} of every model"

    T: Annotated[float, Field(gt=250, lt=350)] = _BATH.T
    Nao: Concentration = _BATH.Nao
    Ko: Concentration = _BATH.Ko
    Cao: Concentration = _BATH.Cao

    @property
    def title(self) -> str:
        return "The Courtemanche-Ramirez-Nattel atrial cell"

    def check(self, box: Box, block: Mapping[str, float]) -> None:
        _check_names(box)
        super().check(box, block)
        if "s_tauh" in box and box["s_tauh"][0] * block.get("s_tauh", 1) == 0:
            raise ValueError("a time constant cannot vanish: keep s_tauh above 0")

    def described(self, parameters: tuple[str, ...], source: bytes) -> list[tuple[str, str]]:
        return loading.described(atrial.FILE.read_bytes(), _constants(parameters), {})

    def paced(self, parameters: tuple[str, ...], source: Path | None) -> Paced:
        """As any model file, whose statuses tell an early afterdepolarisation from other failures."""
        _check_names(parameters)
        bath = {f"cell.{name}": getattr(self, name) for name in atrial.Bath._fields}
        cell = cardiac.load(atrial.FILE, _constants(parameters), bath)
        return Paced(cell, self.beats, (cell.period,), self.accuracy)

    def function(self, parameters: tuple[str, ...], source: Path | None) -> Self:
        return self

    def __call__(self, theta: np.ndarray, *, traces: bool = False) -> np.ndarray:
        bath = atrial.Bath(self.T, self.Nao, self.Ko, self.Cao)
        times = self.times if traces else ()
        cells = atrial.simulate(theta, self.beats, accuracy=self.accuracy, times=times, bath=bath)
        return cells.traces if traces else cells.biomarkers

    def warm_up(self) -> None:
        self(np.empty((0, len(atrial.FACTORS))))
