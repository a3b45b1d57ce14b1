"""Which parameters differ between the groups (Dutta et al. 2022, Tables 1 and 2), and by how much."""

from itertools import combinations, compress

import numpy as np
import pandas as pd

from hpc_abc.analysis import groups as statistics
from hpc_abc.analysis.posteriors import Posteriors
from hpc_abc.problem.batch import generator

ORDER = "In “a vs b”, the effect is a's mean over b's (a ratio) or a's mean less b's (a difference)."


def compared_pairs(posteriors: Posteriors) -> list[tuple[str, str]]:
    """Each group, then the baseline that it is measured against. Pairs with the reference come first."""
    return [(group, baseline) for baseline, group in combinations(posteriors.compared_groups(), 2)]


def comparison_name(group: str, baseline: str) -> str:
    return f"{group} vs {baseline}"


def is_notable(tests: pd.DataFrame) -> pd.Series:
    """Which rows the test on whole posteriors finds different, clearly or as a borderline case."""
    return (tests["p_posterior_adjusted"] < statistics.LEVEL) | tests["borderline"]


def group_tests(posteriors: Posteriors) -> pd.DataFrame:
    """A row for each parameter and comparison: `all` the groups, then each pair as `a vs b`.

    H, p and p_adjusted are Kruskal-Wallis on the MAPs. p_posterior uses the whole posteriors. The effect is
    a's mean against b's, as a ratio or a difference. `uninformed` holds if it does for most of the cases.
    """
    names, labelled = posteriors.compared_groups(), posteriors.groups != ""
    ranks = np.full_like(posteriors.means, np.nan)
    ranks[labelled] = statistics.mean_ranks(list(compress(posteriors.samples, labelled)))
    pairs = [
        _comparison(posteriors, ranks, comparison_name(*pair), pair) for pair in compared_pairs(posteriors)
    ]
    if len(names) == 2:
        overall = pairs[0].assign(comparison="all")
    else:
        overall = _comparison(posteriors, ranks, "all", tuple(names))
    return pd.concat([overall, *pairs], ignore_index=True)


def _comparison(
    posteriors: Posteriors, ranks: np.ndarray, title: str, names: tuple[str, ...]
) -> pd.DataFrame:
    members = np.isin(posteriors.groups, names)
    groups = posteriors.groups[members]
    statistic, p = statistics.kruskal_wallis(posteriors.maps[members], groups)
    table = pd.DataFrame({"parameter": posteriors.parameters, "comparison": title, "H": statistic, "p": p})
    table["p_adjusted"] = statistics.benjamini_hochberg(p)
    table["discriminates"] = table["p_adjusted"] < statistics.LEVEL
    if not posteriors.are_maps:
        table["p_posterior"] = statistics.settled_p(ranks[members], groups, generator("permutations"))
        table["p_posterior_adjusted"] = statistics.benjamini_hochberg(table["p_posterior"].to_numpy())
        table["borderline"] = statistics.is_borderline(table["p_posterior_adjusted"].to_numpy())
    table = table.assign(**_effect(posteriors, names))
    if posteriors.uninformed is not None:
        table["uninformed"] = posteriors.vague(members)
    return table


def _effect(posteriors: Posteriors, names: tuple[str, ...]) -> dict[str, object]:
    columns = ("effect", "effect_low", "effect_high")
    if len(names) > 2:
        return {"measure": ""} | dict.fromkeys(columns, np.nan)
    group, baseline = (list(compress(posteriors.coordinates, posteriors.groups == name)) for name in names)
    effect = np.array(statistics.mean_difference(baseline, group))
    with np.errstate(over="ignore"):
        np.exp(effect, out=effect, where=posteriors.logarithmic)
    measure = np.where(posteriors.logarithmic, "ratio", "difference")
    return {"measure": measure} | dict(zip(columns, effect, strict=True))
