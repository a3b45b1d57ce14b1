from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hpc_abc.cli.options import JobArgument, ParticlesOption, ProtocolOption, SeedOption, WorkersOption
from hpc_abc.cli.output import Format, FormatOption, note, print_answer, print_table
from hpc_abc.errors import InputError

if TYPE_CHECKING:
    from hpc_abc.parallel.pool import Pool


def command(
    job: JobArgument = None,
    cohort: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Copy these donors' times, gaps and starting counts.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.h5", help="The store. [default: validation.h5]")
    ] = None,
    protocol: ProtocolOption = None,
    donors: Annotated[
        int | None, typer.Option(metavar="N", help="How many to simulate. [default: 300]")
    ] = None,
    particles: ParticlesOption = None,
    seed: SeedOption = None,
    workers: WorkersOption = None,
    data_layer: Annotated[
        str | None,
        typer.Option(metavar="LAYER", help="A control: simulate the donors with this `layer` of the model."),
    ] = None,
    narrow: Annotated[
        float,
        typer.Option(metavar="FACTOR", help="A control: scale each posterior's spread before judging it."),
    ] = 1.0,
    format: FormatOption = Format.table,
) -> None:
    """Infer donors drawn from the prior, and test if the posteriors hold the truth as often as they claim.

    The same command resumes a validation that was stopped. `hpc-abc report` draws its rank plots.
    """
    from hpc_abc.parallel import launch

    options: dict[str, Any] = {"cohort": cohort, "out": out, "protocol": protocol, "seed": seed}
    options |= {"particles": particles, "validation": {"donors": donors, "layer": data_layer}}
    launch(lambda pool: _drive(pool, job, options, narrow, format), workers)


def _drive(pool: "Pool", job: Path | None, options: dict[str, Any], narrow: float, format: Format) -> None:
    from hpc_abc.analysis.cautions import study_cautions
    from hpc_abc.analysis.posteriors import Posteriors
    from hpc_abc.analysis.validation import calibrate, repeatability
    from hpc_abc.running.driver import run
    from hpc_abc.running.request import read_request

    if not 0 < narrow <= 100:
        raise InputError(f"--narrow must be above 0 and at most 100, not {narrow:g}")
    request = read_request(job, "validate", options)
    note(*request.cohort.notes)
    result = run(pool, request)
    if request.validation and request.validation.truth:
        print_table(repeatability(Posteriors.of(result)), format)
    else:
        calibration = calibrate(result, narrow)
        if format is Format.table:
            print_answer([calibration.summary()], calibration.table)
        else:
            print_table(calibration.table, format)
            note(calibration.summary())
    note(*study_cautions(result), f"{request.out} holds the synthetic {result.model.noun}s.")
