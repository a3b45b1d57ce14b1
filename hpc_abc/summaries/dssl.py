"""Discriminative summaries (DSSL, Dutta et al. 2022): a projection that LMNN learns from group labels.

With more terms than donors almost any labelling can be separated, so separation of the donors that a
projection was fitted to is no evidence that the groups differ.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from hpc_abc.errors import InputError
from hpc_abc.summaries.features import fit_features, shared_columns, varying_columns
from hpc_abc.summaries.summary import Summary, Trained, standardised

MAX_FEATURES = 100  # before expansion
MAX_DONORS = 2_000  # LMNN compares every pair of donors at each step
_TUNING_NEIGHBOURS = (3, 6, 9)
_TUNING_REGULARISATION = (0.5, 0.25, 0.75)


def check(x: np.ndarray, groups: Sequence[str], *, neighbours: int = 6) -> None:
    """Refuses a cohort that `learn` cannot use, in milliseconds."""
    sizes = Counter(group for group in groups if group)
    if len(sizes) < 2:
        found = f"only the group {next(iter(sizes))!r}" if sizes else "no group labels"
        raise InputError(f"DSSL learns from two or more groups, but the cohort has {found}")
    if neighbours < 1:
        raise InputError(f"DSSL needs at least 1 neighbour, not {neighbours}")
    # A donor is not its own neighbour.
    size, smallest = min((size, group) for group, size in sizes.items())
    if size <= neighbours:
        fix = f"Use {size - 1} neighbours or fewer" if size > 1 else "Leave that donor's group empty"
        raise InputError(
            f"the group {smallest!r} has {size} donor(s), but DSSL with {neighbours} neighbours needs "
            f"{neighbours + 1} in each group. {fix}, or add donors"
        )
    columns, _ = varying_columns(x[_labelled(groups)], shared_columns(x), ())
    if len(columns) > MAX_FEATURES or sizes.total() > MAX_DONORS:
        raise InputError(
            f"DSSL is limited to {MAX_DONORS:,} donors and {MAX_FEATURES} shared features, "
            f"but the cohort has {sizes.total():,} and {len(columns)}"
        )


def learn(
    x: np.ndarray,
    groups: Sequence[str],
    *,
    names: Sequence[str] = (),
    neighbours: int = 6,
    components: int = 2,
    regularisation: float = 0.5,
    tune: bool = False,
    powers: int = 3,
) -> Trained:
    """Learns from x (donors, features), using the features that no donor lacks.

    Donors whose group is "" are not learned from. `names` name the features in notices. `tune` also tries
    other neighbour counts and regularisations, and keeps the first with the best Rand index.
    """
    check(x, groups, neighbours=neighbours)
    if components < 1 or not 0 < regularisation < 1:
        raise InputError("DSSL needs at least 1 component, and a regularisation between 0 and 1")
    from hpc_abc.summaries import lmnn

    known, labels = _in_fixed_order(x[_labelled(groups)], np.array(groups)[_labelled(groups)])
    columns, notes = varying_columns(known, shared_columns(x), names)
    features = fit_features(known, columns, powers=powers)
    terms = standardised(features, known)
    best = -np.inf
    for setting in [(neighbours, regularisation), *(_alternatives(labels) if tune else [])]:
        projection = lmnn.projection(terms, labels, *setting, components)
        if (score := rand_index(terms @ projection, labels)) > best:
            best, weights, (neighbours, regularisation) = score, projection, setting
        if best == 1:
            break
    fit = (
        f"LMNN on {terms.shape[1]} terms of {len(columns)} features, with {neighbours} neighbours and "
        f"regularisation {regularisation:g}: adjusted Rand index {best:.2f} on the {len(known)} donors "
        "that it was fitted to, which says nothing of new donors."
    )
    return Trained(Summary(features, {"weights0": weights, "bias0": np.zeros(components)}), (*notes, fit))


def learn_from_estimates(maps: np.ndarray, groups: Sequence[str], *, neighbours: int = 6) -> Trained:
    """The plane of the paper's Fig 8, from the donors' MAP estimates (donors, parameters)."""
    return learn(maps, groups, neighbours=neighbours, powers=4)


def rand_index(points: np.ndarray, groups: Sequence[str] | np.ndarray) -> float:
    """How well Ward clustering of the points recovers the groups: 1 for exactly, about 0 for by chance."""
    from sklearn.cluster import AgglomerativeClustering
    from sklearn.metrics import adjusted_rand_score

    labelled = _labelled(groups)
    labels = np.array(groups)[labelled]
    clusters = AgglomerativeClustering(len(set(labels)), linkage="ward").fit_predict(points[labelled])
    return float(adjusted_rand_score(labels, clusters))


def _labelled(groups: Sequence[str] | np.ndarray) -> np.ndarray:
    return np.array(groups) != ""


def _in_fixed_order(x: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """LMNN amplifies rounding, so the donors' order would otherwise change the projection."""
    order = np.lexsort((labels, *x.T))
    return x[order], labels[order]


def _alternatives(labels: np.ndarray) -> list[tuple[int, float]]:
    most = min(Counter(labels).values()) - 1
    counts = sorted({min(count, most) for count in _TUNING_NEIGHBOURS})
    return [(count, weight) for weight in _TUNING_REGULARISATION for count in counts]
