from pathlib import Path
from typing import Annotated

import typer

from hpc_abc.cli.output import note
from hpc_abc.wording import counted


def command(
    shards: Annotated[list[Path], typer.Argument(metavar="SHARD.h5...", help="Every shard, in any order.")],
    out: Annotated[Path, typer.Option(metavar="STUDY.h5", help="The store to write.")] = Path("study.h5"),
) -> None:
    """Join the stores of `run --shard` into one."""
    from hpc_abc.running.merge import merge

    result, notes = merge(shards, out)
    note(*notes, f"{out} holds {counted(len(result), result.model.noun)}.")
