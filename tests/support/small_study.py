"""A quick study of made-up donors, for tests of how it is run."""

import json

import h5py
import numpy as np

ROWS = (
    "0,,,{nap},4800",
    "20,1690,27,{nap},",
    "60,2300,34,140000,",
    "120,2400,45,125000,",
    "300,2100,70,100000,",
)


def write_job(folder, donors=3, particles=64, name="job.toml", out="study.h5", **slurm):
    rows = [f"D{n},," + row.format(nap=160_000 + 100 * n) for n in range(donors) for row in ROWS]
    (folder / "cohort.csv").write_text("\n".join(["donor,group,time,clusters,size,nap,ap", *rows]))
    keys = {"cohort": "cohort.csv", "out": out, "sampler.particles": particles}
    keys |= {f"slurm.{key}": value for key, value in slurm.items()}
    (folder / name).write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
    return folder / name


def contents(path):
    """Every array and attribute of a store, as h5py reads them."""
    found = {}
    with h5py.File(path) as file:
        file.visititems(lambda name, x: found.update({name: x[()]} if isinstance(x, h5py.Dataset) else {}))
        return found | dict(file.attrs)


def assert_same_study(first, second):
    np.testing.assert_equal(contents(first), contents(second))
