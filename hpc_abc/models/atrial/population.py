"""The atrial cell as a model of `hpc-abc populate`."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from hpc_abc.files.jobs.jobfile import Integer, Positive
from hpc_abc.models import atrial
from hpc_abc.models.atrial.definitions import MAX_BEATS, MAX_FACTOR
from hpc_abc.populations.built_in import Box, BuiltIn
from hpc_abc.wording import unknown

_BATH, _BOX = atrial.Bath(), dict.fromkeys(atrial.FACTORS[:-1], (0.0, 2.0))
Concentration = Annotated[Positive, Field(lt=1000)]


class Atrial(BuiltIn):
    title = "The Courtemanche-Ramirez-Nattel atrial cell"
    defaults: ClassVar[dict[str, Any]] = {"box": _BOX, "rho_hat_without": ("dVdt_max",)}
    units = atrial.UNITS
    times = np.r_[0:10:0.25, 10:40:2, 40:600:5, 600:1001:20]
    trace_caption = "Beat {beats} of every model"

    beats: Annotated[Integer, Field(ge=1, le=MAX_BEATS)] = 5
    accuracy: Literal["production", "fine"] = "production"
    T: Annotated[float, Field(gt=250, lt=350)] = _BATH.T
    Nao: Concentration = _BATH.Nao
    Ko: Concentration = _BATH.Ko
    Cao: Concentration = _BATH.Cao

    def check(self, box: Box, block: Mapping[str, float]) -> None:
        for name, (low, high) in box.items():
            scale = block.get(name, 1)
            if name not in atrial.FACTORS:
                raise ValueError(f"box: {unknown('factor', name, atrial.FACTORS)}")
            if low < 0 or high * max(scale, 1) > MAX_FACTOR or (name == "s_tauh" and low * scale == 0):
                raise ValueError(f"{name}: a factor lies from 0 to {MAX_FACTOR:g}, and s_tauh above 0")

    def __call__(self, theta: np.ndarray, *, traces: bool = False) -> np.ndarray:
        bath, times = atrial.Bath(self.T, self.Nao, self.Ko, self.Cao), self.times if traces else ()
        cells = atrial.simulate(theta, self.beats, accuracy=self.accuracy, times=times, bath=bath)
        return cells.traces if traces else cells.biomarkers

    def warm_up(self) -> None:
        self(np.empty((0, len(atrial.FACTORS))))
