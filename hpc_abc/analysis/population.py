"""A fitted cohort model, read in the user's units: effects, populations and noise."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from hpc_abc.analysis.coordinates import from_coordinates
from hpc_abc.analysis.design import Design
from hpc_abc.analysis.groups import LEVEL, Interval
from hpc_abc.analysis.held_out import paired_auc
from hpc_abc.analysis.information import UNINFORMED
from hpc_abc.analysis.words import some_names
from hpc_abc.problem.model import Quantity
from hpc_abc.samplers.cohort.fitting import Sampled
from hpc_abc.samplers.cohort.hierarchy import EFFECT_SD
from hpc_abc.samplers.cohort.likelihood import Likelihoods
from hpc_abc.wording import counted, listed

GRID = np.linspace(-8, 8, 641)  # normal coordinates
NODES = special.ndtri((np.arange(32) + 0.5) / 32)  # equally likely values of a standard normal
NODES /= NODES.std()
ENDS = (0.5, LEVEL / 2, 1 - LEVEL / 2)
SILENT = 0.88  # an effect's posterior sd over its prior's: 1, less twice its Monte Carlo error
ASTRAY = 1.5  # a case's emulator error, in the widths of its likelihood, that the model no longer allows for
MOST_ASTRAY = 0.1  # share of the cases

NO_INFORMATION, ENTANGLED = "no information", "cannot be parted from"


class Fitted(NamedTuple):
    """What is kept of a question."""

    sampled: Sampled
    cases: Likelihoods
    quantities: tuple[Quantity, ...]  # the parameters, then any starting values
    curves: np.ndarray  # (quantities, GRID) each one's value there, or its log if it is logarithmic
    outputs: tuple[str, ...]
    stated: np.ndarray  # (outputs,) the noise scales that the cases were inferred with


def estimate(name: str, draws: np.ndarray) -> dict[str, np.ndarray]:
    """The columns for the medians and 95% intervals of draws (draws, rows)."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), np.quantile(draws, ENDS, axis=0), strict=True))


@dataclass(frozen=True)
class CohortFit:
    design: Design
    fitted: Fitted
    # The note on each parameter that lies on a ridge, along which its emulators cannot place a population.
    traded: dict[str, str] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return [quantity.name for quantity in self.fitted.quantities]

    @property
    def logarithmic(self) -> np.ndarray:
        return np.array([quantity.logarithmic for quantity in self.fitted.quantities])

    @property
    def _astray(self) -> np.ndarray:
        return self.fitted.sampled.emulator_error > ASTRAY

    @property
    def fault(self) -> str:
        """Why its numbers cannot be given, or nothing."""
        if not (mixing := self.fitted.sampled.mixing).converged:
            return f"its chains did not converge ({mixing})"
        if self._astray.mean() > MOST_ASTRAY:
            cases = counted(self._astray.sum(), self.design.model.noun)
            return f"real simulations contradict its emulator for {cases}"
        return ""

    def notes(self) -> list[str]:
        if self.fault:
            return [*self.design.notes, f"The cohort model gives no numbers, as {self.fault}."]
        astray = [self.design.cases[i].name for i in np.flatnonzero(self._astray)]
        rough = [f"The cohort model's emulator is rough for {some_names(astray)}."] if astray else []
        return [*self.design.notes, *rough]

    def coordinates(self, z: np.ndarray) -> np.ndarray:
        """Values (..., quantities), or their logs, from normal coordinates."""
        pairs = zip(np.moveaxis(z, -1, 0), self.fitted.curves, strict=True)
        return np.stack([np.interp(own, GRID, curve) for own, curve in pairs], axis=-1)

    def natural(self, coordinates: np.ndarray) -> np.ndarray:
        return from_coordinates(coordinates, self.logarithmic)

    def distribution(self, group: str, columns: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The mean and sd (draws, quantities) of a new person's z, at the usual covariates or these."""
        draws, code = self.fitted.sampled.draws, self.design.groups.index(group)
        shift = 0 if columns is None else columns @ draws.coefficients[:, len(self.design.groups) :]
        return draws.coefficients[:, code] + shift, np.hypot(draws.spread[:, code], draws.person_spread)

    def people(self, group: str, columns: np.ndarray | None = None) -> np.ndarray:
        """(NODES, draws, quantities): the coordinates of equally likely members of a group."""
        mean, sd = self.distribution(group, columns)
        return self.coordinates(mean + sd * NODES[:, None, None])

    def is_vague(self, group: str) -> np.ndarray:
        """(quantities,): where the data leave most of the prior of a group's mean."""
        is_traded = np.array([name in self.traded for name in self.names])
        return is_traded | (self.distribution(group)[0].std(axis=0) > UNINFORMED)

    def usual_range(self, group: str, columns: np.ndarray | None = None) -> np.ndarray:
        """(2, quantities): it holds 95% of new members, allowing for the doubt about their population."""
        key = group, None if columns is None else columns.tobytes()
        if key not in self._ranges:  # each takes 50 ms, and most cases share their covariates
            ends = self.natural(np.quantile(self.people(group, columns), ENDS[1:], axis=(0, 1)))
            self._ranges[key] = np.where(self.is_vague(group), np.nan, ends)
        return self._ranges[key]

    @cached_property
    def _ranges(self) -> dict[tuple[str, bytes | None], np.ndarray]:
        return {}

    @cached_property
    def _means(self) -> dict[str, np.ndarray]:
        return {group: self.people(group).mean(axis=0) for group in self.design.groups}

    def effects(self, group: str, baseline: str) -> pd.DataFrame:
        """A row for each quantity. `obstacle` says why its numbers must not be given."""
        difference = self._means[group] - self._means[baseline]
        # The draws cannot resolve a far tail. There a t distribution with their moments takes over.
        freedom = max(len(self.design.cases) - self.design.layout.matrix.shape[1], 3)
        scale = difference.std(axis=0) * np.sqrt(1 - 2 / freedom)
        tail = np.minimum((difference > 0).mean(axis=0), (difference < 0).mean(axis=0))
        p = 2 * np.maximum(tail, special.stdtr(freedom, -np.abs(difference.mean(axis=0)) / scale))
        table = pd.DataFrame({"parameter": self.names, "p_posterior": p})
        table["measure"] = np.where(self.logarithmic, "ratio", "difference")
        table = table.assign(**estimate("effect", self.natural(difference)))
        shift = self.distribution(group)[0] - self.distribution(baseline)[0]
        is_silent = (shift.std(axis=0) > SILENT * EFFECT_SD) & (p > LEVEL)
        table["obstacle"] = np.where(is_silent, NO_INFORMATION, "")
        if entangled := self.design.entangled(group, baseline):
            table["obstacle"] = f"{ENTANGLED} {listed(entangled)}"
        return table.assign(obstacle="not computed") if self.fault else table


class HeldOut(NamedTuple):
    log_evidence: np.ndarray  # (cases, groups, draws) of each case's measurements, up to a constant
    log_weights: np.ndarray  # (cases, draws) that take it out of the fit

    @property
    def log_density(self) -> np.ndarray:
        """(cases, groups): of each case's measurements, as if it were new."""
        return special.logsumexp(self.log_evidence + self.log_weights[:, None], axis=-1)

    def paired_log_odds(self, group: int, rival: int) -> np.ndarray:
        """(cases, cases): those of the row's case, with the column's taken out too."""
        joint = (self.log_evidence + self.log_weights[:, None])[:, [group, rival]].swapaxes(0, 1)
        peak = joint.max(axis=-1, keepdims=True)
        ours, theirs = peak + np.log(np.exp(joint - peak) @ np.exp(self.log_weights).T + 1e-300)
        return ours - theirs


class Scorer(NamedTuple):
    """A cohort model as a test of new cases."""

    fit: CohortFit
    held_out: HeldOut | None  # None if the fit has a fault, or a case cannot be taken out of it fairly

    def auc(self, group: int, rival: int) -> Interval[float]:
        """On held-out cases of the groups with these codes, at the covariates that both have."""
        assert self.held_out is not None
        design = self.fit.design
        rows = np.flatnonzero(design.comparable([design.groups[group], design.groups[rival]]))
        log_odds = self.held_out.paired_log_odds(group, rival)[np.ix_(rows, rows)]
        return paired_auc(log_odds, design.codes[rows] == group)


class Modelled(NamedTuple):
    """The cohort models of one question."""

    fit: CohortFit | None = None
    wider: CohortFit | None = None  # also adjusted for the other columns that are confounded with the groups
    notes: tuple[str, ...] = ()
    scorer: Scorer | None = None


def population_table(fit: CohortFit, groups: Sequence[str]) -> pd.DataFrame:
    """Each group's mean (geometric, for a logarithmic quantity), and the sd between its members."""
    tables = []
    for group in groups:
        people = fit.people(group)
        numbers = estimate("mean", fit.natural(people.mean(axis=0)))
        numbers |= estimate("sd", fit.natural(people).std(axis=0))
        numbers |= dict(zip(("range_low", "range_high"), fit.usual_range(group), strict=True))
        hidden = fit.is_vague(group) | bool(fit.fault)
        columns = {name: np.where(hidden, np.nan, x) for name, x in numbers.items()}
        remarks = {"geometric": fit.logarithmic, "uninformed": fit.is_vague(group)}
        tables.append(pd.DataFrame({"parameter": fit.names, "group": group} | columns | remarks))
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def noise_table(fit: CohortFit) -> pd.DataFrame:
    """The scale of each measured output's errors, beside the one that each case's own posterior took."""
    stated = fit.fitted.stated
    scales = stated * np.exp(fit.fitted.sampled.draws.log_noise)
    if fit.fault:
        scales = np.full_like(scales, np.nan)
    table = pd.DataFrame({"output": fit.fitted.outputs} | estimate("scale", scales) | {"stated": stated})
    return table[np.isfinite(stated)].reset_index(drop=True)
