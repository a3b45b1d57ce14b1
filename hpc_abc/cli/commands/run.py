from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hpc_abc.cli.options import (
    DonorsOption,
    JobArgument,
    ParticlesOption,
    ProtocolOption,
    SeedOption,
    WorkersOption,
    comma_separated,
)
from hpc_abc.cli.output import note
from hpc_abc.wording import counted

if TYPE_CHECKING:
    from hpc_abc.parallel.pool import Pool


def command(
    job: JobArgument = None,
    cohort: Annotated[Path | None, typer.Option(metavar="FILE", help="The table of donors.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="STUDY.h5", help="The store. [default: study.h5]")
    ] = None,
    protocol: ProtocolOption = None,
    donors: DonorsOption = None,
    particles: ParticlesOption = None,
    seed: SeedOption = None,
    workers: WorkersOption = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Infer every Nth donor, for `merge`.")
    ] = None,
    learn_from: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Learn summaries from these donors.")
    ] = None,
    reuse: Annotated[
        Path | None,
        typer.Option(metavar="OLD.h5", help="Keep its posteriors and simulations where they still hold."),
    ] = None,
) -> None:
    """Infer each donor's parameters, on the ranks of mpirun or srun, or else on the local cores.

    The same command resumes a study that was stopped. A job file may name a simulator of your own instead;
    raising its `simulations` then extends a finished run.
    """
    from hpc_abc.parallel import launch

    options: dict[str, Any] = {"cohort": cohort, "out": out, "protocol": protocol, "seed": seed}
    options |= {"donors": comma_separated(donors), "learn_from": learn_from, "particles": particles}
    launch(lambda pool: _drive(pool, job, options, shard, reuse), workers)


def _drive(
    pool: "Pool", job: Path | None, options: dict[str, Any], shard: str | None, reuse: Path | None
) -> None:
    from hpc_abc.files.stores.shards import Shard
    from hpc_abc.running.driver import run
    from hpc_abc.running.request import read_request

    request = read_request(job, "run", options, Shard.parse(shard or "1/1"), reuse)
    note(*request.cohort.notes)
    result = run(pool, request)
    if result.model.kind == "inference":
        from hpc_abc.analysis.posteriors import Posteriors
        from hpc_abc.cli.views.cases import print_estimates

        print_estimates(Posteriors.of(result))
    if result.learned:
        note(*result.learned.notes)
    note(*(f"Warning: {warning}" for warning in result.warnings))
    noun = f"synthetic {result.model.noun}" if result.synthetic else result.model.noun
    note(f"{request.out} holds the posteriors of {counted(len(result), noun)}.")
