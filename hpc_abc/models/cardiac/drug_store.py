"""The store of `hpc-abc drug`: the groups `doses` and `cells`, which xarray opens."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hpc_abc.files.identity import Identity
from hpc_abc.files.stores import hdf5
from hpc_abc.models import cardiac
from hpc_abc.models.cardiac.drug_table import Doses

KIND = "drug"


class Trial(NamedTuple):
    """Every member of a population under every dose. Along the first axis, the control comes first."""

    settings: dict[str, Any]  # the model's title, the beats, the currents' meanings, the population's
    doses: Doses
    cohorts: np.ndarray  # (members,) the name of each one's cohort
    rates: np.ndarray  # (rates,) Hz
    biomarkers: np.ndarray  # (1 + doses, members, rates, 7); NaN where the beat is not normal
    status: np.ndarray  # (1 + doses, members, rates) places in cardiac.STATUS

    @property
    def synthetic(self) -> bool:
        return self.doses.synthetic or bool(self.settings["synthetic population"])


def write_trial(path: Path, trial: Trial, identity: Identity) -> None:
    doses, (conditions, members, _) = trial.doses, trial.status.shape
    with hdf5.writing(path, KIND, identity, trial.settings) as file:
        group = hdf5.write_group(
            file,
            "doses",
            {"dose": np.arange(1, conditions), "current": doses.currents},
            {
                "drug": (("dose",), doses.drugs),
                "concentration": (("dose",), doses.concentrations),
                "remaining": (("dose", "current"), doses.remaining),
            },
        )
        group.attrs.update(unit=doses.unit, synthetic=int(doses.synthetic))
        axes = {"dose": np.arange(conditions), "member": np.arange(members), "rate": trial.rates}
        group = hdf5.write_group(
            file,
            "cells",
            axes | {"biomarker": cardiac.BIOMARKERS},
            {
                "cohort": (("member",), trial.cohorts),
                "biomarkers": ((*axes, "biomarker"), trial.biomarkers),
                "status": (tuple(axes), trial.status),
            },
        )
        group.attrs["status_names"] = ", ".join(cardiac.STATUS)


def read_trial(path: Path) -> Trial:
    with hdf5.reading(path, KIND) as file:
        group = file["doses"]
        drugs, concentrations, currents, remaining = (
            hdf5.read_array(group, name) for name in ("drug", "concentration", "current", "remaining")
        )
        unit, synthetic = str(group.attrs["unit"]), bool(group.attrs["synthetic"])
        doses = Doses(
            tuple(drugs.tolist()), concentrations, unit, tuple(currents.tolist()), remaining, synthetic
        )
        cells = (hdf5.read_array(file["cells"], name) for name in ("cohort", "rate", "biomarkers", "status"))
        return Trial(hdf5.record(file, "settings"), doses, *cells)
