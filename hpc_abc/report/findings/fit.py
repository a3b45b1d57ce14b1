"""Does the model fit each donor, and does any single value look mistyped?"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hpc_abc.analysis.fit import Fit, check_fit, shared_error
from hpc_abc.files.stores.study import Study
from hpc_abc.models import platelet
from hpc_abc.models.platelet.donors import MEASURED, Donor
from hpc_abc.models.platelet.settings import LOG_FLOOR
from hpc_abc.problem.batch import generator
from hpc_abc.problem.noise import Noise

SEVERAL = 10  # donors; fewer cannot show a shared error
# The data barely pin down the true AP count, so no residual would show a slip in it. Only its size does.
IMPLAUSIBLE = 5.0  # times the typical starting count, either way
IN_PROPORTION = 2.5  # times the typical AP count for each NAP, either way
BORNE_OUT = (0.25, 1.3)  # the median later NAP count, over a starting count that it confirms


class _Values(NamedTuple):
    """All that was measured of one donor, the starting counts first, beside the model's draws of the same."""

    outputs: np.ndarray  # (values,) names
    times: np.ndarray  # (values,)
    observed: np.ndarray  # (values,)
    draws: np.ndarray  # (draws, values), without the failed simulations

    @property
    def fitted(self) -> np.ndarray:
        return np.median(self.draws, axis=0) if len(self.draws) else np.full(len(self.observed), np.nan)

    @property
    def residuals(self) -> np.ndarray:
        return _log(self.observed) - _log(self.fitted)


def _log(values: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(values, LOG_FLOOR))


def _values(study: Study, index: int) -> _Values:
    donor = study.cohort.donors[index]
    rows, simulated = donor.rows(), study.simulated[index][:, np.searchsorted(study.times, donor.times)]
    start = np.tile(rows[0, 1:], (len(simulated), 1))
    if study.settings.starting_counts == "uncertain":
        start[:, -2:] = study.samples.runs[donor.name].theta[:, -2:]
    measured = np.isfinite(rows[:, 1:])
    row, column = np.nonzero(measured)
    draws = np.concatenate([start[:, None], simulated], axis=1)[:, measured]
    succeeded = np.isfinite(simulated).all(axis=(1, 2))
    return _Values(np.array(MEASURED)[column], rows[row, 0], rows[:, 1:][measured], draws[succeeded])


def _scales(study: Study, values: _Values) -> np.ndarray:
    names = np.char.add(values.outputs, np.where(values.times == 0, "0", ""))
    return np.array([getattr(study.settings.noise, name) for name in names])


def _within(ratio: float, factor: float) -> bool:
    return 1 / factor < ratio < factor


def _later_nap(donor: Donor) -> float:
    """NaN if there is none."""
    return float(pd.Series(donor.values[:, MEASURED.index("nap")]).median())


def _borne_out(donor: Donor) -> bool:
    return BORNE_OUT[0] * donor.nap0 <= _later_nap(donor) <= BORNE_OUT[1] * donor.nap0


def _plausible_starts(donor: Donor) -> dict[str, bool]:
    """A count is so if it is typical, or if the donor's other counts bear it out."""
    nap, ap = donor.nap0 / platelet.TYPICAL_NAP, donor.ap0 / platelet.TYPICAL_AP
    confirmed = nap if _borne_out(donor) else _later_nap(donor) / platelet.TYPICAL_NAP
    in_proportion = confirmed > 0 and _within(ap / confirmed, IN_PROPORTION)
    return {
        "nap": _within(nap, IMPLAUSIBLE) or _borne_out(donor),
        "ap": _within(ap, IMPLAUSIBLE) or in_proportion,
    }


def _with_starts(fit: Fit, donor: Donor, values: _Values) -> Fit:
    """The fit, with the starting counts judged by their sizes too."""
    plausible = _plausible_starts(donor)
    starts = {int(index): values.outputs[index] for index in np.flatnonzero(values.times == 0)}
    for index, output in starts.items():
        if not plausible[output]:
            return fit._replace(wild=index)
    if fit.wild in starts and (starts[fit.wild] == "ap" or _borne_out(donor)):
        return Fit(fit.p, True, None)  # the count is sound, and the fit had to bend it to reach the rest
    return fit


def _judge(study: Study, index: int) -> dict[str, object]:
    donor, values, settings = study.cohort.donors[index], _values(study, index), study.settings
    noise = Noise(_scales(study, values), settings.noise.dof)
    rng = generator(settings.seed, donor.name, "check")
    # Without a noise model a posterior does not try to match each value.
    observed, draws = _log(values.observed), _log(values.draws)
    fit = check_fit(observed, draws, noise, rng, test="matched" if settings.has_noise else "whitened")
    if np.isnan(fit.p):
        return {"fit": "failed", "p_value": np.nan, "rms_residual": np.nan, "suspect": ""}
    p, misfit, wild = _with_starts(fit, donor, values)
    return {
        "fit": "misfit" if misfit else "ok" if wild is None else "suspect value",
        "p_value": p,
        "rms_residual": np.sqrt(np.mean(values.residuals[values.times > 0] ** 2)),
        "suspect": "" if wild is None else f"{values.outputs[wild]} at {values.times[wild]:g} s",
    }


def for_each_donor(study: Study, columns: pd.DataFrame) -> pd.DataFrame:
    """The columns, after `donor` and `group`."""
    names = pd.DataFrame(
        [(donor.name, donor.group) for donor in study.cohort.donors], columns=["donor", "group"]
    )
    return pd.concat([names, columns], axis=1)


def fit_table(study: Study) -> pd.DataFrame:
    """donor, group, fit, p_value, rms_residual (of the logs), suspect (such as `size at 20 s`).

    `fit` is `ok`, `misfit`, `suspect value` if one value alone is off, or `failed` if every simulation did.
    """
    return for_each_donor(study, pd.DataFrame([_judge(study, i) for i in range(len(study.cohort.donors))]))


def residual_table(study: Study) -> pd.DataFrame:
    """A row for each value: the posterior median, log(observed / fitted), and that over its scale."""
    tables = []
    for index, donor in enumerate(study.cohort.donors):
        values = _values(study, index)
        columns = {"donor": donor.name, "output": values.outputs, "time": values.times}
        columns |= {"observed": values.observed, "fitted": values.fitted, "residual": values.residuals}
        tables.append(pd.DataFrame(columns | {"scaled": values.residuals / _scales(study, values)}))
    return pd.concat(tables, ignore_index=True)


def shared_residuals(study: Study) -> pd.DataFrame:
    """For each value that several donors have: their median residual, and whether it is `systematic`."""
    values = residual_table(study).dropna().groupby(["output", "time"])
    common = [(key, rows) for key, rows in values if len(rows) >= SEVERAL]
    table = [
        (
            *key,
            len(rows),
            *rows[["residual", "scaled"]].median(),
            *shared_error(rows["scaled"].to_numpy(), study.settings.noise.dof, len(common)),
        )
        for key, rows in common
    ]
    columns = ["output", "time", "donors", "residual", "scaled", "p", "systematic"]
    return pd.DataFrame(table, columns=columns).astype({"systematic": bool})
