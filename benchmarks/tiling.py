"""A large study for timing, with no inference: a small store's donors, over and over. Any format will do.

python -m benchmarks.tiling STUDY.h5 500 LARGER.h5
"""

import sys
from pathlib import Path

import h5py
import numpy as np

from hpc_abc.files.stores.hdf5 import read_array, write_group

JITTER = 0.01  # of the measurements, or all but the first donors would be named as copies


def tile(source: Path, donors: int, target: Path) -> None:
    rng = np.random.default_rng(0)
    with h5py.File(source) as small, h5py.File(target, "w", track_order=True) as large:
        large.attrs.update(small.attrs)
        names = read_array(small["runs"], "donor")
        rounds, picks = np.divmod(np.arange(donors), len(names))
        for name, group in small.items():
            if "donor" in group:
                renamed = [f"{names[pick]}_{round}" for pick, round in zip(picks, rounds, strict=True)]
                coordinates, variables = _taken(group, "donor", picks)
                if name == "observed_data":
                    variables = {
                        key: (axes, x * rng.lognormal(0, JITTER, x.shape))
                        for key, (axes, x) in variables.items()
                    }
                write_group(large, name, coordinates | {"donor": renamed}, variables)
            elif "run" in group:
                rows = [np.flatnonzero(group["run"][()] == pick) for pick in picks]
                coordinates, variables = _taken(group, "row", np.concatenate(rows))
                variables["run"] = ["row"], np.repeat(np.arange(donors), list(map(len, rows)))
                write_group(large, name, coordinates, variables)
            else:
                small.copy(group, large)


def _taken(group: h5py.Group, dimension: str, picks: np.ndarray) -> tuple[dict, dict]:
    coordinates = {name: read_array(group, name) for name, dataset in group.items() if dataset.is_scale}
    coordinates[dimension] = np.arange(len(picks))
    variables = {}
    for name in (name for name in group if name not in coordinates):
        axes = [axis.keys()[0] for axis in group[name].dims]
        variables[name] = axes, read_array(group, name).take(picks, axes.index(dimension))
    return coordinates, variables


if __name__ == "__main__":
    tile(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
