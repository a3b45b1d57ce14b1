"""Measurements that seem to have been copied from another column, row or donor."""

from collections.abc import Iterator

import numpy as np

from hpc_abc.analysis.copies import copied_columns, copied_rows, rounding_steps, without_limits
from hpc_abc.files.tables.export import printable
from hpc_abc.models.platelet.donors import MEASURED, Cohort
from hpc_abc.models.platelet.settings import NoiseSettings
from hpc_abc.wording import listed

NAMED = 12  # donors, for one copy


def copies(cohort: Cohort, noise: NoiseSettings) -> list[str]:
    """Each copy in a clause, as in "size at 120 s equals size at 20 s in V1, V2 and V3"."""
    starts = np.array([donor.rows()[:1, 1:] for donor in cohort.donors])
    values, times = np.hstack([starts, cohort.grid()]), np.append(0, cohort.times)
    # The starting counts may come from another instrument, with its own rounding.
    steps = np.hstack([np.apply_along_axis(rounding_steps, 1, part) for part in np.hsplit(values, [1])])
    scales = np.broadcast_to([getattr(noise, output) for output in MEASURED], values.shape[1:])
    names = np.array([printable(donor.name) for donor in cohort.donors])
    # Several tests of one blood sample rightly share their starting counts, so rows are compared without.
    later = _between_rows(names, times[1:], values[:, 1:], steps[:, 1:], scales[1:])
    return [*_between_columns(names, times, values, steps, scales), *later]


def _flat(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), -1)


def _between_columns(
    names: np.ndarray, times: np.ndarray, values: np.ndarray, steps: np.ndarray, scales: np.ndarray
) -> Iterator[str]:
    labels = [f"{output} at {time:g} s" for time in times for output in MEASURED]
    for first, second, donors in copied_columns(_flat(values), _flat(steps), scales.ravel()):
        yield f"{labels[second]} equals {labels[first]} in {listed(names[donors], NAMED)}"


def _between_rows(
    names: np.ndarray, times: np.ndarray, values: np.ndarray, steps: np.ndarray, scales: np.ndarray
) -> Iterator[str]:
    """Whole donors, then among the others one output's series, and one time's row."""
    values = np.stack([without_limits(values[..., i]) for i in range(len(MEASURED))], axis=-1)
    for donors in list(copied_rows(_flat(values), _flat(steps), scales.ravel())):
        yield f"{listed(names[donors], NAMED)} have the same measurements"
        values[donors[1:]] = np.nan
    for i, output in enumerate(MEASURED):
        for donors in copied_rows(values[..., i], steps[..., i], scales[:, i]):
            yield f"{listed(names[donors], NAMED)} have the same {output} at every time"
    donor, time = np.nonzero(np.isfinite(values).any(axis=-1))
    # Two rows picked at random differ as donors and times do, which is by more than the noise.
    scatter = np.maximum(scales[0], np.ma.log(values[donor, time]).std(axis=0).filled(0))
    for rows in copied_rows(values[donor, time], steps[donor, time], scatter):
        places = (f"{names[donor[row]]} at {times[time[row]]:g} s" for row in rows)
        yield f"{listed(places, NAMED)} have the same row"
