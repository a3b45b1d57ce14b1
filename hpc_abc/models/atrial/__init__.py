"""The Courtemanche-Ramirez-Nattel human atrial cell, paced at 1 Hz, with a factor on each current."""

import functools
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hpc_abc.errors import InputError
from hpc_abc.models import cardiac
from hpc_abc.models.atrial.definitions import FACTORS, VERDICTS, Bath, Cells, Status
from hpc_abc.models.cardiac.definitions import BIOMARKERS, MAX_FACTOR, UNITS, is_factor

__all__ = ["BIOMARKERS", "FACTORS", "FILE", "UNITS", "Bath", "Cells", "Status", "biomarkers", "simulate"]

FILE = Path(__file__).with_name("courtemanche.mmt")
_STANDARD_BATH = Bath()


@functools.cache
def _cell() -> cardiac.Cell:
    """The bath is scaled too, so that one compilation serves every bath."""
    return cardiac.load(FILE, [f"cell.{name}" for name in (*FACTORS, *Bath._fields)])


def _all_factors(factors: ArrayLike) -> np.ndarray:
    given = np.atleast_2d(np.asarray(factors, float))
    if given.ndim != 2 or given.shape[1] not in (11, 12):
        raise InputError(f"factors must have the shape (cells, 11) or (cells, 12), not {given.shape}.")
    full = np.ones((len(given), len(FACTORS)))
    full[:, : given.shape[1]] = given
    valid = is_factor(full)
    valid[:, -1] &= full[:, -1] > 0
    if not valid.all():
        row, column = np.argwhere(~valid)[0]
        raise InputError(
            f"{FACTORS[column]} is {full[row, column]:g} in row {row}. "
            f"A factor lies between 0 and {MAX_FACTOR:g}, and s_tauh is above 0."
        )
    return full


def simulate(
    factors: ArrayLike,
    beats: int = 5,
    *,
    accuracy: str = "production",
    times: ArrayLike = (),
    bath: Bath = _STANDARD_BATH,
) -> Cells:
    """Rest each cell for 2.5 s, pace it, and measure the last beat. Uses one thread.

    factors: (n, 11 or 12), in the order of FACTORS. A row's result does not depend on the other rows.
    accuracy: "production" or "fine".
    times: when to sample the voltage, in ms after the last stimulus.
    """
    full = _all_factors(factors)
    if not (250 < bath.T < 350 and all(0 < value < 1000 for value in bath)):
        raise InputError(f"T must be from 250 to 350 K, and concentrations from 0 to 1000 mM, unlike {bath}.")
    rows = np.hstack([full, np.tile(np.divide(bath, _STANDARD_BATH), (len(full), 1))])
    return Cells(*_cell().pace(rows, beats, times, _cell().stimulus, 0.0, accuracy, VERDICTS))


def biomarkers(
    factors: ArrayLike, beats: int = 5, *, accuracy: str = "production", bath: Bath = _STANDARD_BATH
) -> np.ndarray:
    """(n, 11 or 12) factors -> (n, 7) BIOMARKERS of the last beat. NaN rows are rejected traces."""
    return simulate(factors, beats, accuracy=accuracy, bath=bath).biomarkers
