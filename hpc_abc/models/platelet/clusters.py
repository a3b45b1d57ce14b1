"""Clusters, counted as they form: a union-find in which every label points straight at its cluster.

`names[label]` holds the cluster's name (one of its labels) in the low half, and that name's complement in the
high half. It is 0 for a cell that has no label. So the OR of the names around a cell is 0 if there is no
cluster, the name if there is one, and has a bit set in both halves if there are several.
"""

import numpy as np
from numpy import int64, uint64

from hpc_abc.models.jit import bare_inline

LABELS = 1 << 16
HALF = LABELS - 1

FIELDS = [
    ("clusters", int64),
    ("unused_label", int64),
    ("names", np.uint32, LABELS),
    ("ring", np.uint16, LABELS),  # the next label of the same cluster
    ("ring_size", np.uint16, LABELS),  # of the cluster that has this name
]


@bare_inline
def is_one(names_around: int) -> bool:
    return (names_around ^ names_around >> 16) & HALF == HALF


@bare_inline
def start(lattice: np.record) -> int:
    """Start a cluster, and return its name."""
    label = lattice.unused_label
    lattice.names[label] = label | (HALF - label) << 16
    lattice.ring[label], lattice.ring_size[label] = label, 1
    lattice.unused_label += 1
    lattice.clusters += 1
    return label


@bare_inline
def merge(lattice: np.record, one: int, other: int) -> None:
    """Join two clusters, given by name. Renaming the smaller keeps the total work n log n."""
    names, ring, size = lattice.names, lattice.ring, lattice.ring_size
    swap = (one ^ other) * (size[uint64(one)] < size[uint64(other)])
    kept, lost = uint64(one ^ swap), uint64(other ^ swap)
    label = lost
    while names[label] != names[kept]:
        names[label] = names[kept]
        label = ring[label]
    ring[kept], ring[lost] = ring[lost], ring[kept]
    size[kept] += size[lost]
    lattice.clusters -= 1
