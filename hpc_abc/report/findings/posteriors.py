"""The donors' posteriors and their groups, whether from a store or from a plain table of estimates."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from hpc_abc.analysis.information import UNINFORMED, spread_ratio
from hpc_abc.analysis.modes import kde_mode, to_coordinates
from hpc_abc.errors import InputError
from hpc_abc.files.stores.hdf5 import is_store
from hpc_abc.files.stores.study import Study, read_study
from hpc_abc.files.tables.estimates import Estimates, read_estimates
from hpc_abc.files.tables.names import likeness, natural_order
from hpc_abc.models.platelet import PARAMETERS, UNITS
from hpc_abc.models.platelet.settings import DiagnosisSettings, Settings
from hpc_abc.report.findings.reference import Reference, usual_reference
from hpc_abc.wording import unknown

MAX_GROUPS = 20


def logarithmic_parameters(settings: Settings) -> np.ndarray:
    return np.array([settings.prior[name].logarithmic for name in PARAMETERS])


def prior_quantiles(study: Study) -> np.ndarray:
    """(donors, draws, 7): where each draw lies in the prior, from 0 to 1."""
    prior, logarithmic = study.settings.prior, logarithmic_parameters(study.settings)
    bounds = np.array([(prior[name].low, prior[name].high) for name in PARAMETERS])
    low, high = to_coordinates(bounds.T, logarithmic)
    return (to_coordinates(study.posterior, logarithmic) - low) / (high - low)


def marked(names: tuple[str, ...], marks: np.ndarray) -> list[str]:
    """For each row of marks (rows, names), the marked names in one text."""
    return [" ".join(np.array(names)[row]) for row in marks]


@dataclass(frozen=True)
class Posteriors:
    parameters: tuple[str, ...]
    donors: tuple[str, ...]
    groups: np.ndarray  # (donors,), "" for none
    samples: list[np.ndarray]  # each (draws, parameters), in natural units; a MAP is one draw
    logarithmic: np.ndarray  # (parameters,), which have a log-uniform prior
    uninformed: np.ndarray | None  # (donors, parameters), or None where the prior is unknown
    synthetic: bool
    diagnosis: DiagnosisSettings = field(default_factory=DiagnosisSettings)
    study: Study | None = None

    @classmethod
    def of(cls, study: Study) -> "Posteriors":
        donors = study.cohort.donors
        return cls(
            PARAMETERS,
            tuple(donor.name for donor in donors),
            np.array([donor.group for donor in donors]),
            list(study.posterior),
            logarithmic_parameters(study.settings),
            spread_ratio(prior_quantiles(study)) > UNINFORMED,
            study.cohort.synthetic,
            study.settings.diagnosis,
            study,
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
        )

    def against(self, reference: str | None) -> "Posteriors":
        """With another reference group, if one is given."""
        if reference is None:
            return self
        return replace(self, diagnosis=self.diagnosis.model_copy(update={"reference": reference}))

    @cached_property
    def maps(self) -> np.ndarray:
        """(donors, parameters), in natural units."""
        return np.array([kde_mode(draws, self.logarithmic) for draws in self.samples])

    @cached_property
    def coordinates(self) -> list[np.ndarray]:
        """The samples, with logs taken of the logarithmic parameters."""
        return [to_coordinates(draws, self.logarithmic) for draws in self.samples]

    @cached_property
    def means(self) -> np.ndarray:
        """(donors, parameters), of the coordinates."""
        return np.array([draws.mean(axis=0) for draws in self.coordinates])

    @cached_property
    def variances(self) -> np.ndarray:
        """(donors, parameters), of the coordinates."""
        return np.array([draws.var(axis=0) for draws in self.coordinates])

    @property
    def are_maps(self) -> bool:
        return len(self.samples[0]) == 1

    @property
    def saw_labels(self) -> bool:
        """Whether the group labels are known to have shaped these posteriors."""
        return self.study is not None and self.study.settings.summaries.method == "dssl"

    def vague(self, members: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(parameters,): which are known to be uninformed in most of these donors."""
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
            found = f"every labelled donor is in {names[0]!r}" if names else "no donor has a group"
            raise InputError(f"a comparison needs two groups, but {found}")
        if len(names) > MAX_GROUPS:
            raise InputError(f"there are {len(names)} groups, which is past the limit of {MAX_GROUPS}")
        if (wanted := self.diagnosis.reference) is None:
            return usual_reference(names)
        spellings = {likeness(name): name for name in names}
        if likeness(wanted) not in spellings:
            raise InputError(unknown("reference group", wanted, names))
        return Reference(spellings[likeness(wanted)], guessed=False)

    def compared_groups(self) -> list[str]:
        """Two groups or more, the reference first."""
        reference = self.reference().name
        return sorted(self.group_names, key=lambda name: name != reference)

    def reference_note(self) -> str:
        name, guessed = self.reference()
        doubt = (
            ", which is only a guess from the groups' names. If these are patients, give --reference GROUP"
        )
        return f"The reference group is {name!r}{doubt * guessed}."


def read_posteriors(path: Path) -> Posteriors:
    """From a store, or from a table of MAPs or of samples."""
    if is_store(path):
        return Posteriors.of(read_study(path))
    units = {name: UNITS[name] for name in PARAMETERS}
    return Posteriors.of_table(read_estimates(path, units, "donor"))


def map_table(posteriors: Posteriors) -> pd.DataFrame:
    """donor, group, each parameter's MAP, then the names of those that the donor's data do not inform."""
    table = pd.DataFrame({"donor": posteriors.donors, "group": posteriors.groups})
    table[list(posteriors.parameters)] = posteriors.maps
    if posteriors.uninformed is not None:
        table["uninformed"] = marked(posteriors.parameters, posteriors.uninformed)
    return table.assign(synthetic="yes") if posteriors.synthetic else table
