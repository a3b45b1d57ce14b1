"""The cases' posteriors and their groups, whether from a store or from a plain table of estimates."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from hpc_abc.analysis import information
from hpc_abc.analysis.coordinates import to_coordinates
from hpc_abc.analysis.modes import most_probable
from hpc_abc.analysis.reference import Reference, usual_reference
from hpc_abc.errors import InputError
from hpc_abc.files.jobs.inference import DiagnosisSettings
from hpc_abc.files.tables.estimates import QUANTILES, Estimates
from hpc_abc.files.tables.names import likeness, natural_order
from hpc_abc.problem.result import Result
from hpc_abc.wording import unknown

MAX_GROUPS = 20


def marked(names: tuple[str, ...], marks: np.ndarray) -> list[str]:
    """For each row of marks (rows, names), the marked names in one text."""
    return [" ".join(compress(names, row)) for row in marks.tolist()]


def _quantiles(draws: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """As `np.quantile`, in a quarter of its time."""
    ranks = np.arange(len(draws))
    return np.array([np.interp(levels * ranks[-1], ranks, column) for column in np.sort(draws.T)]).T


@dataclass(frozen=True)
class Posteriors:
    parameters: tuple[str, ...]
    cases: tuple[str, ...]
    groups: np.ndarray  # (cases,), "" for none
    samples: list[np.ndarray]  # each (draws, parameters), in natural units; a MAP is one draw
    logarithmic: np.ndarray  # (parameters,), which are estimated in logs
    uninformed: np.ndarray | None  # (cases, parameters), or None where the prior is unknown
    synthetic: bool
    dimension: str  # the heading of the cases' names
    diagnosis: DiagnosisSettings = field(default_factory=DiagnosisSettings)
    result: Result | None = None

    @classmethod
    def of(cls, result: Result) -> "Posteriors":
        ratios = information.spread_ratios(result)
        return cls(
            result.model.names,
            tuple(result),
            np.array([case.group for case in result.cohort.cases]),
            result.each_sample(),
            information.logarithmic_parameters(result),
            None if np.isnan(ratios).all() else ratios > information.UNINFORMED,
            result.synthetic,
            result.model.dimension,
            result.model.settings.diagnosis,
            result,
        )

    @classmethod
    def of_table(cls, table: Estimates) -> "Posteriors":
        marks = np.array([[name in names for name in table.parameters] for names in table.uninformed])
        return cls(
            table.parameters,
            table.cases,
            np.array(table.groups),
            list(table.samples),
            np.zeros(len(table.parameters), dtype=bool),
            marks if marks.any() else None,
            table.synthetic,
            table.heading,
        )

    @property
    def noun(self) -> str:
        return self.result.model.noun if self.result else self.dimension

    def against(self, reference: str | None) -> "Posteriors":
        """With another reference group, if one is given."""
        if reference is None:
            return self
        return replace(self, diagnosis=self.diagnosis.model_copy(update={"reference": reference}))

    @cached_property
    def maps(self) -> np.ndarray:
        """(cases, parameters), in natural units."""
        discrete = (
            information.discrete_parameters(self.result.model)
            if self.result
            else np.zeros_like(self.logarithmic)
        )
        return most_probable(self.samples, self.logarithmic, discrete)

    @cached_property
    def coordinates(self) -> list[np.ndarray]:
        """The samples, with logs taken of the logarithmic parameters."""
        return [to_coordinates(draws, self.logarithmic) for draws in self.samples]

    @cached_property
    def means(self) -> np.ndarray:
        """(cases, parameters), of the coordinates."""
        return np.array([draws.mean(axis=0) for draws in self.coordinates])

    @cached_property
    def variances(self) -> np.ndarray:
        """(cases, parameters), of the coordinates."""
        return np.array([draws.var(axis=0) for draws in self.coordinates])

    @cached_property
    def quantiles(self) -> np.ndarray:
        """(QUANTILES, cases, parameters), in natural units. NaN if there are only MAPs."""
        levels = np.array(list(QUANTILES.values()))
        quantiles = np.stack([_quantiles(draws, levels) for draws in self.samples], axis=1)
        return np.full_like(quantiles, np.nan) if self.are_maps else quantiles

    @property
    def are_maps(self) -> bool:
        return len(self.samples[0]) == 1

    @property
    def saw_labels(self) -> bool:
        """Whether the group labels are known to have shaped these posteriors."""
        summaries = self.result.model.summaries if self.result else None
        return summaries is not None and summaries.method == "dssl"

    def vague(self, members: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(parameters,): which are known to be uninformed in most of these cases."""
        if self.uninformed is None:
            return np.zeros(len(self.parameters), dtype=bool)
        return self.uninformed[members].mean(axis=0) > 0.5

    @property
    def group_names(self) -> list[str]:
        return sorted(set(self.groups.tolist()) - {""}, key=natural_order)

    def reference(self) -> Reference:
        """Among two groups or more. Unless it is set, their names decide."""
        names = self.group_names
        if len(names) < 2:
            found = (
                f"every labelled {self.noun} is in {names[0]!r}" if names else f"no {self.noun} has a group"
            )
            raise InputError(f"a comparison needs two groups, but {found}")
        if len(names) > MAX_GROUPS:
            raise InputError(f"there are {len(names)} groups, which is past the limit of {MAX_GROUPS}")
        if (wanted := self.diagnosis.reference) is None:
            return usual_reference(names)
        # From Python, groups may differ in case alone, as the genotypes AA and Aa do.
        matches = [wanted] if wanted in names else [x for x in names if likeness(x) == likeness(wanted)]
        if len(matches) != 1:
            raise InputError(unknown("reference group", wanted, names))
        return Reference(matches[0], guessed=False)

    def compared_groups(self) -> list[str]:
        """Two groups or more, the reference first."""
        reference = self.reference().name
        return sorted(self.group_names, key=lambda name: name != reference)

    def reference_note(self) -> str:
        name, guessed = self.reference()
        if not guessed:
            return f"The reference group is {name!r}."
        return (
            f"The reference group is {name!r}, which is only a guess from the groups' names. If these are "
            "patients, give --reference GROUP."
        )


def map_table(posteriors: Posteriors) -> pd.DataFrame:
    """For each case: each parameter's MAP, then the names of those that its data do not inform."""
    names = pd.DataFrame({posteriors.dimension: posteriors.cases, "group": posteriors.groups})
    table = pd.concat([names, pd.DataFrame(posteriors.maps, columns=list(posteriors.parameters))], axis=1)
    if posteriors.uninformed is not None:
        marks = marked(posteriors.parameters, posteriors.uninformed)
        table.insert(table.shape[1], "uninformed", marks, allow_duplicates=True)  # a parameter's name too
    if posteriors.synthetic:
        table.insert(table.shape[1], "synthetic", "yes", allow_duplicates=True)
    return table


def quantile_table(posteriors: Posteriors) -> pd.DataFrame:
    """For each case: each parameter's median and 90% interval, as in `rate_q05`. MAPs have none."""
    columns = {
        name + suffix: values[:, i]
        for i, name in enumerate(posteriors.parameters)
        for suffix, values in zip(QUANTILES, posteriors.quantiles, strict=True)
    }
    return pd.DataFrame(columns).dropna(axis=1)
