from pathlib import Path
from typing import Annotated

import typer

from hpc_abc.cli.output import note


def command(
    source: Annotated[Path, typer.Argument(metavar="JOURNAL|STORE.h5", help="What to convert.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The store or journal to write. It must be new.")],
    run: Annotated[
        str | None, typer.Option(metavar="NAME", help="The donor or data set, if the store has several.")
    ] = None,
) -> None:
    """Convert an ABCpy journal to a store, or a store to a journal.

    A journal is a Python pickle, and a crafted pickle can run code when it is opened. So no other command
    opens one. This one builds nothing but arrays and lists, but still: convert only journals that you trust.
    """
    import h5py

    from hpc_abc.errors import InputError
    from hpc_abc.files.stores.result import write_result
    from hpc_abc.running.users.journals import read_journal, write_journal

    if not source.is_file():
        raise InputError(f"{source}: there is no such file")
    if out.exists() or not out.absolute().parent.is_dir():
        raise InputError(f"{out} exists already, or its folder does not. Choose another --out")
    if h5py.is_hdf5(source):
        write_journal(source, out, run)
        note(f"Wrote the journal {out}.")
    else:
        write_result(out, read_journal(source))
        note(f"Wrote the store {out}, from the journal's last generation.")
