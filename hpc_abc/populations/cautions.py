"""Why some part of a population should not be taken at face value."""

from collections.abc import Iterator

import numpy as np

from hpc_abc.populations.settings import ONLY_COHORT
from hpc_abc.populations.spread import is_wild, usual
from hpc_abc.populations.store import Calibration, Populations
from hpc_abc.problem.sample import STOP_REASONS
from hpc_abc.wording import first_few, listed

POOR_FIT = 0.33  # Jensen-Shannon distance; about that of two normals one standard deviation apart


def _wild_values(populations: Populations, c: Calibration) -> Iterator[str]:
    rest, own = np.nanstd(usual(c.data), axis=0, ddof=1), c.member_outputs.std(axis=0, ddof=1)
    for k, wild in enumerate(is_wild(c.data).T):
        if wild.any():
            name, values = populations.biomarkers[k], listed(map("{:g}".format, c.data[wild, k]), 4)
            yield f"{name} = {values} (sd {rest[k]:.3g} in the other rows, {own[k]:.3g} in the population)"


def cautions(populations: Populations) -> list[str]:
    found = []
    for c in populations.cohorts:
        table, of = ("The table", "") if c.name == ONLY_COHORT else (c.name, f" of {c.name}")
        for run, stop in ((f"The calibration{of}", c.stop), (f"The check calibration{of}", c.check_stop)):
            if stop not in ("", "converged"):
                found.append(f"{run} stopped early: {STOP_REASONS[stop]}.")
        if wild := first_few(_wild_values(populations, c), 7):
            found.append(
                f"{table} has outliers, far from its other rows: {wild}. Correct any that are slips."
            )
        marginals = np.diag(c.distance("fitted", "population"))
        if poor := [
            name for name, jsd in zip(populations.biomarkers, marginals, strict=True) if jsd > POOR_FIT
        ]:
            found.append(f"The population{of} fits {', '.join(poor)} poorly (JSD above {POOR_FIT}).")
            if len(populations.cohorts) > 1:
                found[-1] += " A shift in a parameter may then stand in for what the model lacks."
        if not len(c.held_out) and populations.settings.check:
            found.append(f"{table} has too few rows, or too few distinct values, for a held-out score.")
    return found
