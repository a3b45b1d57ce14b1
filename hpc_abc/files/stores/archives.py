"""The simulations that a store keeps, as one table for all cases."""

from collections.abc import Sequence

import h5py
import numpy as np

from hpc_abc.files.stores.hdf5 import read_array, write_group
from hpc_abc.problem.archive import Archive

MOST_ROWS = 1 << 27  # that a case may claim to have had


def write_archives(
    file: h5py.File, archives: Sequence[Archive | None], cases: dict[str, list[str]], names: Sequence[str]
) -> None:
    """`cases` has their dimension and their names. NaN pads the outputs of a case that has fewer."""
    if not (held := [one for one in archives if one]):
        return
    sizes = [(*one.outputs.shape, one.total) if one else (0, 0, 0) for one in archives]
    rows, widths, totals = np.array(sizes).T
    outputs = np.full((rows.sum(), widths.max()), np.nan)
    for one, end in zip(archives, np.cumsum(rows), strict=True):
        if one:
            outputs[end - len(one.outputs) : end, : one.outputs.shape[1]] = one.outputs
    coordinates = {"row": np.arange(len(outputs)), "parameter": names, "value": np.arange(widths.max())}
    variables = {
        "theta": (["row", "parameter"], np.concatenate([one.theta for one in held])),
        "outputs": (["row", "value"], outputs),
        "position": (["row", "parameter"], np.concatenate([one.position for one in held])),
    }
    sized = {"rows": rows, "values": widths, "total": totals}
    write_group(
        file, "archive", coordinates | cases, variables | {n: (list(cases), x) for n, x in sized.items()}
    )


def read_archives(file: h5py.File, count: int) -> list[Archive | None]:
    if "archive" not in file:
        return [None] * count
    group = file["archive"]
    rows, widths, totals = (read_array(group, name) for name in ("rows", "values", "total"))
    tables = [read_array(group, name) for name in ("theta", "outputs", "position")]
    if any(len(table) != rows.sum() for table in tables) or ((totals < rows) | (totals > MOST_ROWS)).any():
        raise ValueError("its archive has lost or gained rows")
    columns = zip(*(np.split(table, np.cumsum(rows)[:-1]) for table in tables), widths, totals, strict=True)
    return [
        Archive(theta, outputs[:, :width], position, int(total)) if len(theta) else None
        for theta, outputs, position, width, total in columns
    ]
