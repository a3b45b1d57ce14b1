"""The emulators of a result, in its store."""

from collections.abc import Mapping

import h5py

from hpc_abc.files.stores.hdf5 import read_array, write_array
from hpc_abc.samplers.emulation.emulator import Emulator, Outliers
from hpc_abc.samplers.emulation.network import Network


def write_emulators(file: h5py.File, emulators: Mapping[str, Emulator]) -> None:
    for name, (network, places, error, simulations, outliers) in emulators.items():
        group = file.create_group(f"emulators/{name}", track_order=True)
        arrays = {"bounded": network.bounded.astype("int8"), "places": places, "error": error}
        arrays |= {f"weights{i}": weights for i, weights in enumerate(network.weights)}
        arrays |= {f"bias{i}": bias for i, bias in enumerate(network.biases)}
        if len(outliers.position):
            arrays |= {"outlier_positions": outliers.position, "outlier_results": outliers.results}
            group.attrs["outlier_share"] = outliers.share
        for key, values in arrays.items():
            write_array(group, key, values)
        group.attrs["simulations"] = simulations


def _read(group: h5py.Group) -> Emulator:
    layers = range(sum(name.startswith("bias") for name in group))
    weights, biases = (tuple(read_array(group, f"{part}{i}") for i in layers) for part in ("weights", "bias"))
    network = Network(read_array(group, "bounded").astype(bool), weights, biases)
    outliers = Outliers()
    if "outlier_positions" in group:
        position, results = read_array(group, "outlier_positions"), read_array(group, "outlier_results")
        outliers = Outliers(position, results, float(group.attrs["outlier_share"]))
    places, error = read_array(group, "places"), read_array(group, "error")
    return Emulator(network, places, error, int(group.attrs["simulations"]), outliers)


def read_emulators(file: h5py.File) -> dict[str, Emulator]:
    return {name: _read(group) for name, group in file.get("emulators", {}).items()}
