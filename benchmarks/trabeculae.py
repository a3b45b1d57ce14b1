"""Drug effects on APD90 in human ventricular trabeculae, against ten Tusscher and Panfilov's 2006 model.

The measurements, the blocks and the published predictions are those of Barral et al.
(doi 10.1371/journal.pcbi.1012913): 29 conditions of nine drugs, at 1 Hz. The score is the sum of
|prediction − measurement| / standard error.

1. The published predictions are computed again, with the authors' protocol.
2. Each drug is predicted from the other eight. Models drawn from a wide prior are weighted by their fit to
   those, and the prediction is their weighted median.

Every choice below was fixed before the held-out score was first computed. Changing one for a better score
would make that score a fitted one. It takes about two CPU minutes.
"""

import sys

import numpy as np
import pandas as pd
from scipy import special

from benchmarks import reference
from hpc_abc.models import cardiac
from hpc_abc.populations.density import latin_hypercube
from hpc_abc.problem.batch import generator

MODEL = "ten_tusscher_model_2006_endo.cellml"
BATH = {"potassium_dynamics.K_o": 4.0, "sodium_dynamics.Na_o": 148.35, "calcium_dynamics.Ca_o": 1.8}  # mM
# The currents of the plateau and of repolarisation. The drugs block the first two.
CURRENTS = (
    "rapid_time_dependent_potassium_current.g_Kr",
    "L_type_Ca_current.g_CaL",
    "slow_time_dependent_potassium_current.g_Ks",
    "inward_rectifier_potassium_current.g_K1",
    "potassium_pump_current.g_pK",
    "sodium_calcium_exchanger_current.K_NaCa",
)
WIDEST = 5.0  # each factor is log-uniform from 1/5 to 5
HUMAN_APD90 = (200, 450)  # ms: a model outside this range without a drug is dropped
DRAWS, BEATS = 3000, 50
AUTHORS_BEATS, BEST_PUBLISHED = 1500, 76.6
TIMES = np.arange(1000.0)


def apd90(cell: cardiac.Cell, factors: np.ndarray, beats: int) -> np.ndarray:
    """The authors' definition: the peak is a beat's 95th percentile, and rest the mean of its last 150 ms."""
    last = cell.simulate(factors, beats, TIMES)
    durations = np.full(len(factors), np.nan)
    for row in np.flatnonzero(last.status == cardiac.Status.NORMAL):
        voltage = last.traces[row]
        peak, rest = np.percentile(voltage, 95), voltage[-150:].mean()
        above = voltage - (rest + 0.1 * (peak - rest))
        first, end = np.flatnonzero(above > 0)[[0, -1]]
        if end + 1 < len(TIMES):
            durations[row] = end + above[end] / (above[end] - above[end + 1]) - first
    return durations


def remaining(data: pd.DataFrame) -> np.ndarray:
    """(1 + conditions, currents), with the control first."""
    shares = np.ones((1 + len(data), len(CURRENTS)))
    shares[1:, :2] -= data[["ikr_block", "ical_block"]].to_numpy()
    return shares


def errors(predictions: np.ndarray, data: pd.DataFrame) -> np.ndarray:
    return np.abs(predictions - data["apd90_change_ms"].to_numpy()) / data["sem_ms"].to_numpy()


def published_changes(cell: cardiac.Cell, data: pd.DataFrame) -> np.ndarray:
    durations = np.maximum(*(apd90(cell, remaining(data), AUTHORS_BEATS + extra) for extra in (1, 2)))
    return durations[1:] - durations[0]


def prior_changes(cell: cardiac.Cell, data: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Factors (models, currents), and their changes (models, conditions), with NaN for an abnormal beat."""
    box = dict.fromkeys(CURRENTS, (-1.0, 1.0))
    factors = WIDEST ** latin_hypercube(box, DRAWS, generator("trabeculae"))
    control = apd90(cell, factors, BEATS)
    is_human = (control > HUMAN_APD90[0]) & (control < HUMAN_APD90[1])
    drugged = [apd90(cell, factors[is_human] * shares, BEATS) for shares in remaining(data)[1:]]
    return factors[is_human], np.column_stack(drugged) - control[is_human, None]


def weights(changes: np.ndarray, data: pd.DataFrame) -> np.ndarray:
    """Errors are Laplace, at s standard errors. With p(s) ∝ 1/s, the likelihood is score^(−conditions)."""
    scores = np.nan_to_num(errors(changes, data), nan=np.inf).sum(axis=1)
    return special.softmax(-len(data) * np.log(scores))


def weighted_medians(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Of each column. An abnormal beat, which is NaN, counts as the longest."""
    order = np.argsort(values, axis=0)
    middle = (np.cumsum(weights[order], axis=0) >= 0.5).argmax(axis=0)
    return np.take_along_axis(values, order, axis=0)[middle, np.arange(values.shape[1])]


def held_out(changes: np.ndarray, data: pd.DataFrame) -> tuple[np.ndarray, float]:
    """Each drug's predictions from the other drugs, and the least effective number of models behind one."""
    predictions, fewest = np.empty(len(data)), np.inf
    for drug in data["drug"].unique():
        own = (data["drug"] == drug).to_numpy()
        fit = weights(changes[:, ~own], data[~own])
        predictions[own], fewest = weighted_medians(changes[:, own], fit), min(fewest, 1 / (fit @ fit))
    return predictions, fewest


def main() -> int:
    if (folder := reference.folder()) is None:
        print(reference.SKIPPED)
        return 0
    data = pd.read_csv(folder / "cardiac" / "trabeculae.csv")
    cell = cardiac.load(folder / "cardiac" / MODEL, CURRENTS, BATH)
    authors = data["tentusscher_2006_endo"].to_numpy()
    gaps = np.abs(published_changes(cell, data) - authors)
    print("The data and the published predictions: Barral et al., doi 10.1371/journal.pcbi.1012913")
    print(
        f"From the authors' predictions: median {np.median(gaps):.2f} ms (target 2), most {gaps.max():.2f}",
        flush=True,
    )

    factors, changes = prior_changes(cell, data)
    predictions, fewest = held_out(changes, data)
    fit = weights(changes, data)
    columns = {"no change": 0 * authors, "published": authors, "held out": predictions}
    columns["fitted to all"] = weighted_medians(changes, fit)
    scores = pd.DataFrame({name: errors(values, data) for name, values in columns.items()})
    print(f"\n{len(factors):,} models; each prediction rests on at least {fewest:.0f} of them, in effect")
    print(
        data[["drug", "concentration_uM", "apd90_change_ms", "sem_ms"]].assign(held_out=predictions.round(1))
    )
    print(pd.concat([scores.groupby(data["drug"]).sum(), scores.sum().to_frame("all").T]).round(1))
    print(
        "Median factors, fitted to all:",
        pd.Series(weighted_medians(factors, fit), CURRENTS).round(2),
        sep="\n",
    )
    score = errors(predictions, data).sum()
    print(f"The held-out score is {score:.1f} (target below {BEST_PUBLISHED}, aim 55)")
    return int(not (np.median(gaps) <= 2 and score < BEST_PUBLISHED))


if __name__ == "__main__":
    sys.exit(main())
