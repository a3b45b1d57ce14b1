"""Does a learned plane separate groups, or memorise donors? Uses the 48 donors of Dutta et al. 2022.

python -m benchmarks.memorisation [SHUFFLES]
"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import NearestCentroid

from benchmarks import reference
from benchmarks.platelets import real_donors
from hpc_abc.files.tables.export import to_text
from hpc_abc.summaries import Summary, apply, dssl
from hpc_abc.summaries.features import fit_features, shared_columns
from hpc_abc.summaries.summary import expand, standardised

Learner = Callable[[np.ndarray, np.ndarray], Summary]
FOLDS = 4


def our_dssl(x: np.ndarray, groups: np.ndarray) -> Summary:
    return dssl.learn(x, list(groups)).summary


def least_squares(x: np.ndarray, groups: np.ndarray) -> Summary:
    """Sends each group to a corner of a triangle: all that 52 terms can memorise."""
    features = fit_features(x, np.arange(x.shape[1]), powers=3)
    angle = 2 * np.pi / 3 * np.unique_inverse(groups).inverse_indices
    weights = np.linalg.lstsq(standardised(features, x), np.column_stack([np.cos(angle), np.sin(angle)]))[0]
    return Summary(features, {"weights0": weights, "bias0": np.zeros(2)})


def scores(learn: Learner, x: np.ndarray, groups: np.ndarray) -> dict[str, float]:
    """Accuracy is the share of donors who lie nearest to their own group's centre. Chance is 1/3."""
    points, right = apply(learn(x, groups), x), 0
    for known, new in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(x, groups):
        plane = apply(learn(x[known], groups[known]), x)
        right += np.sum(NearestCentroid().fit(plane[known], groups[known]).predict(plane[new]) == groups[new])
    return {
        "Rand index, fitted": dssl.rand_index(points, groups),
        "accuracy, fitted": NearestCentroid().fit(points, groups).score(points, groups),
        "accuracy, held out": right / len(x),
    }


def main(shuffles: int = 20) -> None:
    if (cohort := real_donors()) is None:
        print(reference.SKIPPED)
        return
    x = cohort.grid()[..., :3].reshape(len(cohort.donors), -1)
    x, groups = x[:, shared_columns(x)], np.array([donor.group for donor in cohort.donors])
    published = np.loadtxt(reference.folder() / "data" / "published_projection.csv", delimiter=",")
    print(
        f"Published projection: adjusted Rand index {dssl.rand_index(expand(x, 3) @ published.T, groups)}\n"
    )
    shuffled = [np.random.default_rng(seed).permutation(groups) for seed in range(shuffles)]
    rows = []
    for name, learn in (("DSSL", our_dssl), ("least squares", least_squares)):
        rows.append({"plane": name, "labels": "true"} | scores(learn, x, groups))
        mean = pd.DataFrame(scores(learn, x, labels) for labels in shuffled).mean()
        rows.append({"plane": name, "labels": f"shuffled, mean of {shuffles}"} | mean.to_dict())
    print(to_text(pd.DataFrame(rows).round(2)), end="")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
