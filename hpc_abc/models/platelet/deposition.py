"""Runs of the platelet model at one set of values, as a table or a picture."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from hpc_abc.errors import InputError
from hpc_abc.files.atomic import replacing
from hpc_abc.models import platelet
from hpc_abc.wording import unknown

DEFAULTS = dict(
    zip(platelet.PARAMETERS, platelet.TYPICAL, strict=True),
    nap0=platelet.TYPICAL_NAP,
    ap0=platelet.TYPICAL_AP,
)
MAX_ROWS = 1_000_000
PICTURE_SUFFIXES = (".png", ".pdf", ".svg")


class Experiment(NamedTuple):
    """The arguments of `platelet.simulate` for one run."""

    theta: list[float]
    nap0: float
    ap0: float
    layer: str
    times: list[float]
    seed: int


def simulation_table(
    changes: dict[str, float], layer: str, times: list[float], seed: int, runs: int, picture: Path | None
) -> pd.DataFrame:
    """A row for each run and time, at the typical values with some changed."""
    for name in changes:
        if name not in DEFAULTS:
            raise InputError(f"--set: {unknown('parameter', name, DEFAULTS)}")
    *theta, nap0, ap0 = (DEFAULTS | changes).values()
    setup = Experiment(theta, nap0, ap0, layer, sorted(set(times)), seed)
    most = MAX_ROWS // len(setup.times)
    if not 1 <= runs <= most:
        raise InputError(f"--runs must be from 1 to {most:,}, which makes {MAX_ROWS:,} rows, not {runs:,}.")
    platelet.simulate(*setup)  # a bad value is reported as the user gave it, not as a row among many
    if picture:
        _save_picture(setup, picture)
    outputs = platelet.simulate(np.tile(setup.theta, (runs, 1)), *setup[1:])
    index = pd.MultiIndex.from_product([range(1, runs + 1), setup.times], names=["run", "time"])
    return pd.DataFrame(outputs.reshape(len(index), -1), index, list(platelet.OUTPUTS)).reset_index()


def _save_picture(setup: Experiment, path: Path) -> None:
    """Draw the first run's plate at the last time."""
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"--picture must end in one of {', '.join(PICTURE_SUFFIXES)}, not {path.name!r}.")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"--picture must name a file in a folder that exists, not {str(path)!r}.")
    from hpc_abc.models.platelet.picture import draw_plate

    clusters, size, *_ = platelet.simulate(*setup)[0, -1]
    title = (
        f"Simulated plate at {setup.times[-1]:g} s, {setup.layer} layer: "
        f"{clusters:,.0f} clusters per mm², of mean size {size:,.1f} µm²"
    )
    with replacing(path) as temporary:
        draw_plate(platelet.cluster_map(*setup), title).savefig(temporary, format=path.suffix[1:].lower())
