"""The way of every long command to its store: never computed twice, and never over another file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from hpc_abc.files.identity import Identity
from hpc_abc.files.stores import hdf5
from hpc_abc.parallel.pool import Pool
from hpc_abc.running.resumable import Session

T = TypeVar("T")


def compute_once(
    pool: Pool,
    out: Path | None,
    identity: Identity,
    compute: Callable[[Session], T],
    read: Callable[[Path], T],
    write: Callable[[Path, T], None],
    *,
    holds: Callable[[Path], bool] | None = None,
    quiet: bool = False,
) -> T:
    """Compute the results and write `out`, or resume, or read `out` if it holds them already.

    `holds` may take the place of `hdf5.holds`.
    """
    holds = holds or partial(hdf5.holds, identity=identity)
    if out and holds(out):
        return read(out)
    with Session(pool, out, identity, quiet=quiet) as session:
        results = compute(session)
        if out and not holds(out):  # again, as a long time has passed
            write(out, results)
        session.finish()
    return results
