"""The weights of a learned summary, in a store."""

import h5py
import numpy as np

from hpc_abc.files.stores.hdf5 import read_array, write_array
from hpc_abc.summaries.summary import Features, Learned, Summary


def write_learned(file: h5py.File, learned: Learned) -> None:
    group = file.create_group("summaries", track_order=True)
    for name, values in learned.arrays().items():
        write_array(group, name, values)
    group.attrs["notes"] = "\n".join(learned.notes)


def read_learned(file: h5py.File) -> Learned:
    group = file["summaries"]
    columns, knees, powers, mean, scale = (read_array(group, name) for name in Features._fields)
    layers = {name: read_array(group, name) for name in group if name.startswith(("weights", "bias"))}
    summary = Summary(Features(columns, knees, int(powers), mean, scale), layers)
    places = read_array(group, "times") if "times" in group else np.empty(0)
    return Learned(summary, tuple(group.attrs["notes"].splitlines()), places)
