"""Is a recorded setting tied to the groups? Then a difference between groups may be the setting's doing."""

import numpy as np
from scipy import special

from hpc_abc.analysis.groups import kruskal_wallis

FEW_LEVELS = 5  # a number with more distinct values than this is a quantity, such as age


def association(setting: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """The tie's strength from 0 to 1, and its p-value.

    Categories get Cramér's V and the χ² test; quantities get ε and the Kruskal-Wallis test.
    """
    levels = len(np.unique(setting))
    if levels < 2 or len(np.unique(groups)) < 2:
        return 0.0, 1.0
    if np.issubdtype(setting.dtype, np.number) and levels > FEW_LEVELS:
        statistic, p = kruskal_wallis(setting[:, None], groups)
        return float(np.sqrt(statistic[0] / (len(groups) - 1))), float(p[0])
    table = (setting == np.unique(setting)[:, None]).astype(float) @ (groups[:, None] == np.unique(groups))
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / len(groups)
    gaps, freedom = np.abs(table - expected), (table.shape[0] - 1) * (table.shape[1] - 1)
    strength = np.sqrt((gaps**2 / expected).sum() / len(groups) / (min(table.shape) - 1))
    if freedom == 1:  # Yates's correction
        gaps = np.maximum(gaps - 0.5, 0)
    return float(strength), float(special.chdtrc(freedom, (gaps**2 / expected).sum()))
