"""The model and the tables of a calibration, with every check that needs no simulation."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.files.fingerprint import fingerprint
from hpc_abc.files.identity import Identity
from hpc_abc.files.jobs.jobfile import flat
from hpc_abc.populations.biomarkers import Biomarkers, read_biomarkers
from hpc_abc.populations.built_in import BatchFunction
from hpc_abc.populations.job import Model, UserFunction
from hpc_abc.populations.settings import PopulationJob, PopulationSettings
from hpc_abc.running.users.importing import load_function
from hpc_abc.running.users.programs.program import Program
from hpc_abc.samplers.interface import check_population

Tables = Mapping[str, Biomarkers]  # by cohort


class Inputs(NamedTuple):
    settings: PopulationSettings
    function: BatchFunction
    fingerprint: str  # of a user's function
    source: bytes  # of a user's model file
    cohorts: Tables
    held_out: Tables

    @property
    def biomarkers(self) -> tuple[str, ...]:
        return next(iter(self.cohorts.values())).names

    @property
    def model(self) -> Model:
        return Model(self.function, tuple(map(list(self.settings.output_units).index, self.biomarkers)))

    def is_synthetic(self, cohort: str) -> bool:
        return any(tables[cohort].synthetic for tables in (self.cohorts, self.held_out) if cohort in tables)

    @property
    def scored(self) -> list[int]:
        """The columns whose divergence the choice of members minimises."""
        ignored = self.settings.rho_hat_without if self.settings.minimise == "rho_hat" else ()
        return [k for k, name in enumerate(self.biomarkers) if name not in ignored]


def _check_tables(inputs: Inputs) -> None:
    for name, table in (*inputs.cohorts.items(), *inputs.held_out.items()):
        if table.names != inputs.biomarkers:
            odd = ", ".join(sorted({*table.names} ^ {*inputs.biomarkers}))
            raise InputError(f"all tables need the same biomarkers, but a table of {name!r} differs in {odd}")
        # Volts are told by their size: the model can reach a V20 near 0, so the pilot would let that pass.
        sizes = zip(table.names, np.nanmax(abs(table.values), axis=0), strict=True)
        if volts := [key for key, size in sizes if inputs.settings.output_units[key] == "mV" and size < 0.5]:
            raise InputError(
                f"{', '.join(volts)} in a table of {name!r}: every value is below 0.5 mV, so these look like "
                f"volts. Convert them to mV, or put the unit in the header: '{volts[0]} (V)'"
            )
    if not inputs.scored:
        raise InputError('minimise = "rho_hat" leaves out every biomarker of the data')


def _own_function(settings: PopulationSettings, function: Any, folder: Path | None) -> Callable[..., Any]:
    if settings.program:
        function = Program.of(settings.program, folder or Path())
    if not isinstance(function, Program):
        return function or load_function(settings.model, folder)
    if settings.vectorised:
        raise InputError("a program makes one simulation in each call, so it cannot be `vectorised`")
    return function.checked(tuple(settings.box))


def make_inputs(
    settings: PopulationSettings,
    cohorts: Tables,
    held_out: Tables,
    *,
    function: Callable[..., Any] | None = None,
    folder: Path | None = None,
    named: bool = True,
) -> Inputs:
    """With no `function`, the settings name the model. `named` is whether the user named the outputs."""
    check_population(settings.particles, len(settings.box))
    model: BatchFunction
    source = settings.built_in.source(folder or Path()) if settings.built_in else None
    if settings.built_in:
        model = settings.built_in.function(tuple(settings.box), source)
    else:
        function = _own_function(settings, function, folder)
        model = UserFunction.of(function, settings, settings.outputs if named else ())
    checksum = fingerprint(function.identity() if isinstance(function, Program) else function)
    inputs = Inputs(settings, model, checksum, source.read_bytes() if source else b"", cohorts, held_out)
    _check_tables(inputs)
    return inputs


def read_inputs(job: PopulationJob) -> Inputs:
    cohorts, held_out = (
        {name: read_biomarkers(path, job.settings.output_units) for name, path in tables.items()}
        for tables in (job.data, job.held_out)
    )
    return make_inputs(job.settings, cohorts, held_out, folder=job.folder)


def identity_of(inputs: Inputs) -> Identity:
    identity = flat(inputs.settings.recorded())
    identity |= {"order of parameters": list(inputs.settings.box), "list of cohorts": list(inputs.cohorts)}
    identity |= {"checksum of the model": inputs.fingerprint, "list of biomarkers": list(inputs.biomarkers)}
    identity["checksum of the model file"] = fingerprint(inputs.source)
    identity["list of synthetic cohorts"] = list(filter(inputs.is_synthetic, inputs.cohorts))
    for kind, tables in (("data", inputs.cohorts), ("held-out data", inputs.held_out)):
        for name, table in tables.items():
            identity[f"checksum of the {kind} {name!r}"] = fingerprint(table.values)
    return identity
