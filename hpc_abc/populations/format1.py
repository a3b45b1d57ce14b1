"""Whether a store of format 1 holds a job's results. Its checksums can no longer be worked out."""

from pathlib import Path

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.files.stores import hdf5
from hpc_abc.populations.biomarkers import Biomarkers
from hpc_abc.populations.built_in import BuiltIn
from hpc_abc.populations.inputs import Inputs, identity_of
from hpc_abc.populations.job import fixed_batch
from hpc_abc.populations.store import KIND, Populations, read_populations

REPLAYED = 32  # members of each cohort


def is_format1(path: Path) -> bool:
    try:
        with hdf5.reading(path, KIND) as file:
            return bool(file.attrs["format_version"] == 1)
    except InputError:  # whatever it is, the usual check of an output names it
        return False


def _inputs_of(stored: Populations, inputs: Inputs) -> Inputs:
    """What the store was made from, if its model was today's."""
    names, cohorts = stored.biomarkers, stored.cohorts
    data = {c.name: Biomarkers(names, c.data, c.synthetic) for c in cohorts}
    held_out = {
        c.name: Biomarkers(names, c.held_out, c.synthetic)
        for c in cohorts
        if len(c.held_out) and not c.check_stop
    }
    return inputs._replace(settings=stored.settings, source=stored.source, cohorts=data, held_out=held_out)


def _replays(stored: Populations, inputs: Inputs) -> bool:
    theta = np.vstack([c.member_theta[:REPLAYED] for c in stored.cohorts])
    outputs = np.vstack([c.member_outputs[:REPLAYED] for c in stored.cohorts])
    built_in = inputs.settings.built_in
    allowed = (built_in or BuiltIn).accuracy_of_outputs * np.abs(outputs).mean(axis=0)
    agrees = np.abs(inputs.model(fixed_batch(theta)) - outputs) <= allowed
    # Under another solver, a rare cell falls on the other side of a threshold.
    return bool((agrees.mean(axis=0) >= (0.75 if built_in else 1)).all())


def finished(path: Path, inputs: Inputs) -> Populations:
    """The store's results, if they are those of `inputs`."""
    stored = read_populations(path)
    difference = hdf5.first_difference(identity_of(_inputs_of(stored, inputs)), identity_of(inputs))
    if not difference and not _replays(stored, inputs):
        difference = "the model now gives its members other outputs"
    if difference:
        raise InputError(f"{path} holds other results: {difference}. Choose another output, or remove it")
    return stored
