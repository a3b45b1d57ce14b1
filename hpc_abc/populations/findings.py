"""What a population shows, in words. The terminal and the page say the same."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from hpc_abc.analysis.words import interval, number
from hpc_abc.populations import tables
from hpc_abc.populations.built_in import Meaning
from hpc_abc.populations.comparisons import rho
from hpc_abc.populations.drivers import WELL_EXPLAINED
from hpc_abc.populations.settings import ONLY_COHORT
from hpc_abc.populations.store import Calibration, Populations
from hpc_abc.report.sections.phrases import with_unit
from hpc_abc.wording import listed

NEAR = 1.2  # times the distance between two samples of recordings
TIED = 0.85  # of the largest effect: a driver so near to it is named beside it
MOST_NAMED = 4  # drivers of one biomarker, in each direction
METHODS = {
    "population": "population",
    "ranges": "models within the ranges",
    "smc": "all calibrated models",
    "data": "recordings (chance alone)",
}
_SCORES = {
    "members": "size",
    "rho_held_out": "ρ, held out",
    "rho": "ρ, fitted",
    "rho_hat": "ρ̂, fitted",
    "rho_half": "ρ, fitted to half",
}


def labelled(frame: pd.DataFrame) -> pd.DataFrame:
    """Without the columns that say the same in every row. A lone table has no name of the user's."""
    is_lone = set(frame["cohort"]) == {ONLY_COHORT}
    return frame.drop(columns=["synthetic", *(["cohort"] if is_lone else [])], errors="ignore")


def _compared(theirs: float, ours: float) -> str:
    if theirs > NEAR * ours:
        return "worse"
    return "better" if ours > NEAR * theirs else "about as good"


def fit(cohort: Calibration, biomarkers: Sequence[str]) -> str:
    """By the held-out score if there is one, beside the baseline and the best that could be hoped for."""
    score = "held_out" if len(cohort.held_out) else "fitted"
    ours, ranges, floor = (rho(cohort.distance(score, method)) for method in ("population", "ranges", "data"))
    text = f"{cohort.is_member.sum():,} models stand for {len(cohort.data):,} recordings. "
    if score == "fitted":
        text += f"Their distance ρ from those is {number(ours)}, which flatters them, as none was held out."
    elif cohort.check_stop:
        text += f"Models calibrated to half of those lie at a distance ρ of {number(ours)} from the others."
    else:
        text += f"Their distance ρ from {len(cohort.held_out):,} held-out ones is {number(ours)}."
    if ours <= NEAR * floor:
        text += f" That is about what chance alone gives ({number(floor)})."
    elif ours > floor:
        worst = biomarkers[int(np.diag(cohort.distance("fitted", "population")).argmax())]
        text += f" That is more than chance alone gives ({number(floor)}), and {worst} fits worst."
    if np.isfinite(ranges):
        text += f" Keeping every model within the ranges of the recordings gives {number(ranges)}, which is "
        text += f"{_compared(ranges, ours)}."
    return text


def methods_in_words(frame: pd.DataFrame) -> pd.DataFrame:
    """From `tables.methods`: the population and its held-out score come first."""
    rows = frame.sort_values("method", key=lambda own: own.map(list(METHODS).index), kind="stable")
    scores = {
        title: rows[name] for name, title in _SCORES.items() if name in rows and rows[name].notna().any()
    }
    return labelled(rows[["cohort"]].assign(**{"set": rows["method"].map(METHODS)}, **scores))


def _with_meaning(populations: Populations, name: str) -> str:
    words = populations.meanings.get(name, Meaning("")).words
    return f"{name} ({words})" if words else name


def main_drivers(populations: Populations, drivers: pd.DataFrame) -> str:
    """From a cohort's rows of `tables.drivers`: the parameters with the largest effect on each biomarker."""
    found = drivers[drivers["drives"]]
    sizes = found["effect"].abs()
    strongest = found[sizes >= TIED * sizes.groupby(found["biomarker"]).transform("max")]
    leaders = strongest.groupby("biomarker", sort=False)["parameter"].agg(tuple)
    clauses, said = [], set[str]()
    for names, own in leaders.groupby(leaders, sort=False):
        words = (name if name in said else _with_meaning(populations, name) for name in names)
        clauses.append(f"{listed(words, MOST_NAMED)} for {listed(own.index, 6)}")
        said.update(names)
    sentences = [f"The strongest drivers are {'; '.join(clauses)}."] if clauses else []
    if curved := listed(drivers["biomarker"][~(drivers["explained"] >= WELL_EXPLAINED)].unique(), 6):
        sentences.append(f"A straight line explains under half of {curved}, so it may miss drivers there.")
    return " ".join(sentences) or "No parameter stands out as a driver."


def drivers_in_words(drivers: pd.DataFrame) -> pd.DataFrame:
    """A row for each cohort and biomarker."""

    def named(own: pd.DataFrame, sign: int) -> str:
        found = own[own["drives"] & (sign * own["effect"] > 0)].sort_values("effect", ascending=sign < 0)
        return listed((f"{row.parameter} {row.effect:+.1f}" for row in found.itertuples()), MOST_NAMED)

    rows = [
        (cohort, name, named(own, 1), named(own, -1), f"{own['explained'].fillna(0).iloc[0]:.0%}")
        for (cohort, name), own in drivers.groupby(["cohort", "biomarker"], sort=False)
    ]
    return labelled(
        pd.DataFrame(rows, columns=["cohort", "biomarker", "raised by", "lowered by", "explained"])
    )


def _claim(populations: Populations, row: pd.Series) -> str:
    """As in "k falls by 0.5 /s (95% interval: 0.4 to 0.7), from about 2"."""
    name, verb = row["parameter"], "rises" if row["shift"] > 0 else "falls"
    amount = with_unit(number(abs(row["shift"]), 2), populations.settings.units.get(name, ""))
    low, high = sorted(np.sign(row["shift"]) * row[["shift_low", "shift_high"]])
    return (
        f"{_with_meaning(populations, name)} {verb} by {amount} (95% interval: {number(low, 2)} to "
        f"{number(high, 2)}), from about {number(row['median_against'], 2)}"
    )


def shifts(populations: Populations, frame: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """From `tables.shifts`: for each later cohort, what is compared and what was found."""
    for cohort, rows in frame[frame["method"] == "population"].groupby("cohort", sort=False):
        if claims := [_claim(populations, row) for _, row in rows[rows["significant"]].iterrows()]:
            text = f"{'; '.join(claims)}. Others may have changed unseen: read their intervals."
        elif rows["cohorts_differ"].any():
            text = "The recordings differ, but these biomarkers cannot tell which parameters are the cause."
        else:
            text = "The recordings show no shift in any parameter. One may still hide: read the intervals."
        yield f"From {rows['against'].iloc[0]} to {cohort}:", text


def shifts_in_words(frame: pd.DataFrame) -> pd.DataFrame:
    """The significant ones come first."""
    rows = frame[frame["method"] == "population"].sort_values("significant", ascending=False, kind="stable")
    ends = rows[["shift", "shift_low", "shift_high"]].to_numpy()
    columns = {
        "significant": rows["significant"],
        "shift (95% interval)": [interval(x, low, high, partial(number, digits=2)) for x, low, high in ends],
        "chance": rows["chance"].round(2),
        "confounded with": rows["confounded_with"],
    }
    return rows[["cohort", "parameter"]].assign(**columns)


def opening(populations: Populations, compared: pd.DataFrame | None = None) -> Iterator[tuple[str, str]]:
    """Each finding, after its lead. `compared` is `tables.shifts`, if that slow table is already made."""
    if len(populations.cohorts) > 1:
        yield from shifts(populations, tables.shifts(populations) if compared is None else compared)
    drivers = tables.drivers(populations)
    for cohort in populations.cohorts:
        of = "" if cohort.name == ONLY_COHORT else f" in {cohort.name}"
        yield f"The fit{of}:", fit(cohort, populations.biomarkers)
        yield f"What matters{of}:", main_drivers(populations, drivers[drivers["cohort"] == cohort.name])
